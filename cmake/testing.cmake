# Declares each kind of test. Sources are named relative to the calling folder.

include(GoogleTest)

set(WEFT_TEST_TIMEOUT 120 CACHE STRING "Seconds that one test may take")

add_library(weft_testing INTERFACE)
target_include_directories(weft_testing INTERFACE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_testing INTERFACE weft_development weft::dlpack weft::npz
  $<TARGET_NAME_IF_EXISTS:weft::records> $<TARGET_NAME_IF_EXISTS:weft::vision>)

# Builds the programs that tests run, and no example or benchmark that they do not.
add_custom_target(weft_test_programs)

# For tests that take far longer to optimize than to run.
add_library(weft_unoptimized INTERFACE)
target_compile_options(weft_unoptimized INTERFACE -O0)

# Precompiling costs about what it saves in five sources, so it is for a build of every test. clang-tidy cannot use it.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT WEFT_TEST_SUBSET AND NOT WEFT_BUILD_FOR_GPU)
  file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
  add_library(weft_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp)
  target_link_libraries(weft_test_headers PRIVATE weft_testing weft_unoptimized GTest::gmock)
  target_precompile_headers(weft_test_headers PRIVATE support/precompiled.hpp)
endif()

# Gives those headers to `target`, which must be unoptimized and link GoogleTest.
function(weft_reuse_test_headers target)
  if(TARGET weft_test_headers)
    target_precompile_headers(${target} REUSE_FROM weft_test_headers)
  endif()
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/gpu_testing.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/mpi_testing.cmake)

# Tells the test `target` where examples/`example`.cpp is, as WEFT_<KIND>_EXAMPLE for each kind in ARGN: CPU, MPI, or
# CUDA, which is the simulator unless the build is for a GPU. Tests share these programs.
function(weft_provide_example target example)
  foreach(kind IN LISTS ARGN)
    string(TOLOWER ${kind}_${example} program)
    if(kind STREQUAL "CUDA" AND WEFT_BUILD_FOR_GPU)
      if(NOT TARGET ${example})
        message(FATAL_ERROR "weft: the GPU tests run the examples, so set WEFT_BUILD_EXAMPLES too.")
      endif()
      set(program ${example})
    elseif(NOT TARGET ${program})
      add_executable(${program} EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/${example}.cpp)
      target_compile_definitions(${program} PRIVATE WEFT_EXAMPLE_${kind})
      target_link_libraries(${program} PRIVATE weft_development weft_unoptimized ZLIB::ZLIB
        $<$<STREQUAL:${kind},MPI>:weft::mpi> $<$<STREQUAL:${kind},CUDA>:weft_simulated>)
      if(NOT kind STREQUAL "CUDA")
        # clang-tidy reads the example's own build.
        set_target_properties(${program} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
      endif()
    endif()
    add_dependencies(${target} ${program})
    target_compile_definitions(${target} PRIVATE WEFT_${kind}_EXAMPLE="$<TARGET_FILE:${program}>")
  endforeach()
endfunction()

# The test portability/step.cpp has the name portability/step and the target portability_step.
macro(weft_name_test test)
  set(source ${test})
  string(REGEX REPLACE "\\.cpp$" "" name ${test})
  string(MAKE_C_IDENTIFIER ${name} target)
endmacro()

# One program of the GoogleTest sources in ARGN, for the CPU, or as `name` says for the simulator or the GPU.
function(weft_add_test_program name)
  string(MAKE_C_IDENTIFIER ${name} target)
  list(TRANSFORM ARGN REPLACE "^(simulated|gpu)/" "" OUTPUT_VARIABLE sources)
  set(source ${sources})
  if(ARGC GREATER 2 OR name MATCHES "^gpu/")
    weft_unite(source ${target} ${sources})
  endif()
  add_executable(${target} ${source})
  if(name MATCHES "^gpu/")
    target_link_libraries(${target} PRIVATE weft_gpu_main)
    weft_build_for_gpu(${target})
  elseif(name MATCHES "^simulated/")
    target_link_libraries(${target} PRIVATE weft_simulated_main)
    weft_reuse_test_headers(${target})
    if(name MATCHES "^simulated/suite")
      # clang-tidy reads these sources in their build for the CPU.
      set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
  else()
    target_link_libraries(${target} PRIVATE weft_testing GTest::gmock_main ZLIB::ZLIB)
    # The kernels are tested as optimized code. A sanitizer sees more of them if they are not, and builds in half the time.
    if(NOT name MATCHES "^suite" OR CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
      target_link_libraries(${target} PRIVATE weft_unoptimized)
      weft_reuse_test_headers(${target})
    endif()
  endif()
  foreach(source IN LISTS sources)
    if(source MATCHES "^examples/(.+)_gpu_test")
      weft_provide_example(${target} ${CMAKE_MATCH_1} CPU CUDA)
    elseif(WEFT_TEST_PTX AND source STREQUAL "backend/suite/reductions_test.cpp")
      weft_add_planted_fault_tests(${target})
    endif()
  endforeach()
  add_dependencies(weft_test_programs ${target})
  string(REGEX REPLACE "(_[0-9]+|_test)$" "" prefix ${name})
  gtest_discover_tests(${target} TEST_PREFIX ${prefix}/ NO_PRETTY_TYPES NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT ${WEFT_TEST_TIMEOUT} PROPERTIES TIMEOUT ${WEFT_TEST_TIMEOUT})
endfunction()

# Takes the tests that match `pattern` out of the list `tests`, and deals them evenly to programs `name`_1, `name`_2, ...
function(weft_add_test_programs name pattern)
  set(chosen ${tests})
  list(FILTER chosen INCLUDE REGEX "${pattern}")
  list(FILTER tests EXCLUDE REGEX "${pattern}")
  set(tests ${tests} PARENT_SCOPE)
  list(LENGTH chosen count)
  math(EXPR programs "(${count} + ${WEFT_TEST_UNIT_SIZE} - 1) / ${WEFT_TEST_UNIT_SIZE}")
  set(first 0)
  set(number 0)
  while(first LESS count)
    math(EXPR length "(${count} - ${first}) / (${programs} - ${number})")
    list(SUBLIST chosen ${first} ${length} part)
    math(EXPR first "${first} + ${length}")
    math(EXPR number "${number} + 1")
    set(program ${name}_${number})
    if(WEFT_BUILD_FOR_GPU AND WEFT_TEST_UNIT_SIZE EQUAL 1)
      # `./dev gpu-check` chooses its programs by the names of their sources.
      string(REGEX REPLACE "(_gpu|_nvcc)?_test[.]cpp$" "" program ${part})
    endif()
    weft_add_test_program(${program} ${part})
  endwhile()
endfunction()

function(weft_add_portability_test source)
  weft_name_test(${source})
  if(WEFT_BUILD_FOR_GPU)
    set_source_files_properties(${source} PROPERTIES LANGUAGE CUDA)
  endif()
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE weft_testing)
  add_test(NAME ${name} COMMAND ${target})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${WEFT_TEST_TIMEOUT})
