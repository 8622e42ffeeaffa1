# Declares tests that are a whole command, which may start several ranks.

set(WEFT_START_RANKS ${CMAKE_CURRENT_LIST_DIR}/start_ranks.sh)

# Runs ARGN, which is skipped if it exits with 77. It counts as two tests, since its replicas wait for each other.
function(weft_add_job_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${WEFT_TEST_TIMEOUT} SKIP_RETURN_CODE 77 PROCESSORS 2
    ENVIRONMENT "WEFT_MPIRUN=${MPIEXEC_EXECUTABLE};GTEST_BRIEF=1")
endfunction()

# The same for a script whose jobs fail on purpose. They mostly sleep, so it starts early, beside a test of another kind.
function(weft_add_faults_test name)
  weft_add_job_test(${name} bash ${ARGN})
  set_tests_properties(${name} PROPERTIES PROCESSORS 1 RESOURCE_LOCK faults COST 10)
endfunction()

# One program of every C++ block in the README and the manual.
function(weft_add_manual_test)
  file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gather_snippets.cmake)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/manual.cpp)
  add_custom_command(OUTPUT ${source} DEPENDS ${script} ${pages} VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=${source} -P ${script})
  add_executable(manual ${source})
  target_link_libraries(manual PRIVATE weft_simulated_main weft::mpi)
  weft_reuse_test_headers(manual)
  # A snippet names a result to show its type, and then stops.
  target_compile_options(manual PRIVATE -Wno-unused -Wno-unused-parameter)
  set_target_properties(manual PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  weft_add_job_test(manual ${WEFT_START_RANKS} 1 $<TARGET_FILE:manual>)
endfunction()
