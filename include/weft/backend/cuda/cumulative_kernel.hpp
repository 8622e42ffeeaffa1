// The GPU kernel of cumulative sums along rows. It has a block for each row, since CUB's device-wide scan of floats
// gives other bits from run to run.
#pragma once

#include <cub/block/block_scan.cuh>

#include "weft/backend/cuda/serial_kernel.hpp"
#include "weft/ops/cumulative.hpp"

namespace weft::detail::cuda {

template <class T, Index Rows, Index Length, bool Reversed>
struct CumulativeKernel {
  using Memory = Operands<2>;
  static constexpr int threads = block_threads;
  static constexpr Index blocks = Rows;

  __device__ __forceinline__ static void block(const Memory& memory, int row) {
    using Sum = typename Scalar<T>::Wrapping;
    using Scan = cub::BlockScan<Sum, threads>;
    __shared__ typename Scan::TempStorage storage;
    Sum before = 0;
    for (Index i = threadIdx.x; i < round_up(Length, threads); i += threads) {
      const Index at = row * Length + (Reversed ? Length - 1 - i : i);
      Sum sum = i < Length ? static_cast<const Sum*>(memory.addresses[0])[at] : 0;
      Sum total = 0;
      Scan(storage).InclusiveSum(sum, sum, total);
      if (i < Length) static_cast<Sum*>(memory.addresses[1])[at] = before + sum;
      before += total;
      __syncthreads();
    }
  }
};

/// Short rows, and lines that lie side by side, get a thread each.
template <class Words, class T, Index Rows, Index Length>
  requires(Length >= 2 * warp_size)
constexpr Entry entry_of(
    Whole<CumulativeSum, Words, TensorRef<const T, Rows, Length, 1>, TensorRef<T, Rows, Length, 1>> kernel) {
  return entry_for(CumulativeKernel<T, Rows, Length, decltype(kernel)::op.reversed>{});
}

}  // namespace weft::detail::cuda
