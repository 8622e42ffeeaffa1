// The GPU kernels that fuse with nothing: copies, and setting one integer.
#pragma once

#include <cstdint>
#include <span>

#include "weft/backend/cuda/body.hpp"
#include "weft/plan/backend.hpp"
#include "weft/runtime/memory.hpp"

namespace weft::detail::cuda {

/// Several copies, as the argument of one kernel.
template <int Capacity>
struct Copies {
  const int* permit;
  int count;
  int first_blocks[Capacity];
  Transfer transfers[Capacity];
};

/// Unlike `cudaMemcpyAsync`, it heeds the permit.
template <int Capacity>
__global__ void copy_kernel(const __grid_constant__ Copies<Capacity> copies) {
  using Wide = Packet<std::uint8_t, widest_access>;
  if (is_forbidden(copies.permit)) return;
  int chosen = copies.count - 1;
  while (copies.first_blocks[chosen] > static_cast<int>(blockIdx.x)) --chosen;
  auto* const to = static_cast<std::uint8_t*>(copies.transfers[chosen].to);
  const auto* const from = static_cast<const std::uint8_t*>(copies.transfers[chosen].from);
  const auto bytes = static_cast<Index>(copies.transfers[chosen].bytes);
  const Index first = ((Index{blockIdx.x} - copies.first_blocks[chosen]) * block_threads + threadIdx.x) * widest_access;
  const bool aligned =
      (reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % widest_access == 0;
  if (aligned && first + widest_access <= bytes) {
    *reinterpret_cast<Wide*>(to + first) = *reinterpret_cast<const Wide*>(from + first);
  } else {
    for (Index i = first; i < bytes && i < first + widest_access; ++i) to[i] = from[i];
  }
}

/// One launch for each `Capacity` of them.
template <int Capacity>
void launch_copies(std::span<const Transfer> transfers, const int* permit, cudaStream_t stream) {
  for (auto next = transfers.begin(); next != transfers.end();) {
    Copies<Capacity> copies{permit, 0, {}, {}};
    Index blocks = 0;
    for (; next != transfers.end() && copies.count < Capacity; ++next, ++copies.count) {
      copies.first_blocks[copies.count] = static_cast<int>(blocks);
      copies.transfers[copies.count] = *next;
      blocks += ceil_div(static_cast<Index>(next->bytes), Index{widest_access} * block_threads);
    }
    launch(copy_kernel<Capacity>, blocks, block_threads, stream, copies);
  }
}

template <int Capacity>
void load_copies() {
  load_kernel(copy_kernel<Capacity>);
}

template <int Capacity>
void launch_copy(const Call& call, Index bytes) {
  const Transfer transfer{call.addresses[1], call.addresses[0], static_cast<std::size_t>(bytes)};
  launch_copies<Capacity>({&transfer, 1}, call.permit, call.stream);
}

template <class T>
__global__ void set_kernel(T* to, T value, const int* permit) {
  if (!is_forbidden(permit)) *to = value;
}

/// `W` is the `Whole` of a `ReplicaFact`.
template <class W, class T = std::int32_t>
void launch_replica_fact(const Call& call) {
  launch(set_kernel<T>, 1, 1, call.stream, static_cast<T*>(call.addresses[0]), value_of(W::op, *call.link),
         call.permit);
}

}  // namespace weft::detail::cuda
