# Tests are found by where they lie, and how they are named:
#   **/*_test.cpp        GoogleTest sources, of which several make one program; for the CPU, except:
#     backend/suite/*      for the CPU, the simulator and the GPU
#     *_gpu_test.cpp       for the simulator and the GPU
#     *_sim_test.cpp       for the simulator
#     *_nvcc_test.cpp      for the GPU
#     *mpi_test.cpp        as ranks.cmake says, if there is MPI
#   compile_fail/*.cpp   must fail to compile, with a given diagnostic
#   portability/*.cpp    a program each that returns 0, and that nvcc can build as CUDA source
#   codegen/*.cpp        what nvcc makes of each is checked
#   */CMakeLists.txt     a folder that declares its own tests
#
# A build for the simulator is named simulated/PATH, also in subsets.cmake, and one for the GPU gpu/PATH.
# WEFT_BUILD_FOR_GPU selects the tests that nvcc builds, in place of all others.

set(WEFT_TEST_SUBSET "" CACHE STRING "A subset from tests/subsets.cmake, or an entry like those there; if empty, every test")

weft_require_googletest()
weft_require_zlib()
add_subdirectory(simulator/src EXCLUDE_FROM_ALL)
include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)
add_subdirectory(simulator/ptx)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  *_test.cpp compile_fail/*.cpp portability/*.cpp codegen/*.cpp)
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
foreach(folder IN LISTS folders)
  list(FILTER sources EXCLUDE REGEX "^${folder}/")
endforeach()
list(FILTER sources EXCLUDE REGEX "[/_]mpi_test[.]cpp$")

# Appends the sources that `filter` keeps of those that match `pattern` to `tests`, each after `prefix`.
macro(weft_select prefix filter pattern)
  set(selected ${sources})
  list(FILTER selected ${filter} REGEX "${pattern}")
  list(TRANSFORM selected PREPEND "${prefix}")
  list(APPEND tests ${selected})
endmacro()

set(tests "")
if(WEFT_BUILD_FOR_GPU)
  weft_select("" INCLUDE "^(portability|codegen)/")
  weft_select(gpu/ INCLUDE "^backend/suite/|_(gpu|nvcc)_test[.]cpp$")
  list(APPEND tests contract)
else()
  weft_select("" EXCLUDE "^codegen/|_(gpu|sim|nvcc)_test[.]cpp$")
  weft_select(simulated/ INCLUDE "^backend/suite/|_(gpu|sim)_test[.]cpp$")
  list(APPEND tests ${folders})
endif()

if(WEFT_TEST_SUBSET)
  include(subsets.cmake)
  weft_keep_subset(tests ${WEFT_TEST_SUBSET})
elseif(NOT WEFT_BUILD_FOR_GPU)
  weft_add_script_test(layering layering.cmake -DROOT=${PROJECT_SOURCE_DIR}/include/weft)
  foreach(option fast-math finite-math-only)
    add_test(NAME refuses_${option} COMMAND ${CMAKE_CXX_COMPILER} -f${option} -fsyntax-only -x c++
      ${PROJECT_SOURCE_DIR}/include/weft/core/attributes.hpp)
    set_tests_properties(refuses_${option} PROPERTIES PASS_REGULAR_EXPRESSION "weft: .* give wrong numbers")
  endforeach()
  if(TARGET weft::mpi)
    include(ranks.cmake)
    weft_add_all_headers_source()
  endif()
endif()

# It replaces operator new, so it is a program by itself.
weft_add_test_programs(allocation "^backend/cpu/allocation_test")
weft_add_cudnn_test(gpu/backend/cuda/cudnn_gpu_test.cpp)
foreach(prefix "" simulated/ gpu/)
  weft_add_test_programs(${prefix}suite "^${prefix}backend/suite/")
endforeach()
weft_add_test_programs(simulated/cuda "^simulated/.*_test[.]cpp$")
weft_add_test_programs(gpu/cuda "^gpu/")
weft_add_test_programs(host "_test[.]cpp$")

foreach(test IN LISTS tests)
  if(test IN_LIST folders)
    add_subdirectory(${test})
  elseif(test MATCHES "^compile_fail/")
    weft_add_compile_fail_test(${test})
  elseif(test MATCHES "^codegen/")
    weft_add_codegen_test(${test})
  else()
    weft_add_portability_test(${test})
  endif()
endforeach()
