// The transport for replicas that each drive one GPU from a thread of this process, with NCCL between the GPUs.
#pragma once

#include "weft/comm/nccl/devices.hpp"
#include "weft/comm/nccl/process.hpp"

namespace weft {

/// Replicas as long-lived threads with a GPU each. They connect at their first collective.
class Nccl {
 public:
  using Options = NcclOptions;
  static constexpr bool is_one_process = true;

  explicit Nccl(const Topology& topology, const NcclOptions& options = {})
      : process_(topology, 0, detail::nccl::choose_devices(topology.replicas(), options.devices), options) {}

  /// One for each GPU that the options name, or else for each that the process sees.
  static int available_replicas(const NcclOptions& options = {}) {
    return options.devices.empty() ? detail::cuda::device_count() : static_cast<int>(options.devices.size());
  }

  int local_replicas() const { return process_.local_replicas(); }
  static int first_rank() { return 0; }

  /// The calling thread is replica 0, and gets its current GPU back. After a failure the transport can be used again,
  /// unless a kernel faulted: CUDA does not recover from that.
  void run(ReplicaJob job) { process_.run(job); }

 private:
  detail::nccl::Process process_;
};

}  // namespace weft
