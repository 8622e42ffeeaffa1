// Powers of vectors of floats, as exp(y * log(x)). Doubles are needed because y magnifies the error of the logarithm.
#pragma once

#include <cstdint>
#include <limits>
#include <numbers>
#include <utility>

#include "weft/simd/convert.hpp"
#include "weft/simd/polynomial.hpp"

namespace weft::detail::simd::floats {

/// Good to 39 bits, for the magnitude of any float but NaN.
template <int N>
WEFT_INLINE Lanes<double, N> wide_log(Lanes<double, N> x) {
  constexpr auto one = __builtin_bit_cast(std::uint64_t, 1.0);
  constexpr auto root_half = __builtin_bit_cast(std::uint64_t, std::numbers::sqrt2 / 2);
  // x is 2^n * m, with m between sqrt(1 / 2) and sqrt(2).
  const auto bits = reinterpret<std::uint64_t>(x);
  const auto biased = (bits + (one - root_half)) >> 52;
  const auto m = reinterpret<double>(bits - (biased << 52) + one);
  const auto n = reinterpret<double>(biased | __builtin_bit_cast(std::uint64_t, 0x1p52)) - (0x1p52 + 1023);
  // log(m) is 2 * atanh(s).
  const auto s = (m - 1) / (m + 1);
  const auto series = polynomial(s * s, 2., 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13);
  constexpr double infinite = std::numeric_limits<double>::infinity();
  return where(x == 0, -infinite, where(x == infinite, x, multiply_add(n, std::numbers::ln2, s * series)));
}

/// Good to 31 bits, wherever the result rounds to a float other than 0 and infinity.
template <int N>
WEFT_INLINE Lanes<double, N> wide_exp(Lanes<double, N> x) {
  x = clamp(x, -200., 200.);
  constexpr double rounder = 0x1.8p52 + 1023;
  const auto rounded = multiply_add(x, std::numbers::log2e, rounder);
  const auto rest = multiply_add(rounded - rounder, -std::numbers::ln2, x);
  const auto series = polynomial(rest, 1., 1., 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320);
  return series * reinterpret<double>(reinterpret<std::uint64_t>(rounded) << 52);
}

/// exp(y * log(x)), by halves if the doubles would not fit in one register.
template <int N>
WEFT_INLINE Lanes<float, N> pow_of_magnitude(Lanes<float, N> x, Lanes<float, N> y) {
  if constexpr (N <= lanes_for(sizeof(double))) {
    return convert<float>(wide_exp(convert<double>(y) * wide_log(convert<double>(x))));
  } else {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      using Half = Lanes<float, N / 2>;
      using Raw = typename Half::Raw;
      const auto low = pow_of_magnitude(Half::of(Raw{x[I]...}), Half::of(Raw{y[I]...}));
      const auto high = pow_of_magnitude(Half::of(Raw{x[N / 2 + I]...}), Half::of(Raw{y[N / 2 + I]...}));
      return Lanes<float, N>::of(Vector<float, N>{low[I]..., high[I]...});
    }(std::make_integer_sequence<int, N / 2>{});
  }
}

/// With the special cases of C's `pow`. It is too long to be worth inlining.
template <int N>
WEFT_HOST_DEVICE Lanes<float, N> pow(Lanes<float, N> x, Lanes<float, N> y) {
  const auto is_whole = [](Lanes<float, N> size) { return (size >= 0x1p23f) | (size + 0x1p23f - 0x1p23f == size); };
  const auto whole = is_whole(abs(y));
  const auto odd = whole & !is_whole(abs(y) * 0.5f);
  const auto magnitude = where((abs(x) == 1) & (whole | (x == 1)), 1, pow_of_magnitude(abs(x), y));
  const auto negative = (x < 0) & (x >= std::numeric_limits<float>::lowest());
  const auto undefined = (negative & !whole) | (x != x);  // NOLINT(misc-redundant-expression)
  const auto power = where(odd, with_sign_of(x, magnitude), magnitude);
  return where(y == 0, 1, where(undefined, std::numeric_limits<float>::quiet_NaN(), power));
}

}  // namespace weft::detail::simd::floats
