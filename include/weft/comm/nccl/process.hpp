// The replicas of one process: a long-lived thread for each GPU.
#pragma once

#include <memory>
#include <vector>

#include "weft/comm/nccl/replica.hpp"

namespace weft::detail::nccl {

class Process {
 public:
  Process(const Topology& topology, int first_rank, const std::vector<int>& devices, const NcclOptions& options)
      : shared_(static_cast<int>(devices.size()), first_rank, options), replicas_(devices.size()) {
    // In a job of several processes the watchdog stays raised, so that the next run tells the others.
    shared_.abort_all = [this] { shared_.rendezvous.spans_processes() ? abort_all() : abort_and_reset(); };
    cuda::DeviceStream::finish_collectives();
    shared_.rendezvous.threads().run([&](int local) {
      // The other threads keep their GPUs for life, so that none makes a context on GPU 0 by switching back.
      if (local > 0) cuda::check(cudaSetDevice(devices[local]), "selecting a GPU");
      const cuda::OnDevice selected(devices[local]);
      for (const int peer : devices) cuda::memory_of(devices[local]).grant(peer);
      replicas_[local] = std::make_unique<Replica>(shared_, topology, first_rank + local, devices[local]);
    });
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    shared_.rendezvous.threads().on_each_thread([&](int local) { replicas_[local]->close(); });
  }

  int local_replicas() const { return static_cast<int>(replicas_.size()); }

  void run(ReplicaJob job) {
    // An abort must reach every replica, also those that had returned before it.
    const auto recover = [&] {
      if (shared_.watchdog.raised()) abort_and_reset();
    };
    shared_.runs.track(
        [&] { shared_.rendezvous.threads().run([&](int local) { replicas_[local]->serve(job); }, recover); });
  }

  void run_across(Communicator& processes, ReplicaJob job) {
    shared_.rendezvous.span(processes);
    run(job);
  }

  /// Aborts the connections, unless a run is under way. The next collective connects again.
  void disconnect() noexcept {
    shared_.runs.if_idle([&] { abort_and_reset(); });
  }

 private:
  void abort_all() noexcept {
    shared_.rendezvous.threads().on_each_thread([&](int local) { replicas_[local]->abort(); });
  }

  void abort_and_reset() noexcept {
    abort_all();
    shared_.watchdog.reset();
  }

  SharedState shared_;
  std::vector<std::unique_ptr<Replica>> replicas_;
};

}  // namespace weft::detail::nccl
