// The transport for replicas that are MPI processes.
#pragma once

#include <atomic>
#include <exception>
#include <memory>

#include "weft/comm/mpi/replica.hpp"

namespace weft {

/// One replica for each MPI rank, on host memory. All ranks construct it, run it and destroy it together. It
/// initializes MPI unless the program has, and only then finalizes it, at exit.
class Mpi {
 public:
  using Options = MpiOptions;

  explicit Mpi(const Topology& topology, const MpiOptions& options = {}) {
    if (const int ranks = available_replicas(options); ranks != topology.replicas()) {
      detail::fail("the strategy has ", topology.replicas(), " replicas, but MPI has ", ranks,
                   ranks == 1 ? " rank" : " ranks", ". Start it with mpirun -n ", topology.replicas(),
                   ", leave the number out, or put several replicas in a process with Nested<Threads, Mpi>");
    }
    detail::checked_chunk_bytes(options.chunk_bytes, "MpiOptions::chunk_bytes");
    detail::mpi::check_thread();
    replica_ = std::make_unique<detail::mpi::Replica>(topology, options);
  }
  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;

  /// If an exception destroys it on some ranks only, the job ends.
  ~Mpi() {
    if (process_.is_inherited() || !replica_->close(std::uncaught_exceptions() > exceptions_))
      abandoned = replica_.release();
  }

  /// The number of ranks.
  static int available_replicas(const MpiOptions& options = {}) { return detail::mpi::ranks_in(options.communicator); }

  static int local_replicas() { return 1; }
  int first_rank() const { return replica_->rank(); }

  /// Runs on the calling thread. A mismatch throws on every rank, and so does a job that fails on every rank; the
  /// transport can then be used again. Any other failure prints its message and ends the whole job.
  void run(ReplicaJob job) {
    if (process_.is_inherited()) detail::fail("a strategy over MPI cannot run in a child that fork has made");
    detail::mpi::check_not_finalized();
    detail::mpi::check_thread();
    if (running_.exchange(true)) detail::refuse_second_run();
    try {
      replica_->serve(job);
    } catch (...) {
      running_ = false;
      throw;
    }
    running_.store(false, std::memory_order_release);
  }

  /// A barrier with no timeout.
  void wait_for_processes() {
    run([&](int /*local*/, Communicator& link) {
      replica_->ignore_next_timeout();
      link.perform({{}, Reduction::sum, link.topology().all_axes(), Operation::barrier});
    });
  }

 private:
  /// Leaked on purpose: in a job that is ending MPI may still use its buffers, and a forked child must not call MPI.
  static inline detail::mpi::Replica* abandoned = nullptr;

  detail::ProcessMark process_;
  int exceptions_ = std::uncaught_exceptions();
  std::atomic<bool> running_ = false;
  std::unique_ptr<detail::mpi::Replica> replica_;
};

}  // namespace weft
