// Stand-in for cub::BlockScan, on the simulated shared memory and barrier.
#pragma once

#include "../../cuda_runtime.h"

namespace cub {

/// The storage needs a barrier before its next use.
template <class T, int Threads>
class BlockScan {
 public:
  struct TempStorage {
    T inputs[Threads];
  };

  explicit BlockScan(TempStorage& storage) : storage_(&storage) {}

  void InclusiveSum(T input, T& output, T& total) {
    weft::simulator::detail::require_block_size(Threads);
    const unsigned thread = weft::simulator::detail::linear_thread();
    storage_->inputs[thread] = input;
    __syncthreads();
    total = 0;
    for (unsigned i = 0; i < Threads; ++i) {
      total += storage_->inputs[i];
      if (i == thread) output = total;
    }
  }

 private:
  TempStorage* storage_;
};

}  // namespace cub
