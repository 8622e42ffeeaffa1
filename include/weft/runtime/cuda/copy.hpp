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

/// `pool_access[a][b]` is whether GPU `b` has been granted access to the memory pool of GPU `a`.
inline std::array<std::array<std::atomic<bool>, max_devices>, max_devices> pool_access{};

/// Enqueues a copy on `stream`. Between two GPUs without access to each other's pools it must be a peer copy. With
/// access it is a plain copy, because some drivers then lose a peer copy.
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
