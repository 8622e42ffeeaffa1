// Writing and adding at indices on a GPU. Atomic additions would give different bits on each run. Instead the indices
// are sorted, and one thread adds all the updates of a place, in their order, as the CPU does.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "weft/backend/cuda/entry.hpp"
#include "weft/ops/scatter.hpp"

namespace weft::detail::cuda {

/// An index times the number of indices, plus its position. So no two are equal, and equal indices keep their order.
using SortKey = std::uint64_t;

/// The first place from `first` on whose key is not below `key`, or else `last`.
template <class Keys>
WEFT_INLINE Index first_not_below(const Keys& keys, Index first, Index last, SortKey key) {
  while (first < last) {
    const Index middle = (first + last) / 2;
    keys[middle] < key ? first = middle + 1 : last = middle;
  }
  return first;
}

/// The keys of `indices`, or else those that an earlier pass has left.
template <class I>
struct SortKeys {
  const I* indices;
  const SortKey* merged;
  Index count;

  WEFT_INLINE SortKey operator[](Index i) const {
    return merged != nullptr ? merged[i] : static_cast<SortKey>(indices[i] * count + i);
  }
};

/// Merges sorted runs of `run` keys into runs of `longer`. A key's new place is the number of keys below it.
template <class I>
__global__ void merge_kernel(SortKeys<I> keys, SortKey* to, Index run, Index longer) {
  const Index i = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (i >= keys.count) return;
  const SortKey key = keys[i];
  const Index begin = i / longer * longer;
  const Index end = std::min(begin + longer, keys.count);
  Index place = begin;
  for (Index first = begin; first < end; first += run) {
    place += first_not_below(keys, first, std::min(first + run, end), key) - first;
  }
  to[place] = key;
}

/// `room` holds twice `count` keys. Returns where in it the sorted ones will be.
template <class I>
SortKey* launch_sort(const I* indices, Index count, SortKey* room, cudaStream_t stream) {
  SortKey* merged = nullptr;
  for (Index run = 1, longer = 64; merged == nullptr || run < count; run = std::exchange(longer, 8 * longer)) {
    SortKey* const to = merged == room ? room + count : room;
    launch(merge_kernel<I>, ceil_div(count, block_threads), block_threads, stream, {indices, merged, count}, to, run,
           longer);
    merged = to;
  }
  return merged;
}

/// Unlike `cudaMemsetAsync`, it heeds the permit.
template <class Byte>
__global__ void zero_kernel(Byte* to, Index bytes, const int* permit) {
  const Index first = (Index{blockIdx.x} * block_threads + threadIdx.x) * widest_access;
  if (is_forbidden(permit)) return;
  if (first + widest_access <= bytes) {
    *reinterpret_cast<Packet<Byte, widest_access>*>(to + first) = {};
  } else {
    for (Index i = first; i < bytes; ++i) to[i] = 0;
  }
}

/// There is a thread for each packet of the updates. That of the first of equal indices does the work of them all. Each
/// index starts a `Run` of elements, and a lone index needs no sorting.
template <class T, class I, Index Outer, Index Length, Index Inner, Index Count, Index Run, bool Replaces, bool Clears>
struct ScatterKernel {
  using Memory = Operands<3>;

  static constexpr int width = static_cast<int>(std::gcd(Inner, widest_access / Index{sizeof(T)}));
  static constexpr Index packets = Run / width;
  static constexpr int threads = block_threads;
  static constexpr Index blocks = ceil_div(Outer * Count * packets, threads);
  static constexpr Index scratch_bytes = Count > 1 ? 2 * Count* Index{sizeof(SortKey)} : 0;

  __device__ __forceinline__ static void block(const Memory& memory, int number) {
    const Index thread = Index{number} * threads + threadIdx.x;
    const Index column = thread % packets * width;
    const Index first = thread / packets % Count;
    const Index outer = thread / (packets * Count);
    if (outer >= Outer) return;

    const SortKeys<I> keys{static_cast<const I*>(memory.addresses[1]),
                           Count > 1 ? static_cast<const SortKey*>(memory.scratch) : nullptr, Count};
    const auto row = static_cast<Index>(keys[first] / Count);
    const auto lowest = static_cast<SortKey>(row * Count);
    if (first > 0 && keys[first - 1] >= lowest) return;

    const T* const updates = static_cast<const T*>(memory.addresses[0]) + outer * Count * Run + column;
    T* const table = static_cast<T*>(memory.addresses[2]) + (outer * Length + row) * Inner + column;
    const Index last = first_not_below(keys, first + 1, Count, lowest + Count);
    if constexpr (Replaces) {
      const T* const latest = updates + static_cast<Index>(keys[last - 1] - lowest) * Run;
      *reinterpret_cast<Packet<T, width>*>(table) = *reinterpret_cast<const Packet<T, width>*>(latest);
    } else {
      add(table, updates, keys, first, last, lowest);
    }
  }

  __device__ __forceinline__ static void add(T* table, const T* updates, const SortKeys<I>& keys, Index first,
                                             Index last, SortKey lowest) {
    Scalar<T> sums[width];
    WEFT_UNROLL
    for (Scalar<T>& sum : sums) sum = Scalar<T>(0);
    if constexpr (!Clears) read_packet(table, sums);
    WEFT_UNROLL_BY_8  // The loads of a frequent index then overlap.
        for (Index i = first; i < last; ++i) {
      Scalar<T> update[width];
      read_packet(updates + static_cast<Index>((Count > 1 ? keys.merged[i] : lowest) - lowest) * Run, update);
      WEFT_UNROLL
      for (int w = 0; w < width; ++w) sums[w] = combine<Reduction::sum>(sums[w], update[w]);
    }
    write_packet(table, sums);
  }

  static void launch_all(const Call& call) {
    if constexpr (Clears) {
      constexpr Index bytes = Outer * Length * Inner * Index{sizeof(T)};
      launch(zero_kernel<std::uint8_t>, ceil_div(bytes, Index{widest_access} * block_threads), block_threads,
             call.stream, static_cast<std::uint8_t*>(call.addresses[2]), bytes, call.permit);
    }
    Call sorted = call;
    if constexpr (Count > 1)
      sorted.scratch = launch_sort(static_cast<const I*>(call.addresses[1]), Count, static_cast<SortKey*>(call.scratch),
                                   call.stream);
    launch_fused<ScatterKernel>(sorted);
  }
};

template <class Words, class Updates, class Indices, class Table>
constexpr Entry entry_of(Whole<Scatter, Words, Updates, Indices, Table> kernel) {
  constexpr Scatter op = decltype(kernel)::op;
  return entry_for(
      ScatterKernel<typename Table::value_type, typename Indices::value_type, op.outer(Table::shape), op.length,
                    op.inner(Table::shape), Indices::size(), op.run(Table::shape), op.replaces, !op.has_table>{});
}

}  // namespace weft::detail::cuda
