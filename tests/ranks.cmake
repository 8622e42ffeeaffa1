# The tests that need MPI, other than the contract suite. Each starts its ranks in its own way.

add_executable(comm_mpi_test comm/mpi_test.cpp)
target_link_libraries(comm_mpi_test PRIVATE weft_testing weft_unoptimized weft::mpi GTest::gmock)
weft_reuse_test_headers(comm_mpi_test)
weft_add_job_test(comm/mpi ${WEFT_START_RANKS} 4 $<TARGET_FILE:comm_mpi_test>)

# These include only the transports, so they do without the precompiled headers.
add_executable(comm_mpi_hosts_test comm/mpi_hosts/algorithms.cpp comm/mpi_hosts/overlap.cpp
  comm/mpi_hosts/nested_overlap.cpp comm/mpi_hosts/main.cpp)
target_link_libraries(comm_mpi_hosts_test PRIVATE weft_testing weft_unoptimized weft::mpi GTest::gmock)
weft_add_job_test(comm/mpi_hosts ${WEFT_START_RANKS} 8 $<TARGET_FILE:comm_mpi_hosts_test>)
weft_add_faults_test(comm/mpi_hosts/fatal_faults ${CMAKE_CURRENT_SOURCE_DIR}/comm/mpi_hosts/fatal_faults.sh
  ${WEFT_START_RANKS} 4 $<TARGET_FILE:comm_mpi_hosts_test>)

add_executable(simulated_comm_nccl_mpi_test comm/nccl_mpi_test.cpp)
target_link_libraries(simulated_comm_nccl_mpi_test PRIVATE weft_simulated_main weft::mpi)
weft_reuse_test_headers(simulated_comm_nccl_mpi_test)
weft_add_job_test(simulated/comm/nccl_mpi ${WEFT_START_RANKS} 2 $<TARGET_FILE:simulated_comm_nccl_mpi_test>)

add_executable(simulated_comm_nccl_mpi_faults comm/nccl_mpi_faults.cpp)
target_link_libraries(simulated_comm_nccl_mpi_faults PRIVATE weft_testing weft_simulated weft::mpi GTest::gmock)
weft_reuse_test_headers(simulated_comm_nccl_mpi_faults)
weft_add_faults_test(simulated/comm/nccl_mpi_faults ${CMAKE_CURRENT_SOURCE_DIR}/comm/nccl_mpi_faults.sh
  ${WEFT_START_RANKS} 2 $<TARGET_FILE:simulated_comm_nccl_mpi_faults>)

# One more build of this source covers both the other transport and the other back end.
add_executable(simulated_parameter_server_mpi_test parameter_server/parameter_server_test.cpp)
target_compile_definitions(simulated_parameter_server_mpi_test PRIVATE WEFT_TEST_MPI)
target_link_libraries(simulated_parameter_server_mpi_test PRIVATE weft_simulated_main weft::mpi)
weft_reuse_test_headers(simulated_parameter_server_mpi_test)
set_target_properties(simulated_parameter_server_mpi_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
weft_add_job_test(simulated/parameter_server/parameter_server_mpi
  ${WEFT_START_RANKS} 6 $<TARGET_FILE:simulated_parameter_server_mpi_test>)

weft_add_test_program(examples/fashion_mnist_mpi_test examples/fashion_mnist_mpi_test.cpp)
weft_provide_example(examples_fashion_mnist_mpi_test fashion_mnist CPU MPI)
target_compile_definitions(examples_fashion_mnist_mpi_test PRIVATE
  WEFT_MPIRUN="${MPIEXEC_EXECUTABLE}" WEFT_START_RANKS="${WEFT_START_RANKS}"
  WEFT_ACROSS_NAMESPACES="${CMAKE_CURRENT_SOURCE_DIR}/support/across_namespaces.sh")

weft_add_manual_test()
