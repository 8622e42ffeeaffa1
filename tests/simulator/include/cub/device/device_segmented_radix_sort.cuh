// Stand-in for cub::DeviceSegmentedRadixSort, as a kernel of one thread. It sorts by every bit of unsigned keys.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>

#include "../../cuda_runtime.h"

namespace cub {
namespace detail {

/// With no `starts` there is one segment.
template <class Key, class Value>
void sort_pairs_kernel(int* order, const Key* keys, Key* sorted_keys, const Value* values, Value* sorted_values,
                       int count, int segments, const int* starts, const int* ends) {
  std::iota(order, order + count, 0);
  for (int i = 0; i < segments; ++i)
    std::stable_sort(order + (starts != nullptr ? starts[i] : 0), order + (ends != nullptr ? ends[i] : count),
                     [&](int a, int b) { return keys[a] < keys[b]; });
  for (int i = 0; i < count; ++i) {
    sorted_keys[i] = keys[order[i]];
    sorted_values[i] = values[order[i]];
  }
}

}  // namespace detail

struct DeviceSegmentedRadixSort {
  template <class Key, class Value>
  static cudaError_t SortPairs(void* room, std::size_t& bytes, const Key* keys, Key* sorted_keys, const Value* values,
                               Value* sorted_values, int count, int segments, const int* starts, const int* ends,
                               int first_bit, int end_bit, cudaStream_t stream) {
    const std::size_t needed = count * sizeof(int);
    if (room == nullptr) bytes = needed;
    if (bytes < needed || first_bit != 0 || end_bit != 8 * sizeof(Key)) return cudaErrorInvalidValue;
    if (room == nullptr) return cudaSuccess;
    cudaLaunchConfig_t config{};
    config.stream = stream;
    return cudaLaunchKernelEx(&config, detail::sort_pairs_kernel<Key, Value>, static_cast<int*>(room), keys,
                              sorted_keys, values, sorted_values, count, segments, starts, ends);
  }
};

}  // namespace cub
