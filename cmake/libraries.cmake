# Finds the libraries that Weft uses. For one that the project cannot find, the file that includes this one defines
# weft_supply(TARGET NAME [ARGUMENT...]): a checkout downloads the library, and an installed package has a copy.

function(weft_import_headers target folder)
  cmake_path(NORMAL_PATH folder)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${folder})
endfunction()

# Defines `target` with find_package(ARGN), unless the project has it already.
macro(weft_require_package target name)
  if(NOT TARGET ${target})
    find_package(${ARGN} QUIET)
  endif()
  if(NOT TARGET ${target})
    weft_supply(${target} ${name} ${ARGN})
  endif()
endmacro()

# The same with find_path(ARGN), which keeps the folder in WEFT_<NAME>_INCLUDE_DIR.
function(weft_require_header target name)
  if(TARGET ${target})
    return()
  endif()
  string(TOUPPER WEFT_${name}_INCLUDE_DIR folder)
  find_path(${folder} ${ARGN} DOC "The include folder of ${name}")
  if(${folder})
    weft_import_headers(${target} ${${folder}})
  else()
    weft_supply(${target} ${name})
  endif()
endfunction()

function(weft_require_eigen)
  # No range of versions is accepted by the packages of both Eigen 3 and Eigen 5.
  weft_require_package(Eigen3::Eigen eigen Eigen3 ${WEFT_EIGEN_VERSION} CONFIG)
  if(Eigen3_VERSION AND Eigen3_VERSION VERSION_LESS 3.4)
    message(FATAL_ERROR "weft: Eigen ${Eigen3_VERSION} in ${Eigen3_DIR} is older than 3.4. "
                        "Set WEFT_EIGEN_VERSION=5.0.1 to pass it over.")
  elseif(Eigen3_VERSION)
    message(STATUS "Using Eigen ${Eigen3_VERSION} from ${Eigen3_DIR}")
  endif()
endfunction()

# Field names arrived in Boost 1.84, with core_name.hpp. Looking for that header also finds a stand-alone PFR.
function(weft_require_pfr)
  weft_require_header(Boost::pfr pfr boost/pfr/core_name.hpp)
endfunction()

function(weft_require_json)
  weft_require_package(nlohmann_json::nlohmann_json json nlohmann_json 3.11 CONFIG)
endfunction()

function(weft_has_versioned_dlpack result folder)
  file(STRINGS ${folder}/dlpack/dlpack.h versioned REGEX DLManagedTensorVersioned)
  if(NOT versioned)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(weft_require_dlpack)
  weft_require_header(dlpack::dlpack dlpack dlpack/dlpack.h VALIDATOR weft_has_versioned_dlpack)
endfunction()

function(weft_require_zlib)
  weft_require_package(ZLIB::ZLIB zlib ZLIB 1.2.9)
endfunction()

function(weft_require_protozero)
  weft_require_header(protozero::protozero protozero protozero/pbf_reader.hpp)
endfunction()

function(weft_require_codecs)
  weft_require_package(JPEG::JPEG jpeg JPEG)
  weft_require_package(PNG::PNG png PNG 1.6.22)
endfunction()
