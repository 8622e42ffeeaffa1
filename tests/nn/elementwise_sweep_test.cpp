// Every element-wise function and its first two derivatives, in every float type and over its whole range, against
// closed forms in long double.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <numbers>
#include <vector>

#include "support/sweep.hpp"

namespace {

using namespace weft;
using namespace test;
using sweep::Format;

/// A value, a slope and a curvature. A derivative that is NaN does not exist, and is not checked.
using Orders = std::array<Exact, 3>;

struct Reference {
  const char* name;
  Orders (*at)(Exact x, Exact c);
};

constexpr Exact undefined = not_a_number;
constexpr Exact inverse_root_pi = std::numbers::inv_sqrtpi_v<Exact>;
constexpr Exact root_two = std::numbers::sqrt2_v<Exact>;

Exact logistic(Exact x) { return 1 / (1 + std::exp(-x)); }
Exact logistic_slope(Exact x) { return logistic(x) * logistic(-x); }
/// Stands in for an infinity, where a formula would multiply that by 0.
Exact finite(Exact x) { return std::clamp(x, -1e400L, 1e400L); }
Exact if_finite(Exact x, Exact value) { return std::isfinite(x) ? value : undefined; }
/// For a function whose domain ends at 0.
Orders off_zero(Exact x, Orders orders) { return x == 0 ? Orders{orders[0], undefined, undefined} : orders; }

/// x * sigmoid(w), given w and its derivatives.
Orders gated(Exact x, Exact w, Exact rise, Exact bend) {
  return {x * logistic(w), logistic(w) + x * rise * logistic_slope(w),
          logistic_slope(w) * (2 * rise + x * bend - x * rise * rise * std::tanh(w / 2))};
}

Orders gelu_orders(Exact x) {
  const Exact below = std::erfc(-x / root_two) / 2, density = std::exp(-x * x / 2) * inverse_root_pi / root_two;
  return {x * below, below + x * density, density * (2 - x * x)};
}

Orders gelu_tanh_orders(Exact x) {
  constexpr Exact a = 2 * root_two * inverse_root_pi, b = a * 0.044715L;
  return gated(x, a * x + b * x * x * x, a + 3 * b * x * x, 6 * b * x);
}

/// The derivatives of a power are checked where it fits in a float.
bool is_moderate(Exact y) { return std::abs(y) > 0x1p-120L && std::abs(y) < 0x1p120L; }

Orders power_orders(Exact x, Exact c) {
  const Exact y = std::pow(x, c);
  if (!is_moderate(y) || !std::isnormal(x) || !(std::abs(c) < 0x1p20L)) return {y, undefined, undefined};
  const Exact slope = c * y / x;
  const Exact curvature = (c - 1) * slope / x;
  return {y, slope, is_moderate(slope) && (c == 1 || is_moderate(curvature)) ? curvature : undefined};
}

Orders exponential_orders(Exact x, Exact c) {
  const Exact y = std::pow(c, x);
  if (!(c > 0 && c < inf && (is_moderate(y) || std::isinf(x)))) return {y, undefined, undefined};
  return {y, y * std::log(c), y * std::log(c) * std::log(c)};
}

// clang-format off
constexpr Reference references[] = {
    {"sqrt", [](Exact x, Exact) { return off_zero(x, {std::sqrt(x), 0.5L / std::sqrt(x), -0.25L / x / std::sqrt(x)}); }},
    {"rsqrt", [](Exact x, Exact) { const Exact y = 1 / std::sqrt(x); return off_zero(x, {y, -y / x / 2, 0.75L * y / x / x}); }},
    {"exp", [](Exact x, Exact) { return Orders{std::exp(x), std::exp(x), std::exp(x)}; }},
    {"expm1", [](Exact x, Exact) { return Orders{std::expm1(x), std::exp(x), std::exp(x)}; }},
    {"log", [](Exact x, Exact) { return off_zero(x, {std::log(x), 1 / x, -1 / x / x}); }},
    {"log1p", [](Exact x, Exact) { return off_zero(1 + x, {std::log1p(x), 1 / (1 + x), -1 / (1 + x) / (1 + x)}); }},
    {"sin", [](Exact x, Exact) { return Orders{std::sin(x), std::cos(x), -std::sin(x)}; }},
    {"cos", [](Exact x, Exact) { return Orders{std::cos(x), -std::sin(x), -std::cos(x)}; }},
    {"tan", [](Exact x, Exact) { const Exact t = std::tan(x); return Orders{t, 1 + t * t, 2 * t * (1 + t * t)}; }},
    {"tanh", [](Exact x, Exact) { const Exact s = 4 * logistic_slope(2 * x); return Orders{std::tanh(x), s, -2 * s * std::tanh(x)}; }},
    {"sigmoid", [](Exact x, Exact) { return Orders{logistic(x), logistic_slope(x), -logistic_slope(x) * std::tanh(x / 2)}; }},
    {"erf", [](Exact x, Exact) { const Exact s = 2 * inverse_root_pi * std::exp(-x * x); return Orders{std::erf(x), s, -2 * finite(x) * s}; }},
    {"softplus", [](Exact x, Exact) { return Orders{std::max(x, 0.0L) + std::log1p(std::exp(-std::abs(x))), logistic(x), logistic_slope(x)}; }},
    {"gelu", [](Exact x, Exact) { return gelu_orders(finite(x)); }},
    {"gelu_tanh", [](Exact x, Exact) { return gelu_tanh_orders(finite(x)); }},
    {"silu", [](Exact x, Exact) { return gated(finite(x), finite(x), 1, 0); }},
    {"elu", [](Exact x, Exact) { return x > 0 ? Orders{x, 1, 0} : Orders{2 * std::expm1(x), 2 * std::exp(x), 2 * std::exp(x)}; }},
    {"leaky_relu", [](Exact x, Exact) { return x > 0 ? Orders{x, 1, 0} : Orders{x * 1e-5L, 1e-5L, 0}; }},
    {"relu", [](Exact x, Exact) { return x <= 0 ? Orders{0, 0, 0} : Orders{x, 1, 0}; }},
    {"abs", [](Exact x, Exact) { return off_zero(x, {std::abs(x), std::copysign(1.0L, x), 0}); }},
    {"clip", [](Exact x, Exact) { return off_zero(std::abs(x) - 1, {std::clamp(x, -1.0L, 1.0L), std::abs(x) < 1 ? 1.0L : 0, 0}); }},
    {"square", [](Exact x, Exact) { return Orders{x * x, 2 * x, if_finite(x, 2)}; }},
    {"x / 100000", [](Exact x, Exact) { return Orders{x / 100000, 1e-5L, 0}; }},
    {"x * c", [](Exact x, Exact c) { return Orders{x * c, c, 0}; }},
    {"c / x", [](Exact x, Exact c) { return off_zero(x, {c / x, if_finite(c, -c / x / x), if_finite(c, 2 * c / x / x / x)}); }},
    {"pow(x, c)", power_orders},
    {"pow(c, x)", exponential_orders},
};

struct Table {
  template <class Block>
  static constexpr auto functions() {
    using X = const Block&;
    constexpr auto of = [](auto f) { return sweep::traced<Block>(f); };
    return std::array{
        of([](X x, X) { return sqrt(x); }), of([](X x, X) { return rsqrt(x); }), of([](X x, X) { return exp(x); }),
        of([](X x, X) { return expm1(x); }), of([](X x, X) { return log(x); }), of([](X x, X) { return log1p(x); }),
        of([](X x, X) { return sin(x); }), of([](X x, X) { return cos(x); }), of([](X x, X) { return tan(x); }),
        of([](X x, X) { return tanh(x); }), of([](X x, X) { return sigmoid(x); }), of([](X x, X) { return erf(x); }),
        of([](X x, X) { return softplus(x); }), of([](X x, X) { return gelu(x); }),
        of([](X x, X) { return gelu_tanh(x); }), of([](X x, X) { return silu(x); }),
        of([](X x, X) { return elu(x, 2); }), of([](X x, X) { return leaky_relu(x, 1e-5); }),
        of([](X x, X) { return relu(x); }), of([](X x, X) { return abs(x); }),
        of([](X x, X) { return clip(x, -1, 1); }), of([](X x, X) { return square(x); }),
        of([](X x, X) { return x / 100000; }), of([](X x, X c) { return x * c; }), of([](X x, X c) { return c / x; }),
        of([](X x, X c) { return pow(x, c); }), of([](X x, X c) { return pow(c, x); })};
  }
};
// clang-format on

constexpr Index length = 4096;
constexpr Index special_count = 22;

/// Every pair of special values comes first. Of the rest, a third are of any size, and the others where functions bend
/// and where their tails leave the range.
Exact argument(const Format& format, int operand, Index i) {
  const Exact specials[special_count / 2] = {
      0, format.least, format.least / format.epsilon, 0.5, 1, 2, 3, 25, format.largest, inf, not_a_number};
  if (i < special_count * special_count) {
    const Index which = operand == 0 ? i % special_count : i / special_count;
    return which % 2 == 0 ? specials[which / 2] : -specials[which / 2];
  }
  const std::uint64_t bits = scramble(operand, i);
  const Exact reach = i % 3 == 1 ? 12 : -1.25L * std::log(format.working_normal);
  return i % 3 == 0 ? format.anywhere(bits) : reach * (2 * Format::fraction(bits) - 1);
}

/// A result may be off by 8 epsilons of the arithmetic, and by what 2 in its argument would cause. The exponentials in
/// it flush to 0 below the normal range, before factors that a curvature takes up to 2^14.
void check(const Format& format, const Elements& x, const Elements& c, const std::vector<Elements>& results) {
  ASSERT_EQ(results.size(), 3 * std::size(references));
  sweep::Misses misses;
  for (std::size_t f = 0; f < std::size(references); ++f) {
    const auto at = references[f].at;
    for (Index i = 0; i < length; ++i) {
      const Orders expected = at(x[i], c[i]);
      const Orders beside = at(x[i] * (1 - 2 * format.working_epsilon), c[i]);
      for (std::size_t order = 0; order < 3; ++order) {
        if (order > 0 && (std::isnan(expected[0]) || std::isnan(expected[order]))) continue;
        const Exact size = std::abs(expected[order]), drift = std::abs(beside[order] - expected[order]);
        const Exact flushed = size < format.working_normal * (order == 0 ? 0x1p5 : 0x1p14) ? size : 0;
        const Exact slack = 8 * format.working_epsilon * size + (std::isfinite(drift) ? drift : 0) + flushed;
        const Exact actual = results[3 * f + order][i];
        if (format.matches(actual, expected[order], slack) || !misses.is_first(3 * f + order)) continue;
        ADD_FAILURE() << std::setprecision(10) << "derivative " << order << " of " << references[f].name << " in "
                      << format.name << " at x = " << x[i] << ", c = " << c[i] << " is " << actual << ", but should be "
                      << expected[order];
      }
    }
  }
}

template <class T>
void sweep_in() {
  const Format format = Format::of<T>();
  const auto x = tabulate<T, length>([&](Index i) { return argument(format, 0, i); });
  const auto c = tabulate<T, length>([&](Index i) { return argument(format, 1, i); });
  const auto results = sweep::program<Table, Tensor<T, length>>(x, c, tabulate<T, length>([](Index) { return 1; }));
  check(format, x, c, {results.begin(), results.end()});
}

TEST(ElementwiseSweep, Half) { sweep_in<half>(); }
TEST(ElementwiseSweep, Bfloat16) { sweep_in<bfloat16>(); }
TEST(ElementwiseSweep, Float) { sweep_in<float>(); }
TEST(ElementwiseSweep, Double) { sweep_in<double>(); }

}  // namespace
