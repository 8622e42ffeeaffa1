// What the `Mpi` transport uses and SMPI does not simulate. None of it carries a message of a collective.
#include <chrono>
#include <weft/comm/mpi/runtime.hpp>

// NOLINTBEGIN(readability-identifier-naming): MPI's names
int MPI_Comm_idup(MPI_Comm original, MPI_Comm* duplicate, MPI_Request* request) {
  *request = MPI_REQUEST_NULL;
  return MPI_Comm_dup(original, duplicate);
}

/// The benchmark has one thread in each rank.
int MPI_Is_thread_main(int* flag) {
  *flag = 1;
  return MPI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

/// A wait sleeps for longer as this clock advances. If it were the real one, the simulated times would depend on how
/// fast the simulator runs. SMPI replaces the sleep itself, but not what the C++ library has already compiled.
std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  return time_point(duration_cast<duration>(std::chrono::duration<double>(MPI_Wtime())));
}
