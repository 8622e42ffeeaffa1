// The CUDA back end: runs the plan that the CPU would run, as one CUDA graph.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <utility>

#include "weft/backend/cuda/context.hpp"

#ifdef WEFT_CUDNN
#include "weft/backend/cuda/cudnn/kernels.hpp"
#endif

namespace weft {

class Cuda {
 public:
#ifdef WEFT_CUDNN
  static constexpr detail::Target target = detail::Target::cudnn;
#else
  static constexpr detail::Target target = detail::Target::gpu;
#endif

  /// Runs on whichever GPU is current on the calling thread.
  Cuda() = default;

  /// For a replica, on the GPU that the transport has given it.
  explicit Cuda(const Seat& seat) {
    auto* const link = dynamic_cast<DeviceCommunicator*>(&seat.communicator);
    if (link == nullptr) detail::fail("the Cuda back end needs a transport between GPUs; use Strategy<Cuda, Nccl>");
    own_ = std::make_unique<detail::cuda::Context>(link->device(), link);
  }

  /// Makes a GPU current on the calling thread. Successive numbers take turns over those that the process sees.
  static void take_device(int number) {
    detail::cuda::check(cudaSetDevice(number % detail::cuda::device_count()), "selecting a GPU");
  }

  const detail::Memory& memory() { return context().memory(); }
  static const detail::Memory& staging_memory() { return detail::cuda::pinned_memory; }

  void upload(std::span<const Transfer> transfers) { context().memory().upload(transfers); }

  template <class Program>
  void execute(void* const* bindings) {
    constexpr auto kernels = std::make_integer_sequence<int, detail::kernel_count<Program>>{};
    context().execute(detail::cuda::executable_of<Program>(kernels), bindings);
  }

 private:
  detail::cuda::Context& context() {
    if (own_) return *own_;
    thread_local std::map<int, detail::cuda::Context> contexts;
    const int device = detail::cuda::current_device();
    return contexts.try_emplace(device, device, nullptr).first->second;
  }

  std::unique_ptr<detail::cuda::Context> own_;
};

}  // namespace weft
