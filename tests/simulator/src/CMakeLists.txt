# Link weft_simulator in place of the CUDA runtime, cuBLAS, cuSOLVER, cuDNN and NCCL to run GPU code on the host.

add_library(weft_simulator STATIC
  arena.cpp block.cpp collective.cpp communicator.cpp controls.cpp cudnn.cpp cudnn_arithmetic.cpp driver.cpp
  fiber.cpp graph.cpp group.cpp launch.cpp machine.cpp matmul.cpp matmul_arithmetic.cpp matmul_descriptors.cpp
  memory.cpp nvtx.cpp pool.cpp rendezvous.cpp sockets.cpp solver.cpp stream.cpp work.cpp)
set_target_properties(weft_simulator PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Their own names would clash with those of the others.
set_source_files_properties(arena.cpp collective.cpp cudnn.cpp cudnn_arithmetic.cpp solver.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Not SYSTEM, so that these headers win over an installed nccl.h.
target_include_directories(weft_simulator PUBLIC ../include)
target_compile_features(weft_simulator PUBLIC cxx_std_20)
target_link_libraries(weft_simulator PUBLIC Threads::Threads PRIVATE weft_development)
# Simulated tests spend their time in these, whatever the build type.
set_source_files_properties(block.cpp fiber.cpp matmul_arithmetic.cpp PROPERTIES COMPILE_OPTIONS -O3)
