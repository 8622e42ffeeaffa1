# The target weft::mpi.

if(NOT TARGET MPI::MPI_CXX)
  # The C++ bindings are obsolete, and would need a library of their own.
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 COMPONENTS CXX)
endif()
if(NOT TARGET MPI::MPI_CXX)
  message(FATAL_ERROR "weft: weft::mpi was asked for, but MPI 3 was not found. Install it and put its mpicxx on PATH.")
endif()

weft_add_target(weft::mpi weft::weft MPI::MPI_CXX)
