# The targets weft::cuda, weft::cusolver, weft::cudnn and weft::nccl. Sources that include their headers must be compiled as CUDA.

if(TARGET weft::cuda)
  return()
endif()
find_package(CUDAToolkit 12 REQUIRED)

# cxx_std_20 does not reach CUDA sources, and CMake learned their flag only in 3.25.2.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  target_compile_options(weft::weft INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
else()
  target_compile_features(weft::weft INTERFACE cuda_std_20)
endif()

set(WEFT_NVIDIA_PACKAGES "" CACHE STRING "Folders of NVIDIA's Python packages, for what the toolkit lacks")

# The Python packages have a library only under its `soname`.
function(weft_import_nvidia_library name soname)
  string(TOUPPER ${name} id)
  cmake_parse_arguments(given "" HEADER "" HEADER ${name}.h ${ARGN})
  find_path(WEFT_${id}_INCLUDE_DIR ${given_HEADER}
    HINTS ${CUDAToolkit_INCLUDE_DIRS} PATHS ${WEFT_NVIDIA_PACKAGES} PATH_SUFFIXES include)
  find_library(WEFT_${id}_LIBRARY NAMES ${name} lib${name}.so.${soname}
    HINTS ${CUDAToolkit_LIBRARY_DIR} PATHS ${WEFT_NVIDIA_PACKAGES} PATH_SUFFIXES lib)
  if(WEFT_${id}_INCLUDE_DIR AND WEFT_${id}_LIBRARY AND NOT TARGET weft_found::${name})
    add_library(weft_found::${name} SHARED IMPORTED GLOBAL)
    set_target_properties(weft_found::${name} PROPERTIES
      IMPORTED_LOCATION ${WEFT_${id}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${WEFT_${id}_INCLUDE_DIR})
  endif()
endfunction()

weft_import_nvidia_library(cublasLt ${CUDAToolkit_VERSION_MAJOR})
weft_import_nvidia_library(cublas ${CUDAToolkit_VERSION_MAJOR} HEADER cublas_v2.h)
math(EXPR weft_cusolver_soname "${CUDAToolkit_VERSION_MAJOR} - 1")
weft_import_nvidia_library(cusolver ${weft_cusolver_soname} HEADER cusolverDn.h)
weft_import_nvidia_library(cudnn 9)
find_path(WEFT_CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h PATHS ${WEFT_NVIDIA_PACKAGES} PATH_SUFFIXES include)
weft_import_nvidia_library(nccl 2)

if(NOT TARGET weft_found::cublasLt)
  message(STATUS "cuBLASLt was not found, so there is no weft::cuda. Add its folder to CMAKE_PREFIX_PATH.")
  return()
endif()
weft_add_target(weft::cuda weft::weft CUDA::cudart weft_found::cublasLt)

if(TARGET weft_found::cusolver AND TARGET weft_found::cublas)
  weft_add_target(weft::cusolver weft::cuda weft_found::cusolver weft_found::cublas)
else()
  message(STATUS "cuSOLVER or cuBLAS was not found, so there is no weft::cusolver. Add their folders to CMAKE_PREFIX_PATH.")
endif()

if(TARGET weft_found::cudnn AND WEFT_CUDNN_FRONTEND_INCLUDE_DIR)
  weft_add_target(weft::cudnn weft::cuda weft_found::cudnn)
  target_include_directories(weft::cudnn INTERFACE ${WEFT_CUDNN_FRONTEND_INCLUDE_DIR})
  target_compile_definitions(weft::cudnn INTERFACE WEFT_CUDNN)
else()
  message(STATUS "cuDNN or its front end was not found, so there is no weft::cudnn. Add their folders to CMAKE_PREFIX_PATH.")
endif()

if(NOT TARGET weft_found::nccl)
  message(STATUS "NCCL was not found, so there is no weft::nccl. Add its folder to CMAKE_PREFIX_PATH.")
  return()
endif()
weft_add_target(weft::nccl weft::cuda weft_found::nccl)
