// Copies between addresses that may lie on the host or on any GPU.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "weft/runtime/cuda/check.hpp"

namespace weft::detail::cuda {

inline constexpr int on_host = -1;

/// The GPU that holds an address, or `on_host`.
inline int location_of(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "looking up an address");
  const bool on_gpu = attributes.type == cudaMemoryTypeDevice || attributes.type == cudaMemoryTypeManaged;
  return on_gpu ? attributes.device : on_host;
}

/// Whether the pool of each GPU is open to each other GPU.
inline std::array<std::array<std::atomic<bool>, most_devices>, most_devices> pool_access{};

/// In the order of `stream`. A pool that is not open to the other GPU can be reached only by a peer copy. One that is
/// open gets a plain copy, because some drivers lose a peer copy into it.
inline void copy_async(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  if (to == from || bytes == 0) return;
  const int target = location_of(to);
  const int source = location_of(from);
  const bool between_gpus = target != source && target != on_host && source != on_host;
  const bool closed = between_gpus && !(pool_access[target][source] && pool_access[source][target]);
  check(closed ? cudaMemcpyPeerAsync(to, target, from, source, bytes, stream)
               : cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream),
        "copying a tensor");
}

}  // namespace weft::detail::cuda
