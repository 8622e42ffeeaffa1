// The replicas of one process: a long-lived thread for each GPU.
#pragma once

#include <memory>
#include <vector>

#include "weft/comm/nccl/replica.hpp"

namespace weft::detail::nccl {

class Process {
 public:
  Process(const Topology& topology, int first_rank, const std::vector<int>& devices, const NcclOptions& options)
      : commons_(static_cast<int>(devices.size()), first_rank, options), replicas_(devices.size()) {
    // In a job of several processes the watchdog stays raised, so that the next run tells the others.
    commons_.abort_all = [this] { commons_.meeting.spans_processes() ? abort_all() : abort_and_reset(); };
    cuda::DeviceStream::finish_collectives();
    commons_.meeting.threads().run([&](int local) {
      // The other threads keep their GPUs for life, so that none makes a context on GPU 0 by switching back.
      if (local > 0) cuda::check(cudaSetDevice(devices[local]), "selecting a GPU");
      const cuda::OnDevice selected(devices[local]);
      for (const int peer : devices) cuda::memory_of(devices[local]).grant(peer);
      replicas_[local] = std::make_unique<Replica>(commons_, topology, first_rank + local, devices[local]);
    });
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    commons_.meeting.threads().on_each_thread([&](int local) { replicas_[local]->close(); });
  }

  int local_replicas() const { return static_cast<int>(replicas_.size()); }

  void run(ReplicaJob job) {
    // An abort must reach every replica, also those that had returned before it.
    const auto recover = [&] {
      if (commons_.watchdog.raised()) abort_and_reset();
    };
    commons_.runs.track(
        [&] { commons_.meeting.threads().run([&](int local) { replicas_[local]->serve(job); }, recover); });
  }

  void run_across(Communicator& processes, ReplicaJob job) {
    commons_.meeting.span(processes);
    run(job);
  }

  /// Between runs. The next collective connects again.
  void disconnect() noexcept {
    commons_.runs.if_idle([&] { abort_and_reset(); });
  }

 private:
  void abort_all() noexcept {
    commons_.meeting.threads().on_each_thread([&](int local) { replicas_[local]->abort(); });
  }

  void abort_and_reset() noexcept {
    abort_all();
    commons_.watchdog.reset();
  }

  Commons commons_;
  std::vector<std::unique_ptr<Replica>> replicas_;
};

}  // namespace weft::detail::nccl
