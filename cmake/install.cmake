# What `cmake --install` and CPack deliver: the headers, a CMake package, and copies of the libraries that they include.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(${CMAKE_CURRENT_LIST_DIR}/install_headers.cmake)

option(WEFT_INSTALL_DEPENDENCIES "Install copies of the libraries that Weft includes, for users who lack them" ON)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/weft)
# Each has a folder of its own, off every default path, so that none hides a user's own.
set(copies_dir ${CMAKE_INSTALL_DATADIR}/weft)

configure_package_config_file(cmake/weft-config.cmake.in package/weft-config.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR copies_dir
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/weft-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/weft TYPE INCLUDE MESSAGE_NEVER)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC MESSAGE_NEVER)
install(FILES ${PROJECT_BINARY_DIR}/package/weft-config.cmake ${PROJECT_BINARY_DIR}/package/weft-config-version.cmake
  cmake/constexpr_limits.cmake cmake/cuda.cmake cmake/libraries.cmake cmake/mpi.cmake cmake/targets.cmake
  DESTINATION ${package_dir})

if(WEFT_INSTALL_DEPENDENCIES)
  weft_install_headers_of(Eigen3::Eigen ${copies_dir}/eigen Eigen unsupported/Eigen)
  weft_install_headers_of(Boost::pfr ${copies_dir}/pfr boost/pfr boost/pfr.hpp)
  weft_install_headers_of(nlohmann_json::nlohmann_json ${copies_dir}/json nlohmann)
  if(WEFT_USE_RECORDS)
    weft_install_headers_of(protozero::protozero ${copies_dir}/protozero protozero)
  endif()
  if(WEFT_USE_DLPACK)
    weft_install_headers_of(dlpack::dlpack ${copies_dir}/dlpack dlpack)
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION})
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES /[.]git/ /[.]deps/ ^${PROJECT_SOURCE_DIR}/build/ ^${PROJECT_SOURCE_DIR}/bundle/)
  include(CPack)
endif()
