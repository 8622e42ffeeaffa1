// What turns random bits into draws of integers, truncated normals and gammas. The floats are doubles.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <tuple>

#include "weft/ops/primitives/math.hpp"
#include "weft/ops/primitives/threefry.hpp"
#include "weft/simd/gamma.hpp"

namespace weft::detail {

/// An integer below `span`: its product with the fraction whose 128 bits are `high` and `low`, rounded down.
struct BelowOp {
  static constexpr std::string_view name = "below";
  static constexpr Accepts accepts = Accepts::integers;

  template <class Word>
  WEFT_INLINE static Word value(Word high, Word low, Word span) {
    const Word carried = high * span + upper_half(low, span);
    return upper_half(high, span) + where(carried < high * span, Word(1), 0);
  }

  /// Of the product's 128 bits.
  template <class Word>
  WEFT_INLINE static Word upper_half(Word a, Word b) {
    const Word mask = 0xFFFFFFFFU;
    const Word first = (a >> 32) * (b & mask) + ((a & mask) * (b & mask) >> 32);
    const Word second = (a & mask) * (b >> 32) + (first & mask);
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
  }
};

inline constexpr double root_of_two_pi = std::numbers::sqrt2 / std::numbers::inv_sqrtpi;

WEFT_INLINE double normal_probability(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

/// The normal distribution function, with all its digits in the lower tail.
struct NormalProbabilityOp {
  static constexpr std::string_view name = "normal_probability";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](double v) { return normal_probability(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) {
    return TimesOp::times(g, exp(square(x) * -0.5) / root_of_two_pi);
  }
};

/// Its inverse, for a `p` inside (0, 1).
struct NormalQuantileOp {
  static constexpr std::string_view name = "normal_quantile";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto p) {
    return each_lane(p, [](double v) { return v < 0.5 ? of_tail(v) : -of_tail(1 - v); });
  }
  static constexpr auto derivative(auto g, auto y, auto /*p*/) { return g * (exp(square(y) * 0.5) * root_of_two_pi); }

  /// Formula 26.2.23 of Abramowitz and Stegun has three digits, and each of Halley's steps triples them.
  WEFT_HOST_DEVICE static double of_tail(double p) {
    const double t = std::sqrt(-2 * std::log(p));
    double x = (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t;
    for (int step = 0; step < 2; ++step) {
      const double newton = (normal_probability(x) - p) * root_of_two_pi * std::exp(x * x / 2);
      x -= newton / (1 + x * newton / 2);
    }
    return x;
  }
};

/// How the logarithm `y` of a gamma draw moves with its concentration `a`, if its probability stays the same.
struct LogGammaSlopeOp {
  static constexpr std::string_view name = "log_gamma_slope";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto y, auto a) {
    return each_lane(y, a, [](double u, double v) { return of(u, v); });
  }

  /// Differentiates the series of the incomplete gamma function, term by term. That takes some sqrt(a) terms, so a
  /// large `a` gets the slope of a normal distribution with the same mean, variance and skew.
  WEFT_HOST_DEVICE static double of(double y, double a) {
    const double x = std::exp(y);
    if (!(a < 1e6)) return (1 + (x - a) / (2 * a) - ((x - a) * (x - a) / a - 1) / (6 * a)) / x;
    double total = 0;
    double digamma = polygamma_of_positive<0>(a + 1);
    for (double term = 1, next = a + 1; term > 1e-17; next += 1) {
      total += term * (digamma - y);
      term *= x / next;
      digamma += 1 / next;
    }
    return total / a;
  }
};

/// The logarithm of a gamma draw, by the rejection method of Marsaglia and Tsang (2000). Each element has its own key.
struct LogGammaDrawOp {
  static constexpr std::string_view name = "log_gamma_draw";

  template <int N>
  WEFT_INLINE static auto value(simd::Lanes<std::uint64_t, N> key, simd::Lanes<double, N> a) {
    return simd::generate<double, N>([&](int lane) { return draw(key[lane], a[lane]); });
  }

  static constexpr auto derivative(auto g, auto y, auto /*key*/, auto a) {
    return std::tuple(None{}, g * elementwise<LogGammaSlopeOp>(y, a));
  }

  WEFT_HOST_DEVICE static double draw(std::uint64_t key, double a) {
    if (!(a > 0 && a < infinity)) return 0;  // A check has refused it, or this lane is unused.
    std::uint64_t counter = 0;
    const auto uniform = [&] {
      return (static_cast<double>(FoldInOp::value<1>(key, counter++)[0] >> 12) + 0.5) * 0x1p-52;
    };
    // A draw for a + 1, times a uniform one to the power 1 / a, is a draw for a.
    const double boost = a < 1 ? std::log(uniform()) / a : 0;
    const double d = (a < 1 ? a + 1 : a) - 1. / 3;
    for (;;) {
      const double radius = std::sqrt(-2 * std::log(uniform()));
      const double z = radius * std::cos(2 * std::numbers::pi * uniform());
      const double step = z / (3 * std::sqrt(d));
      if (step <= -1) continue;
      const double log_cube = 3 * std::log1p(step);
      if (std::log(uniform()) < z * z / 2 + d * (log_cube - std::expm1(log_cube)))
        return std::log(d) + log_cube + boost;
    }
  }
};

}  // namespace weft::detail
