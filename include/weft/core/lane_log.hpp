// The natural logarithm on vectors of floats.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>

#include "weft/core/lane_convert.hpp"
#include "weft/core/lane_polynomial.hpp"

namespace weft::detail::simd::floats {

template <int N>
WEFT_INLINE Lanes<float, N> log(Lanes<float, N> x) {
  using Limits = std::numeric_limits<float>;
  constexpr auto root_half = __builtin_bit_cast(std::int32_t, std::numbers::sqrt2_v<float> / 2);
  // x is 2^n * (1 + f), with 1 + f between sqrt(1 / 2) and sqrt(2). A subnormal is scaled to a normal number first.
  const auto subnormal = x < Limits::min();
  const auto bits = reinterpret<std::int32_t>(where(subnormal, x * 0x1p23f, x));
  const auto exponent = (bits - root_half) >> 23;
  const auto n = convert<float>(where(subnormal, exponent - 23, exponent));
  const auto f = reinterpret<float>(bits - (exponent << 23)) - 1;
  const auto curve = polynomial(f, -0.49999988f, 0.33333325f, -0.2500161f, 0.20002013f, -0.1660843f, 0.14180596f,
                                -0.132475f, 0.12914729f, -0.0762317f);
  const auto logarithm = multiply_add(n, std::numbers::ln2_v<float>, multiply_add(f * f, curve, f));
  const auto special = where(x == 0, -Limits::infinity(), where(x < 0, Limits::quiet_NaN(), x));
  return where((x > 0) & (x < Limits::infinity()), logarithm, special);
}

}  // namespace weft::detail::simd::floats
