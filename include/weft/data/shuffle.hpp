// The order of a shuffled pass, which depends on its key alone.
#pragma once

#include <cstdint>
#include <utility>

#include "weft/tensor/random.hpp"

namespace weft::detail {

/// Writes a permutation of [0, examples) to `order`. This is Fisher-Yates on Weft's own generator, since `std::shuffle`
/// differs between standard libraries.
inline void fill_shuffled(Index* order, Index examples, std::uint64_t key) {
  for (Index i = 0; i < examples; ++i) order[i] = i;
  for (Index i = examples - 1; i > 0; --i) {
    const std::uint64_t draw = fold_in_bits(key, i);
    std::swap(order[i], order[draw % static_cast<std::uint64_t>(i + 1)]);
  }
}

}  // namespace weft::detail
