// The S-shaped functions on vectors of floats.
#pragma once

#include "weft/simd/exp.hpp"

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

/// An odd polynomial below 1, and from there 1 - exp(polynomial).
template <int N>
WEFT_INLINE Lanes<float, N> erf(Lanes<float, N> x) {
  x = clamp(x, -4.f, 4.f);
  const auto excess = polynomial(x * x, 0.12837917f, -0.37612626f, 0.11283579f, -0.026853347f, 0.005187162f,
                                 -0.0007997853f, 7.806903e-5f);
  const auto beyond = abs(x) - 1;
  const auto log_erfc =
      polynomial(beyond, -1.8496056f, -2.63896f, -0.8432181f, -0.04104715f, 0.009046319f, -0.0011569681f);
  return where(beyond >= 0, with_sign_of(x, 1 - exp_in_range(log_erfc)), multiply_add(x, excess, x));
}

}  // namespace weft::detail::simd::floats
