// The natural logarithm on vectors of floats.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>

#include "weft/simd/convert.hpp"
#include "weft/simd/polynomial.hpp"

namespace weft::detail::simd::floats {

/// log(x * 2^-shift), for an x that is positive and normal.
template <int N>
WEFT_INLINE Lanes<float, N> log_in_range(Lanes<float, N> x, Lanes<std::int32_t, N> shift = 0) {
  constexpr auto root_half = __builtin_bit_cast(std::int32_t, std::numbers::sqrt2_v<float> / 2);
  // x is 2^exponent * (1 + f), with 1 + f between sqrt(1 / 2) and sqrt(2).
  const auto bits = reinterpret<std::int32_t>(x);
  const auto exponent = (bits - root_half) >> 23;
  const auto f = reinterpret<float>(bits - (exponent << 23)) - 1;
  const auto curve = polynomial(f, -0.49999988f, 0.33333325f, -0.2500161f, 0.20002013f, -0.1660843f, 0.14180596f,
                                -0.132475f, 0.12914729f, -0.0762317f);
  return multiply_add(convert<float>(exponent - shift), std::numbers::ln2_v<float>, multiply_add(f * f, curve, f));
}

template <int N>
WEFT_INLINE Lanes<float, N> log(Lanes<float, N> x) {
  using Limits = std::numeric_limits<float>;
  const auto subnormal = x < Limits::min();
  const auto logarithm =
      log_in_range(where(subnormal, x * 0x1p23f, x), where(subnormal, Lanes<std::int32_t, N>(23), 0));
  const auto special = where(x == 0, -Limits::infinity(), where(x < 0, Limits::quiet_NaN(), x));
  return where((x > 0) & (x < Limits::infinity()), logarithm, special);
}

}  // namespace weft::detail::simd::floats
