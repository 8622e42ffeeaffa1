// The GPU kernel of an element-wise group.
#pragma once

#include "weft/backend/cuda/body.hpp"

namespace weft::detail::cuda {

template <Index Size, int SlotCount, class... Steps>
struct MapKernel {
  using B = Body<Size, SlotCount, Steps...>;
  using Memory = typename B::Memory;
  using Position = typename B::Position;
  static constexpr int slots = SlotCount;
  static constexpr int width = Size >= B::widest ? B::widest : 1;
  static constexpr Index packets = Size / width;
  /// Each element that is left over gets a thread of its own.
  static constexpr Index busy_threads = packets + Size % width;
  static constexpr int threads = block_threads;
  static constexpr Index blocks = ceil_div(busy_threads, threads);

  template <int Width>
  __device__ __forceinline__ static void visit(const Memory& memory, Position first) {
    typename B::template Values<Width> values;
    B::visit(memory, first, values);
  }

  __device__ __forceinline__ static void block(const Memory& memory, int number) {
    const Position thread = Position{number} * threads + static_cast<int>(threadIdx.x);
    if (thread < Position{packets}) {
      visit<width>(memory, thread * width);
    } else if constexpr (Size % width != 0) {
      if (thread < Position{busy_threads}) visit<1>(memory, Position{packets * width} + (thread - Position{packets}));
    }
  }
};

}  // namespace weft::detail::cuda
