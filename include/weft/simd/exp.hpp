// The exponential functions on vectors of floats.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>

#include "weft/simd/polynomial.hpp"

namespace weft::detail::simd::floats {

/// A number as n * log(2) + rest, where n is whole and |rest| <= log(2) / 2.
template <int N>
struct RangeReduction {
  Lanes<std::int32_t, N> exponent;  ///< n, shifted into a float's exponent field.
  Lanes<float, N> rest;

  WEFT_INLINE explicit RangeReduction(Lanes<float, N> x) {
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

/// For an x whose result is a normal number. Elsewhere it is meaningless, but no slower.
template <int N>
WEFT_INLINE Lanes<float, N> exp_in_range(Lanes<float, N> x) {
  const RangeReduction<N> reduced(x);
  return reduced.scale(
      polynomial(reduced.rest, 1.f, 1.f, 0.49999994f, 0.16666521f, 0.041668262f, 0.008368673f, 0.0013820995f));
}

/// 2^x to within 2 ULPs, for |x| <= 126.
template <int N>
WEFT_INLINE Lanes<float, N> exp2_in_range(Lanes<float, N> x) {
  constexpr float rounder = 0x1.8p23f + 127;  // Leaves the biased exponent of the result in the lowest bits of the sum.
  const auto rounded = x + rounder;
  const auto rest = x - (rounded - rounder);
  return polynomial(rest, 1.f, 0.693147004f, 0.240222424f, 0.0555073395f, 0.00967151299f, 0.00132647203f) *
         reinterpret<float>(reinterpret<std::int32_t>(rounded) << 23);
}

/// Leaves underflow to the caller.
template <int N>
WEFT_INLINE Lanes<float, N> exp(Lanes<float, N> x) {
  // The sum is infinite on overflow, and keeps a NaN.
  return where(x <= 88.72283f, exp_in_range(x), x + std::numeric_limits<float>::infinity());
}

template <int N>
WEFT_INLINE Lanes<float, N> expm1(Lanes<float, N> x) {
  const RangeReduction<N> reduced(clamp(x, -20.f, 89.f));
  const auto rest = reduced.rest;
  const auto curve = polynomial(rest, 0.5f, 0.16666666f, 0.041666493f, 0.008333545f, 0.0013932327f, 0.00019762486f);
  // 2^n * (expm1(rest) + 1) - 1, but halved, because 2^n can overflow where the result does not.
  const auto half_power = reduced.scale(0.5f);
  const auto halved = multiply_add(half_power, multiply_add(rest * rest, curve, rest), half_power - 0.5f);
  return where(abs(x) < 0x1p-25f, x, halved + halved);
}

}  // namespace weft::detail::simd::floats
