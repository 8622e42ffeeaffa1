// Random numbers in a graph. Element `i` of a draw depends on its key and on `i` alone.
#pragma once

#include <cstdint>

#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/ops/primitives/threefry.hpp"
#include "weft/ops/views.hpp"

namespace weft::detail::build {

/// 32 random bits for each element of `shape`. A `key` with more axes gives a draw for each of its elements.
constexpr Var random_bits(const Var& key, const Shape& shape) {
  return elementwise<RandomBitsOp>(cast(key, DType::u32), cast(floor_divide(key, std::uint64_t{1} << 32), DType::u32),
                                   iota(*key.graph, DType::u32, shape));
}

/// Uniform on [0, 1), in multiples of 2^-bits.
constexpr Var random_fraction(const Var& key, const Shape& shape, int bits, DType type) {
  return cast(cast(random_bits(key, shape) & ((1U << bits) - 1), DType::i32), type) * (1.0 / (1U << bits));
}

}  // namespace weft::detail::build
