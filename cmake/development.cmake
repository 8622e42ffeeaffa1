# Settings for Weft's own programs, which link `weft_development`. None of them reaches a user of `weft::weft`.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(${CMAKE_CURRENT_LIST_DIR}/unite.cmake)

find_program(WEFT_CCACHE ccache)
if(WEFT_CCACHE)
  # In depend mode, a miss does not cost one more run of the preprocessor.
  set(settings CCACHE_DEPEND=1)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Otherwise nothing that uses a precompiled header is cached.
    list(APPEND settings CCACHE_SLOPPINESS=pch_defines,time_macros)
  endif()
  foreach(language CXX CUDA)
    if(NOT CMAKE_${language}_COMPILER_LAUNCHER)
      set(CMAKE_${language}_COMPILER_LAUNCHER env ${settings} ${WEFT_CCACHE})
    endif()
  endforeach()
endif()

# A compiler that CI has never seen may have new warnings, and those should not stop a newcomer's first run.
set(compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
string(REGEX MATCH "^(GNU 12|Clang 19)\\." tested_compiler "${compiler}")
if(tested_compiler)
  set(tested_compiler ON)
endif()
option(WEFT_WARNINGS_AS_ERRORS "Treat warnings in Weft's own programs as errors" ${tested_compiler})

set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
set(nvcc_warnings "")
if(WEFT_WARNINGS_AS_ERRORS)
  list(APPEND warnings -Werror)
  list(APPEND nvcc_warnings --Werror=all-warnings)
endif()
if(compiler MATCHES "^GNU 12\\.[12]\\.")
  # These releases report the deliberately undefined vectors in their own AVX-512 intrinsics.
  list(APPEND warnings -Wno-uninitialized -Wno-maybe-uninitialized)
endif()

# To users Weft's headers are system headers, which raise no warnings.
set_target_properties(weft::weft PROPERTIES SYSTEM OFF)

add_library(weft_development INTERFACE)
target_link_libraries(weft_development INTERFACE weft::weft)
target_compile_options(weft_development INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>"
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:${nvcc_warnings}>")

# g++ spends a tenth of a large source's time collecting garbage, and starts when its heap is twice this parameter.
# So it waits here until it has a quarter of one core's share of the memory.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  cmake_host_system_information(RESULT mebibytes QUERY TOTAL_PHYSICAL_MEMORY)
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  math(EXPR kibibytes "${mebibytes} * 1024 / ${cores} / 8")
  target_compile_options(weft_development INTERFACE
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>--param=ggc-min-heapsize=${kibibytes})
endif()

if(WEFT_BUILD_FOR_GPU AND NOT (TARGET weft::nccl AND TARGET weft::cusolver))
  message(FATAL_ERROR "weft: the GPU programs need NCCL and cuSOLVER. Add the folders that hold them to CMAKE_PREFIX_PATH.")
endif()

option(WEFT_PROGRAMS_USE_CUDNN "Link the GPU's examples and benchmarks to weft::cudnn, if there is one" ON)

# Has nvcc compile the sources of `target`, here and in any other target of this folder, and links the real libraries.
function(weft_build_for_gpu target)
  get_target_property(sources ${target} SOURCES)
  set_source_files_properties(${sources} PROPERTIES LANGUAGE CUDA)
  target_link_libraries(${target} PRIVATE weft::nccl weft::cusolver)
  # Tests hold a GPU to the CPU's rounding, so they ask for cuDNN themselves.
  if(WEFT_PROGRAMS_USE_CUDNN AND TARGET weft::cudnn AND NOT CMAKE_CURRENT_SOURCE_DIR MATCHES "^${PROJECT_SOURCE_DIR}/tests")
    target_link_libraries(${target} PUBLIC weft::cudnn)
  endif()
endfunction()
