// The order of a shuffled pass, which depends on its key alone.
#pragma once

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "weft/tensor/random.hpp"

namespace weft::detail {

/// `random::fold_in` on a key's bits.
inline std::uint64_t fold_in_bits(std::uint64_t key, Index number) { return FoldInOp::value<1>(key, number)[0]; }

/// Fisher-Yates on Weft's own generator, since `std::shuffle` differs between standard libraries.
inline std::vector<Index> shuffled_order(Index examples, std::uint64_t key) {
  std::vector<Index> order(examples);
  std::iota(order.begin(), order.end(), Index{0});
  for (Index i = examples - 1; i > 0; --i) {
    const std::uint64_t draw = fold_in_bits(key, i);
    std::swap(order[i], order[draw % static_cast<std::uint64_t>(i + 1)]);
  }
  return order;
}

}  // namespace weft::detail
