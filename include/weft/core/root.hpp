// Square roots of the constants in layers and optimizers, since `std::sqrt` is not constexpr.
#pragma once

#include "weft/core/shape.hpp"

namespace weft::detail {

/// By Newton's method, which falls towards the root from any guess above it.
constexpr double square_root(double x) {
  if (x <= 0) return 0;
  double root = x > 1 ? x : 1;
  while ((root + x / root) / 2 < root) root = (root + x / root) / 2;
  return root;
}

constexpr double inverse_root(Index n) { return 1 / square_root(static_cast<double>(n)); }

}  // namespace weft::detail
