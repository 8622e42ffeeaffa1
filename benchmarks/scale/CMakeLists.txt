# The all-reduce on a simulated cluster. `./dev bench scale` finds SimGrid, and sets WEFT_SIMGRID_PREFIX.

set(sources main.cpp stand_ins.cpp)

if(TARGET weft::mpi)
  # Never built. It lets clang-tidy read the sources, with a real MPI's header, on a machine that has no SimGrid.
  add_library(weft_scale_lint OBJECT ${sources})
  target_link_libraries(weft_scale_lint PRIVATE weft_development weft::mpi)
endif()

if(WEFT_SIMGRID_PREFIX)
  find_path(WEFT_SMPI_INCLUDE smpi_helpers.h HINTS ${WEFT_SIMGRID_PREFIX}/include PATH_SUFFIXES smpi REQUIRED)
  find_library(WEFT_SIMGRID_LIBRARY simgrid HINTS ${WEFT_SIMGRID_PREFIX}/lib REQUIRED)
  # As smpicxx builds a program: a shared object, of which the simulator loads a copy for each rank.
  add_library(weft_scale MODULE ${sources})
  set_target_properties(weft_scale PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(weft_scale SYSTEM PRIVATE ${WEFT_SMPI_INCLUDE} ${WEFT_SMPI_INCLUDE}/..)
  target_compile_options(weft_scale PRIVATE -include smpi_helpers.h)
  target_compile_definitions(weft_scale PRIVATE SMPI_NO_OVERRIDE_MALLOC)
  target_link_libraries(weft_scale PRIVATE weft_development ${WEFT_SIMGRID_LIBRARY})
  # So that the stand-ins take the place of SimGrid's and the C++ library's functions.
  target_link_options(weft_scale PRIVATE LINKER:-Bsymbolic)
endif()
