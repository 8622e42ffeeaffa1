// The exponential function on vectors of floats.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>

#include "weft/core/lane_polynomial.hpp"

namespace weft::detail::simd::floats {

/// A number as n * log(2) + rest, where n is whole and |rest| <= log(2) / 2.
template <int N>
struct Octaves {
  Lanes<std::int32_t, N> exponent;  ///< n, where a float has its exponent.
  Lanes<float, N> rest;

  WEFT_INLINE explicit Octaves(Lanes<float, N> x) {
    // A sum of this size has no bits for a fraction, so it rounds, and n is in its lowest bits.
    constexpr float rounder = 0x1.8p23f;
    const auto rounded = multiply_add(x, std::numbers::log2e_v<float>, rounder);
    const auto n = rounded - rounder;
    exponent = reinterpret<std::int32_t>(rounded) << 23;
    // The first part of log(2) is short, so that its product with n is exact even when it is not fused.
    constexpr float head = 0x1.62e4p-1f;
    constexpr auto tail = static_cast<float>(std::numbers::ln2 - head);
    rest = multiply_add(n, -tail, multiply_add(n, -head, x));
  }

  /// y * 2^n, which must be a normal number.
  WEFT_INLINE Lanes<float, N> scale(Lanes<float, N> y) const {
    return reinterpret<float>(reinterpret<std::int32_t>(y) + exponent);
  }
};

/// Meaningless where the result is below the normal range, but no slower there.
template <int N>
WEFT_INLINE Lanes<float, N> exp(Lanes<float, N> x) {
  const Octaves<N> octaves(x);
  const auto near_one =
      polynomial(octaves.rest, 1.f, 1.f, 0.49999994f, 0.16666521f, 0.041668262f, 0.008368673f, 0.0013820995f);
  // The sum is infinite on overflow, and keeps a NaN.
  return where(x <= 88.72283f, octaves.scale(near_one), x + std::numeric_limits<float>::infinity());
}

}  // namespace weft::detail::simd::floats
