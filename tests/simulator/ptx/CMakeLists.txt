# The PTX interpreter. LD_PRELOAD=libweft_ptx_runtime.so runs a program that nvcc built on the simulator.
#
# Every build declares these targets, so that clang-tidy reads them. Only WEFT_TEST_PTX builds them unasked.

add_library(weft_ptx OBJECT
  address_space.cpp grid.cpp lexer.cpp module.cpp parser.cpp program.cpp rounding.cpp symbols.cpp thread.cpp
  instructions/bitwise.cpp instructions/comparison.cpp instructions/control.cpp instructions/conversion.cpp
  instructions/floating_point.cpp instructions/integer.cpp instructions/memory.cpp instructions/opcodes.cpp
  instructions/statement.cpp instructions/synchronization.cpp)
target_include_directories(weft_ptx PUBLIC . ../src)
target_link_libraries(weft_ptx PUBLIC weft_simulator weft_development)
target_compile_options(weft_ptx PRIVATE -O2 -fno-semantic-interposition)

add_library(weft_ptx_runtime SHARED
  runtime/fat_binary.cpp runtime/imports.cpp runtime/process.cpp runtime/registration.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/runtime/exports.map)
target_link_libraries(weft_ptx_runtime PRIVATE weft_ptx ${CMAKE_DL_LIBS})
target_link_options(weft_ptx_runtime PRIVATE LINKER:--version-script=${exports},--no-undefined
  LINKER:--whole-archive,$<TARGET_FILE:weft_simulator>,--no-whole-archive)
set_target_properties(weft_ptx_runtime PROPERTIES LINK_DEPENDS ${exports})

set_target_properties(weft_ptx weft_ptx_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_target_properties(weft_ptx weft_simulator PROPERTIES POSITION_INDEPENDENT_CODE ON)

file(GLOB selftests CONFIGURE_DEPENDS selftests/*_selftest.cpp)
weft_unite(source ptx_selftests ${selftests})
add_executable(ptx_selftest ${source})
target_link_libraries(ptx_selftest PRIVATE weft_ptx weft_testing weft_unoptimized GTest::gtest_main)

if(NOT WEFT_TEST_PTX)
  set_target_properties(weft_ptx weft_ptx_runtime ptx_selftest PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

# Built as a user would build it, but for compute_90 and with -lineinfo, which the other programs are not.
set(program ${CMAKE_CURRENT_BINARY_DIR}/ptx_program)
add_custom_command(OUTPUT ${program} DEPENDS selftests/program.cu VERBATIM
  COMMAND ${CMAKE_CUDA_COMPILER} -arch=compute_90 -code=compute_90 --compress-mode=none -lineinfo -cudart=shared
    -Xlinker=-rpath,${CUDAToolkit_LIBRARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/selftests/program.cu -o ${program})
add_custom_target(weft_ptx_program ALL DEPENDS ${program})
add_dependencies(weft_test_programs weft_ptx_runtime ptx_selftest weft_ptx_program)

add_test(NAME ptx/interpreter COMMAND ptx_selftest --gtest_brief=1)
add_test(NAME ptx/process
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/selftests/process.sh ${program} $<TARGET_FILE:weft_ptx_runtime>)
set_tests_properties(ptx/interpreter ptx/process PROPERTIES TIMEOUT ${WEFT_TEST_TIMEOUT})

set(real_headers ${CUDAToolkit_INCLUDE_DIRS} ${WEFT_CUBLASLT_INCLUDE_DIR} ${WEFT_CUSOLVER_INCLUDE_DIR} ${WEFT_NCCL_INCLUDE_DIR})
list(JOIN real_headers : real_headers)
weft_add_script_test(ptx/abi stand_in_abi.cmake -DCOMPILER=${CMAKE_CXX_COMPILER} -DREAL=${real_headers}
  -DSTAND_INS=${CMAKE_CURRENT_SOURCE_DIR}/../include -DFOLDER=${CMAKE_CURRENT_BINARY_DIR})
