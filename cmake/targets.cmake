# Defines weft::weft over the headers in `weft_include_dir`, and whichever other targets the project can use.
#
# A checkout and an installed package both run this, since the flags depend on the user's compiler and the targets on
# the user's languages. The targets are imported in both, so a parent can export targets of its own that link them.

include(${CMAKE_CURRENT_LIST_DIR}/constexpr_limits.cmake)

function(weft_add_target target)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(${target} INTERFACE ${ARGN})
endfunction()

if(NOT TARGET weft::weft)
  find_package(Threads REQUIRED)
  weft_require_eigen()
  weft_require_pfr()
  weft_require_json()

  weft_add_target(weft::weft Eigen3::Eigen Boost::pfr nlohmann_json::nlohmann_json Threads::Threads)
  target_include_directories(weft::weft INTERFACE ${weft_include_dir})
  target_compile_features(weft::weft INTERFACE cxx_std_20)
  # 3060 objects to std::is_constant_evaluated in an instantiation that cannot be constexpr, as on a host tree. 20012
  # objects to Eigen's defaulted device functions, even in a system header.
  target_compile_options(weft::weft INTERFACE
    "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--expt-relaxed-constexpr;--diag-suppress=3060;--diag-suppress=20012>")
  weft_raise_constexpr_limits(weft::weft)
endif()

# Only a project that has enabled the CUDA language gets the targets of cuda.cmake, or is asked for a toolkit.
if(CMAKE_CUDA_COMPILER_LOADED)
  include(${CMAKE_CURRENT_LIST_DIR}/cuda.cmake)
endif()

# Likewise, only one that asks for MPI or has already found it gets weft::mpi.
if((WEFT_USE_MPI OR TARGET MPI::MPI_CXX) AND NOT TARGET weft::mpi)
  include(${CMAKE_CURRENT_LIST_DIR}/mpi.cmake)
endif()

if(WEFT_USE_DLPACK AND NOT TARGET weft::dlpack)
  weft_require_dlpack()
  weft_add_target(weft::dlpack weft::weft dlpack::dlpack)
endif()

if(WEFT_USE_ZLIB AND NOT TARGET weft::npz)
  weft_require_zlib()
  weft_add_target(weft::npz weft::weft ZLIB::ZLIB)
endif()

if(WEFT_USE_RECORDS AND NOT TARGET weft::records)
  weft_require_zlib()
  weft_require_protozero()
  weft_add_target(weft::records weft::weft ZLIB::ZLIB protozero::protozero)
endif()

if(WEFT_USE_VISION AND NOT TARGET weft::vision)
  weft_require_codecs()
  weft_add_target(weft::vision weft::weft JPEG::JPEG PNG::PNG)
endif()
