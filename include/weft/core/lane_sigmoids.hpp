// The S-shaped functions on vectors of floats.
#pragma once

#include "weft/core/lane_polynomial.hpp"

namespace weft::detail::simd::floats {

/// A rational function of degrees 9 and 8.
template <int N>
WEFT_INLINE Lanes<float, N> tanh(Lanes<float, N> x) {
  // Here the quotient is exactly 1, with fused multiply-adds or without, and nowhere below is it more.
  constexpr float saturated = 8.0746994f;
  x = clamp(x, -saturated, saturated);
  const auto square = x * x;
  const auto above = polynomial(square, 0.13409784f, 0.0035301168f, 2.1195947e-5f, 1.4212815e-8f);
  const auto below = polynomial(square, 1.f, 0.46743104f, 0.026007337f, 0.00033428546f, 8.1176654e-7f);
  return multiply_add(square * x, above, x) / below;
}

}  // namespace weft::detail::simd::floats
