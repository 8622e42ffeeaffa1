// An order of axes, packed into one word.
#pragma once

#include <cstdint>

#include "weft/core/shape.hpp"

namespace weft::detail {

struct Permutation {
  std::int64_t packed = 0;

  constexpr bool operator==(const Permutation&) const = default;

  constexpr int operator[](int axis) const { return static_cast<int>(packed >> (4 * axis) & 15); }
  constexpr void set(int axis, int source) { packed |= std::int64_t{source} << (4 * axis); }

  constexpr Shape operator()(const Shape& shape) const {
    Shape permuted{shape.rank};
    for (int axis = 0; axis < shape.rank; ++axis) permuted.dims[axis] = shape.dims[(*this)[axis]];
    return permuted;
  }

  constexpr Permutation inverse(int rank) const {
    Permutation inverted;
    for (int axis = 0; axis < rank; ++axis) inverted.set((*this)[axis], axis);
    return inverted;
  }

  /// Takes the axis at `from` to `to`, and keeps the others in their order.
  static constexpr Permutation moving(int rank, int from, int to) {
    Permutation moved;
    for (int axis = 0, other = 0; axis < rank; ++axis) {
      if (other == from) ++other;
      moved.set(axis, axis == to ? from : other++);
    }
    return moved;
  }

  static constexpr Permutation swapping(int rank, int first, int second) {
    Permutation swapped;
    for (int axis = 0; axis < rank; ++axis) swapped.set(axis, axis == first ? second : axis == second ? first : axis);
    return swapped;
  }
};

}  // namespace weft::detail
