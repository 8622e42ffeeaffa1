// The GPU kernel of an element-wise group, and the one that runs many small such groups in a single launch.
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

/// Independent launches of small map kernels, such as an optimizer's, packed into the 4 KiB of one kernel's arguments.
struct Bundle {
  static constexpr int capacity = 28;
  static constexpr int most_slots = 16;
  static constexpr Index largest_kernel = 1 << 18;

  struct Item {
    int kernel;
    int first_block;
    void* addresses[most_slots];
  };

  const int* permit;
  int count;
  int blocks;
  Item items[capacity];
};

/// A kernel of a plan, by its number there.
template <int Number, class K>
struct Bundled {
  __device__ __forceinline__ static void run_if_chosen(const Bundle::Item& item) {
    if (item.kernel != Number) return;
    typename K::Memory memory{};
    WEFT_UNROLL
    for (int slot = 0; slot < K::slots; ++slot) memory.addresses[slot] = item.addresses[slot];
    K::block(memory, static_cast<int>(blockIdx.x) - item.first_block);
  }
};

template <class... Choices>
__global__ void __launch_bounds__(block_threads) bundle_kernel(const __grid_constant__ Bundle bundle) {
  if (is_forbidden(bundle.permit)) return;
  int chosen = bundle.count - 1;
  while (bundle.items[chosen].first_block > static_cast<int>(blockIdx.x)) --chosen;
  (Choices::run_if_chosen(bundle.items[chosen]), ...);
}

}  // namespace weft::detail::cuda
