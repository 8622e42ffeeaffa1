// Owners of CUDA's streams and events, and the one way to launch a kernel.
#pragma once

#include <memory>
#include <type_traits>

#include "weft/core/shape.hpp"
#include "weft/runtime/cuda/check.hpp"

namespace weft::detail::cuda {

template <auto Destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    if constexpr (std::is_same_v<decltype(Destroy(handle)), cudaError_t>) {
      check_quietly(Destroy(handle));
    } else {
      static_cast<void>(Destroy(handle));  // A library's handle. Nothing can be done about a failure.
    }
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

/// On the current device. It never waits for the legacy default stream, which would break a capture.
inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

inline Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return Event(event);
}

inline void record(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "recording an event");
}
/// An event that marks the work which is in `stream` now. The stream's device must be current.
inline Event end_of(cudaStream_t stream) {
  Event end = make_event();
  record(end, stream);
  return end;
}

inline void await(const Event& event, cudaStream_t stream) {
  check(cudaStreamWaitEvent(stream, event.get(), 0), "ordering two streams");
}

/// Loads a kernel onto the current GPU. Its first launch would otherwise do so, and that can wait for the GPU.
template <class... Parameters>
void load_kernel(void (*kernel)(Parameters...)) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel)), "loading a kernel");
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), Index blocks, int threads, cudaStream_t stream,
            const std::type_identity_t<Parameters>&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(static_cast<unsigned>(threads));
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

}  // namespace weft::detail::cuda
