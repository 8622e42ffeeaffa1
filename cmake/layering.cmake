# Passes if each folder of ROOT includes only from itself and from the rows above its own.
cmake_minimum_required(VERSION 3.25)

set(rows
  "core"
  "simd tree"
  "runtime ir"
  "ops comm"
  "transforms"
  "bodies plan"
  "partition backend/cpu backend/cuda"
  "tensor"
  "nn optim data"
  "io replicas"
  "collectives models pipeline vision"
  "gather records"
  "strategy"
  "sharding parameter_server checkpoint config"
  "ensemble generation"
  "train debug")
# Files directly in ROOT are the public entry points.
list(APPEND rows ".")

# Sets `<out>_folder` and `<out>_row` for a path relative to ROOT; the row is -1 if no folder of the table holds it.
function(locate path out)
  set(${out}_row -1 PARENT_SCOPE)
  # The manual shows these paths, so the headers stay there, although they belong to config/.
  string(REGEX REPLACE "^train/(command_line|config|help)[.]hpp$" "config/\\1.hpp" path "${path}")
  string(REGEX MATCH "^(backend/[^/]+|[^/]+)/" folder "${path}")
  set(folder "${CMAKE_MATCH_1}")
  if(folder STREQUAL "")
    set(folder ".")
  endif()
  set(${out}_folder ${folder} PARENT_SCOPE)
  set(index 0)
  foreach(row IN LISTS rows)
    separate_arguments(row)
    if(folder IN_LIST row)
      set(${out}_row ${index} PARENT_SCOPE)
    endif()
    math(EXPR index "${index} + 1")
  endforeach()
endfunction()

# Sets `out` to the path, relative to ROOT, that a directive in `header` names; to nothing if it is not Weft's.
function(resolve header directive out)
  set(path "")
  if(directive MATCHES "[<\"]weft/([^>\"]+)")
    set(path ${CMAKE_MATCH_1})
  elseif(directive MATCHES "\"([^\"]+)\"")
    cmake_path(REPLACE_FILENAME header ${CMAKE_MATCH_1} OUTPUT_VARIABLE path)
  endif()
  cmake_path(NORMAL_PATH path)
  set(${out} "${path}" PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE headers RELATIVE ${ROOT} ${ROOT}/*)
if(NOT headers)
  message(FATAL_ERROR "${ROOT} has no headers")
endif()

foreach(header IN LISTS headers)
  locate(${header} own)
  if(own_row EQUAL -1)
    message(SEND_ERROR "${header} is in no layer; add ${own_folder} to the table")
    continue()
  endif()
  file(STRINGS ${ROOT}/${header} directives REGEX "^ *# *include")
  foreach(directive IN LISTS directives)
    resolve(${header} "${directive}" included)
    if(included)
      locate(${included} other)
      if(NOT other_folder STREQUAL own_folder AND (other_row GREATER_EQUAL own_row OR other_row EQUAL -1))
        message(SEND_ERROR "${header} must not include ${included}")
      endif()
    endif()
  endforeach()
endforeach()
