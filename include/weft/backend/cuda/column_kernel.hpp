// The GPU kernel of a group that reduces an axis other than the last. Neighbouring threads take neighbouring columns,
// so reads coalesce, and a block's threads divide the rows among them.
#pragma once

#include <algorithm>
#include <bit>
#include <numeric>

#include "weft/backend/cuda/body.hpp"

namespace weft::detail::cuda {

/// A block seen as `Down` rows of `Across` threads. The first row gets the combined value of each column.
template <int Across, int Down>
struct ColumnTeam {
  template <Reduction R, class T>
  __device__ __forceinline__ static T combine(T own) {
    simd::Lanes<T, 1> total = own;
    if constexpr (Down > 1) {
      __shared__ T partials[Across * Down];
      __syncthreads();  // An earlier reduction may still be reading them.
      partials[threadIdx.x] = own;
      __syncthreads();
      for (unsigned row = 1; row < Down && threadIdx.x < Across; ++row) {
        total = detail::combine<R>(total, simd::Lanes<T, 1>(partials[row * Across + threadIdx.x]));
      }
    }
    return total.raw;
  }
};

template <Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
struct ColumnKernel {
  using B = Body<Outer * Length * Inner, SlotCount, Steps...>;
  using Memory = typename B::Memory;
  using Position = typename B::Position;
  static constexpr int width = static_cast<int>(std::gcd(Inner, Index{B::widest}));
  static constexpr Index packets = Outer * Inner / width;
  static constexpr int threads = block_threads;
  /// Long columns get more threads each, down to the 32 elements of a row that make a read efficient.
  static constexpr int down = static_cast<int>(std::bit_floor(
      static_cast<unsigned>(std::clamp<Index>(Length / 4, 1, threads / std::min<Index>(32 / width, Inner / width)))));
  static constexpr int across = threads / down;
  static constexpr Index blocks = ceil_div(packets, across);

  __device__ __forceinline__ static void block(const Memory& memory, int number) {
    const Position line = (Position{number} * across + static_cast<int>(threadIdx.x % across)) * width;
    const bool active = line < Position{packets * width};
    typename B::template Values<width> values;
    typename B::template Totals<width> totals;
    B::template clear<0>(totals);

    for (Position row = static_cast<int>(threadIdx.x / across); active && row < Position{Length}; row += down) {
      const Position first =
          (line / Position{Inner} * Position{Length} + row) * Position{Inner} + line % Position{Inner};
      B::visit(memory, first, values);
      B::template accumulate<0>(values, totals);
    }
    B::template settle<0, ColumnTeam<across, down>>(totals, values);

    if (!active || threadIdx.x >= across) return;
    B::template visit_lines<0>(memory, line, values);
    B::template visit_lines<1>(memory, line, values);
    B::write_lines(memory, line, values);
  }
};

}  // namespace weft::detail::cuda
