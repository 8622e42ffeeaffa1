// Makes the ranks of one machine look like several hosts, and counts what Weft asks of MPI. main.cpp does both through
// MPI's profiling interface.
#pragma once

#include <weft/comm/mpi/transport.hpp>

namespace test {

struct Cluster {
  int ranks_per_host = 1;
  /// `MPI_Iallreduce` gives one rank a sum that is off in its last bit.
  bool sums_differ = false;
  void (*before_native_sum)() = nullptr;

  long sends = 0;
  long bytes_sent = 0;
  long largest_message = 0;
  long native_calls = 0;
};

inline Cluster cluster;

/// Calls of `operator new` in this process.
long allocations();

inline int world_rank() { return weft::detail::mpi::rank_in(MPI_COMM_WORLD); }

/// Calls `f` on as many of the first ranks as `mesh` has replicas, with the options for a transport among them.
void among_first_ranks(const weft::Topology& mesh, weft::MpiOptions options,
                       weft::FunctionRef<void(const weft::MpiOptions&)> f);

/// Runs `job` on those ranks.
inline void on_mesh(const weft::Topology& mesh, const weft::MpiOptions& options,
                    weft::FunctionRef<void(weft::Communicator&)> job) {
  among_first_ranks(mesh, options, [&](const weft::MpiOptions& own) {
    weft::Mpi(mesh, own).run([&](int /*local*/, weft::Communicator& link) { job(link); });
  });
}

}  // namespace test
