// NCCL across processes. Another transport, such as MPI, starts the processes and carries their control messages.
#pragma once

#include <algorithm>
#include <exception>
#include <memory>
#include <string>

#include "weft/comm/nccl/transport.hpp"
#include "weft/comm/nested/transport.hpp"

namespace weft {

/// Each process has a thread for each of its GPUs, and one NCCL communicator spans them all. `Outer`, such as `Mpi`,
/// has one replica in each process, and carries no tensors: only NCCL's id and the comparison of calls before each
/// step.
template <class Outer>
class Nested<Nccl, Outer> {
 public:
  explicit Nested(const Topology& topology, const NcclOptions& inner = {}, const typename Outer::Options& outer = {})
      : outer_(mesh_of_processes(outer), outer) {
    outer_.run([&](int /*local*/, Communicator& processes) {
      check_alike(processes, topology, inner);
      process_count_ = processes.topology().replicas();
      if (topology.replicas() % process_count_ != 0) {
        detail::fail(topology.replicas(), " replicas cannot be divided evenly among ", process_count_,
                     " processes. Use a multiple of ", process_count_, ", or leave the number out");
      }
      const int each = topology.replicas() / process_count_;
      inner_ = std::make_unique<detail::nccl::Process>(topology, processes.rank() * each,
                                                       detail::nccl::NodePeers(processes).choose(each, inner), inner);
    });
  }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;

  /// Aborts if an exception is unwinding. An orderly close would wait for the other processes, which may not be
  /// closing.
  ~Nested() {
    if (std::uncaught_exceptions() > exceptions_) inner_->disconnect();
  }

  /// As many in each process as all have GPUs for. The processes call it together.
  static int available_replicas(const NcclOptions& inner = {}, const typename Outer::Options& outer = {}) {
    const Topology line = mesh_of_processes(outer);
    int each = 0;
    Outer(line, outer).run([&](int /*local*/, Communicator& processes) {
      each = detail::nccl::NodePeers(processes).replicas_each(inner);
    });
    return each * line.replicas();
  }

  int local_replicas() const { return inner_->local_replicas(); }
  int first_rank() const { return outer_.first_rank() * local_replicas(); }

  /// A mismatch throws in every process, and so does a job that fails in every process; the transport can then be used
  /// again. Any other failure is left to `Outer`: `Mpi` prints its message and ends the whole job.
  void run(ReplicaJob job) {
    bool started = false;
    try {
      outer_.run([&](int /*local*/, Communicator& processes) {
        started = true;
        inner_->run_across(processes, job);
      });
    } catch (...) {
      // Some processes may have aborted their connections, so all start afresh.
      if (started) inner_->disconnect();
      throw;
    }
  }

  void wait_for_processes() { detail::wait_for_processes(outer_, process_count_); }

 private:
  static Topology mesh_of_processes(const typename Outer::Options& options) {
    return Topology({Outer::available_replicas(options)});
  }

  static void check_alike(Communicator& processes, const Topology& topology, const NcclOptions& options) {
    std::string own = detail::text(options.chunk_bytes);
    for (int axis = 0; axis < topology.axis_count(); ++axis) own += detail::text(" ", topology.group_size(1U << axis));
    const auto all = detail::all_gather_strings(processes, own);
    if (std::ranges::count(all, own) == std::ssize(all)) return;
    detail::fail("the processes differ in their mesh or in NcclOptions::chunk_bytes");
  }

  int process_count_ = 0;
  int exceptions_ = std::uncaught_exceptions();
  std::unique_ptr<detail::nccl::Process> inner_;
  /// Destroyed first, so that it checks that every process is closing before NCCL waits for them.
  Outer outer_;
};

}  // namespace weft
