# Writes the C++ blocks of the Markdown files in PAGES to OUTPUT, as a GoogleTest source whose errors point at the pages.
# The README's blocks, and those fenced `cpp file`, are declarations and get a namespace each. The others get a test,
# which for `cpp continued` is in the namespace of the page's last declarations.
cmake_minimum_required(VERSION 3.25)

set(includes "")
set(blocks "")

# Code is full of semicolons and brackets, so it is never treated as a list.
foreach(page IN LISTS PAGES)
  cmake_path(GET page STEM stem)
  file(READ ${page} rest)
  string(PREPEND rest "\n")
  set(line 0)
  set(declarations "")
  while(rest MATCHES "\n *```cpp( [^\n]*)?\n")
    set(fence "${CMAKE_MATCH_0}")
    string(STRIP "${CMAKE_MATCH_1}" kind)
    string(FIND "${rest}" "${fence}" start)
    string(LENGTH "${fence}" length)
    math(EXPR start "${start} + ${length}")
    string(SUBSTRING "${rest}" 0 ${start} passed)
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(REGEX REPLACE "[^\n]" "" newlines "${passed}")
    string(LENGTH "${newlines}" count)
    math(EXPR line "${line} + ${count}")

    string(FIND "${rest}" "```" end)
    if(end EQUAL -1)
      message(FATAL_ERROR "${page}:${line}: this block is never closed")
    elseif(NOT kind MATCHES "^(file|global|continued|cuda)?$")
      message(FATAL_ERROR "${page}:${line}: a block is fenced cpp, cpp file, cpp global, cpp continued or cpp cuda, not cpp ${kind}")
    endif()
    string(SUBSTRING "${rest}" 0 ${end} code)
    string(REGEX MATCHALL "#include *[<\"][^>\"]+[>\"]" found "${code}")
    list(APPEND includes ${found})
    string(REGEX REPLACE "#include[^\n]*" "" code "${code}")

    string(MAKE_C_IDENTIFIER ${stem}_${line} name)
    set(body "{\n#line ${line} \"${page}\"\n${code}}\n")
    if(kind STREQUAL "global")
      # For a specialization, which no namespace of ours can hold.
      string(APPEND blocks "\nextern \"C++\" ${body}")
    elseif(kind STREQUAL "file" OR stem STREQUAL "README")
      set(declarations ${name})
      string(APPEND blocks "\nnamespace ${name} ${body}")
    elseif(NOT kind STREQUAL "continued")
      string(APPEND blocks "\nTEST(Manual, ${name}) ${body}")
    elseif(declarations)
      string(APPEND blocks "\nnamespace ${declarations} {\nTEST(Manual, ${name}) ${body}}\n")
    else()
      message(FATAL_ERROR "${page}:${line}: no block of declarations comes before this one")
    endif()
  endwhile()
endforeach()

if(blocks STREQUAL "")
  message(FATAL_ERROR "There is no C++ block in ${PAGES}")
endif()
list(JOIN includes "\n" includes)
file(WRITE ${OUTPUT} "#include <gtest/gtest.h>
#include <iostream>
#include <weft/io.hpp>
#include <weft/mpi.hpp>
#include <weft/nccl.hpp>
${includes}
using namespace weft;
${blocks}")
