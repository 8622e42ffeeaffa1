// Tensors on GPUs: naming a GPU, and sharing its memory with other CUDA code.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/backend/cuda/access.hpp"
#include "weft/runtime/cuda/memory.hpp"
#include "weft/runtime/cuda/pinned_memory.hpp"
#include "weft/tensor/device.hpp"

namespace weft {

/// Throws if there is no driver, or no GPU.
inline int gpu_count() { return detail::cuda::device_count(); }

/// A GPU by its number in the CUDA runtime, for `to(gpu(0), tree)`.
inline Device gpu(int number = 0) { return Device(detail::cuda::memory_of(number)); }

/// Gives back the memory that Weft keeps for reuse, on every GPU and pinned on the host, for other programs to have.
inline void release_cached_memory() {
  using detail::cuda::DeviceMemory;
  for (int device = 0, count = gpu_count(); device < count; ++device) {
    if (const DeviceMemory* const memory = detail::cuda::PerDevice<DeviceMemory>::find(device)) memory->trim();
  }
  detail::cuda::PinnedMemory::trim();
}

/// The device address of a tensor on a GPU; for a non-const one, this pins it. Weft's work on it is complete, now and
/// after each later call that is given the tensor. Finish your own before Weft's next.
template <class X>
  requires is_tensor<std::remove_cvref_t<X>>
auto* gpu_data(X&& tensor) {
  using T = typename std::remove_cvref_t<X>::value_type;
  constexpr bool writable = std::is_same_v<X, std::remove_cvref_t<X>&>;
  if (device_of(tensor) == host) detail::fail("this tensor is on the host; move it with to(gpu(), tensor)");
  if constexpr (writable) detail::Buffer::pin(detail::Internals::buffer(tensor));
  void* const address = detail::Buffer::load(detail::Internals::buffer(tensor))->expose();
  return static_cast<std::conditional_t<writable, T, const T>*>(address);
}

/// A tensor over `count` elements of the caller's GPU memory, which must be aligned to 16 bytes and outlive it.
template <Index... Dims, class T>
Tensor<std::remove_const_t<T>, Dims...> gpu_view(T* elements, Index count) {
  using View = Tensor<std::remove_const_t<T>, Dims...>;
  const int device = detail::cuda::location_of(elements);
  if (device == detail::cuda::on_host) {
    detail::fail("gpu_view was given an address that is not on a GPU; for host memory use Tensor::view");
  }
  if (reinterpret_cast<std::uintptr_t>(elements) % detail::cuda::widest_access != 0) {
    detail::fail("gpu_view needs an address aligned to 16 bytes; view the whole array, and slice the tensor");
  }
  return detail::Internals::borrow<View>(elements, count, !std::is_const_v<T>, gpu(device).memory());
}

}  // namespace weft
