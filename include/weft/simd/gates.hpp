// The factors in [0, 1] by which GELU and SiLU multiply their argument, in forms that stay accurate near 0.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "weft/simd/math.hpp"

namespace weft::detail::simd {

/// Beyond this magnitude every gate is exactly 0 or 1 and exp(-x^2 / 2) is 0, even in double. Clamping to it avoids
/// infinity * 0.
inline constexpr int gate_reach = 1024;

template <class T, int N>
WEFT_INLINE Lanes<T, N> within_reach(Lanes<T, N> x) {
  return clamp(x, T(-gate_reach), T(gate_reach));
}

/// exp(-x^2 / 2).
template <class T, int N>
WEFT_INLINE Lanes<T, N> bell(Lanes<T, N> x) {
  return exp_of_nonpositive(x * x * -0.5);
}

/// The normal distribution function, for an `x` within reach.
template <class T, int N>
WEFT_INLINE Lanes<T, N> normal_distribution(Lanes<T, N> x) {
  if constexpr (is_float_vector<T, N>) {
    // The tail beyond |x| is the bell curve times a rational function of degrees 4 and 5.
    const auto size = abs(x);
    const auto above = polynomial(size, 0.5f, 0.435001552f, 0.180777565f, 0.0397993959f, 0.0039908574f);
    const auto below = polynomial(size, 1.f, 1.66788793f, 1.1923337f, 0.462977529f, 0.0997698233f, 0.0100034494f);
    const auto tail = bell(x) * (above / below);
    // Near 0 the tail is as large as the result, and the Taylor series rounds less.
    const auto series = polynomial(x * x, 0.39894228f, -0.06649038f, 0.009973557f, -0.0011873282f, 0.00011543469f);
    return where(size < 0.5f, multiply_add(x, series, 0.5f), where(x < 0, tail, 1 - tail));
  } else {
    const auto z = x * (-1 / std::numbers::sqrt2);
    const auto twice = generate<T, N>([&](int lane) { return std::erfc(z[lane]); });
    // It vanishes where the bell curve does, or a slope that is made of both would have the wrong sign.
    return where(x * abs(x) * 0.5 < T{exp_underflow<T>}, 0, twice * 0.5);
  }
}

/// The gate of `gelu_tanh` is sigmoid(x * (linear + cubic * x^2)).
struct CubicGate {
  static constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = linear * 0.044715;
  /// Up to this size of argument, the odds and their reciprocal are normal numbers.
  template <class T>
  static constexpr T reach = T(std::is_same_v<T, float> ? 9.99 : 21.14);

  /// 1 / gate - 1, for an `x` of at most `reach`. Below `-reach` it is meaningless.
  template <class T, int N>
  WEFT_INLINE static Lanes<T, N> odds_against(Lanes<T, N> x) {
    if constexpr (is_float_vector<T, N>) {
      constexpr double to_base_two = -std::numbers::log2e;
      return floats::exp2_in_range(x * multiply_add(x * x, cubic * to_base_two, linear * to_base_two));
    } else {
      return exp(x * (x * x * -cubic - linear));
    }
  }
};

}  // namespace weft::detail::simd
