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

/// A map over a shard, which is its first `length` elements.
template <class Map>
__global__ void __launch_bounds__(block_threads)
    shard_kernel(const typename Map::Memory memory, const typename Map::Position length) {
  using Position = typename Map::Position;
  if (is_forbidden(memory.permit)) return;
  const Position thread = Position{static_cast<int>(blockIdx.x)} * block_threads + static_cast<int>(threadIdx.x);
  const Position packets = length / Map::width;
  if (thread < packets) {
    Map::template visit<Map::width>(memory, thread * Map::width);
  } else if (thread - packets < length % Map::width) {
    Map::template visit<1>(memory, packets * Map::width + (thread - packets));
  }
}

template <class Map>
void launch_on_shard(const Call& call) {
  const Index threads = call.length / Map::width + call.length % Map::width;
  launch(shard_kernel<Map>, ceil_div(threads, block_threads), block_threads, call.stream, Map::Memory::of(call),
         static_cast<typename Map::Position>(call.length));
}

}  // namespace weft::detail::cuda
