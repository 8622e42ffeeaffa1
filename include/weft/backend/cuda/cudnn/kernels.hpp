// Launches the operations of ops/cudnn.hpp.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "weft/backend/cuda/entry.hpp"
#include "weft/backend/cuda/options.hpp"
#include "weft/ops/cudnn.hpp"

// The front end takes long to read, and nvcc's pass for the GPU has no use for it.
#ifndef __CUDA_ARCH__
#include "weft/backend/cuda/cudnn/graphs.hpp"
#endif

namespace weft::detail::cuda {

struct CudnnKernel {
  template <class Op, class Words, class... Slots>
  static constexpr Entry entry(Whole<Op, Words, Slots...> /*kernel*/) {
#ifdef __CUDA_ARCH__
    return {};
#else
    // A plan's first call asks for the scratch memory, and so builds the kernel, before it launches or captures
    // anything.
    return {
        .launch =
            [](const Call& call) { plan_for<Op, Words, Slots...>().launch(call.addresses, call.scratch, call.stream); },
        .scratch_bytes = [] { return plan_for<Op, Words, Slots...>().scratch_bytes(); }};
  }

 private:
  /// Never destroyed, since the driver may be gone by the end of the process.
  template <class Op, class Words, class... Slots>
  static const cudnn::Plan& plan_for() {
    static std::mutex mutex;
    static auto& plans = *new std::map<std::pair<int, bool>, std::unique_ptr<cudnn::Plan>>;
    const bool tf32 = cuda_options().tf32;
    std::unique_lock lock(mutex);
    auto& known = plans[{current_device(), tf32}];
    if (known) return *known;
    lock.unlock();  // Building waits for the GPUs, whose collectives may need the other threads.
    auto fresh = std::make_unique<cudnn::Plan>();
    const TensorType slots[] = {{dtype_of<typename Slots::value_type>, Slots::shape}...};
    cudnn::describe(*fresh, Whole<Op, Words, Slots...>::op, slots, tf32);
    lock.lock();
    if (!known) known = std::move(fresh);
    return *known;
#endif
  }
};

template <ConvolutionPart Wanted>
struct LibraryKernel<CudnnConvolution<Wanted>> : CudnnKernel {};
template <>
struct LibraryKernel<CudnnAttention> : CudnnKernel {};

}  // namespace weft::detail::cuda
