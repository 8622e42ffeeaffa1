// Which GPU each replica gets, also where several processes share a node.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "weft/comm/all_gather_strings.hpp"
#include "weft/comm/nccl/options.hpp"
#include "weft/runtime/cuda/check.hpp"

namespace weft::detail::nccl {

/// The `named` GPUs, checked, or else those from `first` on.
inline std::vector<int> choose_devices(int replicas, std::vector<int> named, int first = 0) {
  const int present = cuda::device_count();
  if (replicas > present) {
    fail(replicas, " replicas need a GPU each, but this process sees ", present,
         ". Use fewer replicas, or check CUDA_VISIBLE_DEVICES");
  }
  if (named.empty()) {
    named.resize(replicas);
    std::iota(named.begin(), named.end(), first);
  }
  if (std::ssize(named) != replicas) {
    fail("NcclOptions::devices names ", named.size(), " GPUs for ", replicas, " replicas");
  }
  for (const int device : named) {
    if (device < 0 || device >= present) fail("there is no GPU ", device, ": this process sees ", present);
    if (std::ranges::count(named, device) > 1) {
      fail("NcclOptions::devices names GPU ", device, " more than once, but each replica needs its own");
    }
  }
  return named;
}

/// Identifies a GPU by its PCI bus and host. Unlike the device number, that does not depend on CUDA_VISIBLE_DEVICES or
/// a scheduler.
inline std::string address_of(int device) {
  std::array<char, 256> host{};
  std::array<char, 32> bus{};
  if (gethostname(host.data(), host.size() - 1) != 0) fail("could not ask for the name of this host");
  cuda::check(cudaDeviceGetPCIBusId(bus.data(), static_cast<int>(bus.size()), device), "identifying a GPU");
  return text(bus.data(), " on ", host.data());
}

/// The processes that see the same GPUs as this one. All processes use it together.
class NodePeers {
 public:
  explicit NodePeers(Communicator& processes) : processes_(processes), present_(cuda::device_count()) {
    std::string visible;
    for (int device = 0; device < present_; ++device) visible += address_of(device);
    const std::vector<std::string> all = all_gather_strings(processes, visible);
    count_ = static_cast<int>(std::ranges::count(all, visible));
    index_ = static_cast<int>(std::count(all.begin(), all.begin() + processes.rank(), visible));
  }

  /// The most replicas that every process has GPUs for. It is at least 1, so that with too few GPUs `choose` is reached
  /// and explains the shortage.
  int replicas_each(const NcclOptions& options) const {
    int share = options.devices.empty() ? present_ / count_ : static_cast<int>(options.devices.size());
    const Segment segment{&share, &share, 1, DType::i32};
    processes_.perform({{&segment, 1}, Reduction::min, 1});
    return std::max(share, 1);
  }

  std::vector<int> choose(int replicas, const NcclOptions& options) const {
    if (options.devices.empty() && count_ > 1 && count_ * replicas > present_) {
      fail(count_, " processes on this node need ", count_ * replicas, " GPUs for their replicas, but see ", present_,
           ". Use fewer processes or replicas, or check CUDA_VISIBLE_DEVICES");
    }
    std::vector<int> devices = choose_devices(replicas, options.devices, index_ * replicas);
    check_exclusive(devices);
    return devices;
  }

 private:
  void check_exclusive(const std::vector<int>& devices) const {
    std::map<std::string, int> owners;
    for (const int device : devices) {
      for (int process = 0; const std::string& address : all_gather_strings(processes_, address_of(device))) {
        if (const auto [owner, fresh] = owners.emplace(address, process); !fresh) {
          fail("processes ", owner->second, " and ", process, " would share the GPU at ", address,
               ", but each replica needs its own. Check NcclOptions::devices and CUDA_VISIBLE_DEVICES");
        }
        ++process;
      }
    }
  }

  Communicator& processes_;
  int present_;
  int count_ = 0;
  int index_ = 0;
};

}  // namespace weft::detail::nccl
