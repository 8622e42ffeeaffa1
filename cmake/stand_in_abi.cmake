# Checks that the simulator's headers describe the same binary interface as NVIDIA's: every enumerator, numeric macro,
# struct layout and function signature that they declare. Programs that nvcc built pass these to the stand-ins.
#
# COMPILER: a C++ compiler. STAND_INS: the simulator's include folder. REAL: NVIDIA's, separated by colons.
# FOLDER: where to write.

set(headers cuda_runtime_api.h cublasLt.h cublas_v2.h cusolverDn.h nccl.h)
set(name "[A-Za-z_][A-Za-z_0-9]*")

set(text "")
set(includes "#include <cstddef>\n#include <cstdio>\n")
foreach(header IN LISTS headers)
  file(READ ${STAND_INS}/${header} content)
  string(APPEND text "${content}")
  string(APPEND includes "#include <${header}>\n")
endforeach()
string(REGEX REPLACE "//[^\n]*" "" text "${text}")
# These characters have a meaning in CMake's lists.
string(REPLACE ";" "@" text "${text}")
string(REGEX REPLACE "\\[[A-Z_0-9]+\\]" "" text "${text}")

set(facts "")
string(REGEX MATCHALL "enum ${name} {[^}]*}" enums "${text}")
string(REGEX MATCHALL "${name} =" enumerators "${enums}")
string(REGEX MATCHALL "#define ${name} [(0-9]" macros "${text}")
list(FILTER macros EXCLUDE REGEX "VERSION")
foreach(constant IN LISTS enumerators macros)
  string(REGEX MATCH "^(#define )?(${name})" constant "${constant}")
  list(APPEND facts ${CMAKE_MATCH_2})
endforeach()

string(REGEX MATCHALL "\nstruct ${name} {[^}]*}" structs "${text}")
foreach(struct IN LISTS structs)
  string(REGEX MATCH "struct (${name})" type "${struct}")
  set(type ${CMAKE_MATCH_1})
  # This one carries its own size, and the stand-in declares only its first fields.
  if(NOT type STREQUAL "ncclConfig_t")
    list(APPEND facts "sizeof(${type})" "alignof(${type})")
  endif()
  string(REGEX MATCHALL "${name}@" fields "${struct}")
  list(TRANSFORM fields REPLACE "@" "")
  list(FILTER fields EXCLUDE REGEX "^reserved$")
  foreach(field IN LISTS fields)
    list(APPEND facts "offsetof(${type}, ${field})" "sizeof(${type}::${field})")
  endforeach()
endforeach()

# A C function cannot be declared twice with different parameters, so these compile only if they match.
string(REGEX MATCHALL "extern \"C\" {[^}]*}" functions "${text}")
list(JOIN functions "\n" functions)
string(REGEX REPLACE " = [a-z0-9]+" "" functions "${functions}")
string(REPLACE "@" ";" functions "${functions}")
if(NOT enumerators OR NOT macros OR NOT structs OR NOT functions)
  message(FATAL_ERROR "weft: found too few declarations in ${STAND_INS}.")
endif()

set(source "${includes}${functions}\nint main() {\n")
foreach(fact IN LISTS facts)
  string(APPEND source "  std::printf(\"${fact} is %lld\\n\", (long long)(${fact}));\n")
endforeach()
file(WRITE ${FOLDER}/abi.cpp "${source}}\n")

foreach(side STAND_INS REAL)
  string(REPLACE ":" ";" options ${${side}})
  list(TRANSFORM options PREPEND -I)
  execute_process(COMMAND ${COMPILER} -std=c++20 ${options} ${FOLDER}/abi.cpp -o ${FOLDER}/abi COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${FOLDER}/abi OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" facts_of_${side} "${output}")
endforeach()

foreach(ours theirs IN ZIP_LISTS facts_of_STAND_INS facts_of_REAL)
  if(NOT "${ours}" STREQUAL "${theirs}")
    message(SEND_ERROR "weft: in the simulator's headers ${ours}, and in NVIDIA's ${theirs}.")
  endif()
endforeach()
list(LENGTH facts count)
message(STATUS "Compared ${count} constants, sizes and offsets.")
