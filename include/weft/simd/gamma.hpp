// The logarithm of the gamma function and its derivatives, for one double at a time.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "weft/core/attributes.hpp"

namespace weft::detail {

/// `std::lgamma` writes a global, on which threads would race.
WEFT_INLINE double log_gamma(double x) {
#ifdef __CUDA_ARCH__
  return ::lgamma(x);
#else
  int sign = 0;
  return ::lgamma_r(x, &sign);
#endif
}

/// Derivative number `Order + 1` of `log_gamma`, for a positive `x`. The recurrence takes `x` to where the asymptotic
/// series in the Bernoulli numbers has every digit.
template <int Order>
WEFT_HOST_DEVICE double polygamma_of_positive(double x) {
  const auto power = [](double base, int exponent) {
    double product = 1;
    for (int i = 0; i < exponent; ++i) product *= base;
    return product;
  };
  double factorial = 1;
  for (int i = 2; i <= Order; ++i) factorial *= i;
  double steps = 0;
  for (; x < 16; x += 1) steps += power(1 / x, Order + 1);

  constexpr double bernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6};
  double series = 0;
  double term = (Order + 1) / (2 * x * x);  // (2k + Order - 1)! / ((2k)! Order! x^2k)
  for (int k = 1; const double number : bernoulli) {
    series += number * term;
    term *= (2 * k + Order) * (2 * k + Order + 1) / ((2 * k + 1) * (2 * k + 2) * x * x);
    ++k;
  }
  const double leading = Order == 0 ? -std::log(x) : 1.0 / (Order > 0 ? Order : 1);
  return (Order % 2 == 0 ? -factorial : factorial) * (steps + (leading + 1 / (2 * x) + series) * power(1 / x, Order));
}

/// The same for any `x`, by reflection. At a pole it is infinite if both sides agree, and otherwise NaN.
template <int Order>
WEFT_HOST_DEVICE double polygamma(double x) {
  static_assert(Order < 4, "weft: lgamma has four derivatives");
  if (!(x <= 0)) return polygamma_of_positive<Order>(x);
  if (x == std::floor(x))
    return Order % 2 == 1 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  constexpr double pi = std::numbers::pi;
  const double c = pi / std::tan(pi * (x - std::rint(x)));
  const double slope = -(pi * pi + c * c);
  const double of_cotangent[] = {c, slope, -2 * c * slope, -2 * slope * (slope - 2 * c * c)};
  return (Order % 2 == 0 ? 1 : -1) * polygamma_of_positive<Order>(1 - x) - of_cotangent[Order];
}

}  // namespace weft::detail