endfunction()

# Runs `script`, from this file's folder, with the definitions in ARGN.
function(weft_add_script_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} ${ARGN} -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${WEFT_TEST_TIMEOUT})
endfunction()

function(weft_add_compile_fail_test source)
  weft_name_test(${source})
  # Never built: the target only puts the source's exact command into the compilation database.
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${target} PRIVATE weft_testing)
  if(NOT TARGET weft_precompiled)
    file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
    add_library(weft_precompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp)
    target_link_libraries(weft_precompiled PRIVATE weft_testing)
    target_precompile_headers(weft_precompiled PRIVATE <weft/weft.hpp> <weft/sharding.hpp>)
    set_target_properties(weft_precompiled PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  target_precompile_headers(${target} REUSE_FROM weft_precompiled)
  weft_add_script_test(${name} compile_fail.cmake
    -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${source} -DDATABASE=${CMAKE_BINARY_DIR}/compile_commands.json)
endfunction()

# Narrows the list in `tests_variable` to what the entries of `subset_<subset>` match, or else to `subset` itself.
function(weft_keep_subset tests_variable subset)
  set(entries ${subset})
  if(DEFINED "subset_${subset}")
    set(entries ${subset_${subset}})
  endif()
  set(kept "")
  foreach(entry IN LISTS entries)
    string(REPLACE "." "\\." pattern ${entry})
    string(REPLACE "*" "[^/]*" pattern ${pattern})
    set(matches ${${tests_variable}})
    list(FILTER matches INCLUDE REGEX "^${pattern}(/|$)")
    if(NOT matches)
      message(FATAL_ERROR "weft: ${entry} matches no test, and is no subset in tests/subsets.cmake.")
    endif()
    list(APPEND kept ${matches})
  endforeach()
  list(REMOVE_DUPLICATES kept)
  set(${tests_variable} ${kept} PARENT_SCOPE)
endfunction()

# Never built: it gives clang-tidy one source that reaches every header, also those that no test includes.
function(weft_add_all_headers_source)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.hpp ${PROJECT_SOURCE_DIR}/examples/*.hpp)
  list(FILTER headers EXCLUDE REGEX "/thrust[.]hpp$")  # Only nvcc can read it.
  list(TRANSFORM headers REPLACE ".+" "#include <\\0>\n")
  string(JOIN "" includes ${headers})
  file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")
  add_library(weft_all_headers OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
  target_link_libraries(weft_all_headers PRIVATE weft_development weft_simulator weft::dlpack weft::mpi weft::records weft::vision)
  target_compile_definitions(weft_all_headers PRIVATE WEFT_EXAMPLE_MPI)
endfunction()
