# What tests need to run on the simulator or on a GPU, and the kinds of test that only those have.

# The simulated tests are a second build of the largest sources, and are too small to gain from optimization.
add_library(weft_simulated INTERFACE)
target_compile_definitions(weft_simulated INTERFACE WEFT_TEST_CUDA)
target_compile_options(weft_simulated INTERFACE -O0)
target_link_libraries(weft_simulated INTERFACE weft_simulator)

add_library(weft_simulated_main OBJECT EXCLUDE_FROM_ALL support/simulated_main.cpp)
target_link_libraries(weft_simulated_main PUBLIC weft_testing weft_simulated GTest::gmock)

include(CMakeDependentOption)
cmake_dependent_option(WEFT_TEST_PTX "Build the PTX interpreter and its own tests" OFF WEFT_BUILD_FOR_GPU OFF)

add_library(weft_gpu_main OBJECT EXCLUDE_FROM_ALL support/gpu_main.cpp)
target_compile_definitions(weft_gpu_main INTERFACE WEFT_TEST_CUDA)
# The references compute in long double, on the host. nvcc cannot tell, and warns that a GPU has none.
target_compile_options(weft_gpu_main INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:--diag-suppress=20208>)
target_link_libraries(weft_gpu_main PUBLIC weft_testing GTest::gmock)
# Without a toolkit it is never built, and the simulator's headers let clang-tidy read it.
target_link_libraries(weft_gpu_main PRIVATE $<IF:$<BOOL:${WEFT_BUILD_FOR_GPU}>,weft::cuda,weft_simulator>)

# `target` holds the tests of reductions.
function(weft_add_planted_fault_tests target)
  foreach(fault shuffle load)
    add_test(NAME ptx/planted/${fault} COMMAND ${PROJECT_SOURCE_DIR}/tests/simulator/ptx/selftests/plant.sh
      ${fault} $<TARGET_FILE:${target}> $<TARGET_FILE:weft_ptx_runtime>)
    set_tests_properties(ptx/planted/${fault} PROPERTIES TIMEOUT ${WEFT_TEST_TIMEOUT})
  endforeach()
endfunction()

# Takes `test` out of the list `tests`. It needs the real cuDNN, so beside the PTX interpreter, which has none, only its
# calls are checked, against the real front end's headers.
function(weft_add_cudnn_test test)
  if(NOT test IN_LIST tests)
    return()
  endif()
  list(REMOVE_ITEM tests ${test})
  set(tests ${tests} PARENT_SCOPE)
  if(TARGET weft::cudnn AND WEFT_TEST_PTX)
    file(CONFIGURE OUTPUT cudnn_calls.cpp CONTENT "#include <weft/backend/cuda/cudnn/graphs.hpp>\n")
    add_library(cudnn_calls OBJECT ${CMAKE_CURRENT_BINARY_DIR}/cudnn_calls.cpp)
    target_link_libraries(cudnn_calls PRIVATE weft_development weft::cudnn)
  elseif(TARGET weft::cudnn)
    weft_add_test_program(gpu/cudnn ${test})
    target_link_libraries(gpu_cudnn PRIVATE weft::cudnn)
  endif()
endfunction()

function(weft_add_codegen_test test)
  weft_name_test(${test})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(MAKE_DIRECTORY ${folder})
  add_library(${target} OBJECT ${source})
  weft_build_for_gpu(${target})
  target_link_libraries(${target} PRIVATE weft_development)
  target_compile_options(${target} PRIVATE -O2 --keep --keep-dir=${folder})
  # A compiler cache would bring back the object file and not the PTX.
  set_target_properties(${target} PROPERTIES CUDA_COMPILER_LAUNCHER "")
  find_program(WEFT_PTXAS ptxas HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
  weft_add_script_test(${name} codegen.cmake
    -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/${source} -DFOLDER=${folder} -DPTXAS=${WEFT_PTXAS})
endfunction()
