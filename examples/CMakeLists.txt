# Each NAME.cpp here is a program called NAME. With MPI there is also NAME_mpi, which is built only when it is named.

weft_require_zlib()

set(WEFT_EXAMPLE_PRECISION float CACHE STRING "What vit computes in: float, half or bfloat16")
string(REGEX REPLACE "^(half|bfloat16)$" "weft::\\1" type ${WEFT_EXAMPLE_PRECISION})
set(precision WEFT_EXAMPLE_PRECISION=${type} WEFT_EXAMPLE_PRECISION_NAME="${WEFT_EXAMPLE_PRECISION}")
set_source_files_properties(vit.cpp PROPERTIES COMPILE_DEFINITIONS "${precision}")

# Eigen marks its triangular solver for the device too, though it calls host code. Only the host runs it here.
set_source_files_properties(replica_fit.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--diag-suppress=20014>")

function(add_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weft_development ZLIB::ZLIB)
  if(WEFT_BUILD_FOR_GPU)
    target_compile_definitions(${name} PRIVATE WEFT_EXAMPLE_CUDA)
    weft_build_for_gpu(${name})
  endif()
endfunction()

# An example that does not choose its back end and transport is plain C++, and refuses a build for any other.
function(add_plain_example name source)
  set(refused ${name}_mpi)
  if(WEFT_BUILD_FOR_GPU)
    list(APPEND refused ${name})
  else()
    add_example(${name} ${source})
  endif()
  foreach(target IN LISTS refused)
    add_custom_target(${target} VERBATIM
      COMMAND ${CMAKE_COMMAND} -E echo "weft: ${name} runs on the CPU, in one process. Leave out backend= and --ranks."
      COMMAND ${CMAKE_COMMAND} -E false)
  endforeach()
endfunction()

set(portable "")
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  file(STRINGS ${source} chooses REGEX "support/backend[.]hpp")
  if(NOT chooses)
    add_plain_example(${name} ${source})
    continue()
  endif()
  add_example(${name} ${source})
  list(APPEND portable ${name})
  if(TARGET weft::mpi)
    add_example(${name}_mpi ${source})
    target_compile_definitions(${name}_mpi PRIVATE WEFT_EXAMPLE_MPI)
    target_link_libraries(${name}_mpi PRIVATE weft::mpi)
    set_target_properties(${name}_mpi PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()

# A build that only checks that the examples compile and link needs no program for each, and nvcc reads the headers
# three times for every source. Tests run fashion_mnist, and replica_fit has an option that the others must not get.
option(WEFT_UNITE_EXAMPLES "In a build for the GPU, compile most examples as one program that is never run" OFF)
if(WEFT_UNITE_EXAMPLES AND WEFT_BUILD_FOR_GPU)
  list(REMOVE_ITEM portable fashion_mnist replica_fit)
  set_target_properties(${portable} PROPERTIES EXCLUDE_FROM_ALL ON)
  list(TRANSFORM portable APPEND .cpp)
  weft_unite(source united_examples ${portable})
  add_example(united_examples ${source})
  target_compile_definitions(united_examples PRIVATE ${precision})
endif()
