# The kernel tests as one program, for `./dev isa`. Unlike the other tests, it needs no library built for the target.
cmake_minimum_required(VERSION 3.25)
project(weft_isa LANGUAGES CXX)

add_subdirectory(../.. weft)
# The helpers below look for tests/ and .deps/ there.
set(PROJECT_SOURCE_DIR ${weft_SOURCE_DIR})
include(${weft_SOURCE_DIR}/cmake/development.cmake)

set(WEFT_GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source, for a build for another processor")
if(NOT CMAKE_CROSSCOMPILING)
  weft_require_googletest()
elseif(EXISTS ${WEFT_GOOGLETEST_SOURCE}/CMakeLists.txt)
  add_subdirectory(${WEFT_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)
  foreach(library gtest gmock gmock_main)
    target_compile_options(${library} PRIVATE -O0)
  endforeach()
else()
  message(FATAL_ERROR "weft: GoogleTest's source is not in ${WEFT_GOOGLETEST_SOURCE}. On Debian, install googletest.")
endif()

set(tests ${weft_SOURCE_DIR}/tests)
weft_unite(source kernel_tests
  ${tests}/backend/suite/elementwise_test.cpp ${tests}/backend/suite/reductions_test.cpp
  ${tests}/backend/suite/matmul_test.cpp ${tests}/backend/suite/views_test.cpp ${tests}/simd/accuracy_test.cpp
  ${tests}/backend/cpu/attention_test.cpp ${tests}/backend/cpu/convolution_test.cpp ${tests}/backend/cpu/products_test.cpp
  ${tests}/backend/suite/decoding_test.cpp)
add_executable(kernel_tests ${source})
target_include_directories(kernel_tests PRIVATE ${tests} ${weft_SOURCE_DIR})
target_link_libraries(kernel_tests PRIVATE weft_development GTest::gmock_main)
