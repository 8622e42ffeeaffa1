// Stand-in for cub::DeviceRadixSort.
#pragma once

#include "device_segmented_radix_sort.cuh"

namespace cub {

struct DeviceRadixSort {
  template <class Key, class Value>
  static cudaError_t SortPairs(void* room, std::size_t& bytes, const Key* keys, Key* sorted_keys, const Value* values,
                               Value* sorted_values, int count, int first_bit, int end_bit, cudaStream_t stream) {
    return DeviceSegmentedRadixSort::SortPairs(room, bytes, keys, sorted_keys, values, sorted_values, count, 1, nullptr,
                                               nullptr, first_bit, end_bit, stream);
  }
};

}  // namespace cub
