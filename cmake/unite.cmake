# Compiles several sources as one. Most of what a small source costs to build, and to lint, is the headers and the
# instantiations that it has in common with the others.

# nvcc's front end needs about twice the memory of g++.
set(size 12)
if(WEFT_BUILD_FOR_GPU)
  set(size 9)
endif()
set(WEFT_TEST_UNIT_SIZE ${size} CACHE STRING "The most test sources that are compiled as one")

# Writes `name`.cpp, which includes the sources in ARGN, and sets `out` to its path. Their headers come first, and then
# each gets a namespace of its own, unless it opens or specializes something in another. Of those that have a `main`,
# only the last keeps it global.
function(weft_unite out name)
  set(headers "")
  set(wrapped "")
  set(bare "")
  list(GET ARGN -1 last)
  cmake_path(ABSOLUTE_PATH last)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(STRINGS ${source} directives REGEX "^#(include|if|else|endif)")
    foreach(directive IN LISTS directives)
      if(directive MATCHES "^#include \"([^\"]+)\"")
        if(EXISTS ${folder}/${CMAKE_MATCH_1})
          set(directive "#include \"${folder}/${CMAKE_MATCH_1}\"")
        endif()
      endif()
      string(APPEND headers "${directive}\n")
    endforeach()

    file(STRINGS ${source} reaches_out REGEX "^(namespace [a-z]|struct weft::)")
    file(STRINGS ${source} has_main REGEX "^int main")
    if((has_main AND source STREQUAL last) OR (reaches_out AND NOT has_main))
      string(APPEND bare "#include \"${source}\"\n")
    else()
      cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/tests OUTPUT_VARIABLE space)
      string(REPLACE ../ "" space ${space})
      string(MAKE_C_IDENTIFIER ${space} space)
      string(APPEND wrapped "namespace ${space} {\n")
      if(NOT has_main)
        # Under nvcc there is a global `half` too, which this hides from tests. A whole program must cope by itself.
        string(APPEND wrapped "using weft::half;  // NOLINT\n")
      endif()
      string(APPEND wrapped "#include \"${source}\"\n}\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "#include <weft/core/element.hpp>\n${headers}${wrapped}${bare}" @ONLY)
  set(${out} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp PARENT_SCOPE)
endfunction()
