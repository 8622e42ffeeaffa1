# Defines each dependency from the bundle that holds this file. Give its path to CMake as CMAKE_PROJECT_weft_INCLUDE.

function(weft_import_bundled target)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include)
  foreach(name IN LISTS ARGN)
    find_library(library_${name} ${name} PATHS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/lib NO_DEFAULT_PATH NO_CACHE REQUIRED)
    target_link_libraries(${target} INTERFACE ${library_${name}})
  endforeach()
endfunction()

weft_import_bundled(Eigen3::Eigen)
weft_import_bundled(Boost::pfr)
weft_import_bundled(nlohmann_json::nlohmann_json)
weft_import_bundled(dlpack::dlpack)
weft_import_bundled(ZLIB::ZLIB z)
weft_import_bundled(GTest::gmock gmock gtest)
weft_import_bundled(GTest::gmock_main gmock_main gmock gtest)
weft_import_bundled(benchmark::benchmark benchmark)
