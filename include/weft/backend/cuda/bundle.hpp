// The GPU kernel that runs many small element-wise groups in a single launch.
#pragma once

#include "weft/backend/cuda/body.hpp"

namespace weft::detail::cuda {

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
