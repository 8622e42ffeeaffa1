// Every math function with its reference and its stated error, and the sweep that measures it. See docs/accuracy.md.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string_view>
#include <type_traits>
#include <vector>
#include <weft/nn/activations.hpp>

namespace test::accuracy {

using weft::Index;

/// The type in which references are computed.
template <class T>
using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;

/// The arguments that go to a kernel at once. Its length leaves a tail at every vector width.
template <class T>
using Block = weft::Tensor<T, 1023>;

/// What the manual promises of a function.
struct Promise {
  double float_ulps = 0;
  double double_ulps = 0;
  /// A result below this many times the smallest normal number may be 0.
  double flushes_below = 0;
  /// Whether the error counts in ULPs of the argument, since a much smaller result magnifies its rounding.
  bool in_ulps_of_argument = false;
};

/// Only `pow` reads its second argument.
template <class T>
struct Function {
  std::string_view name;
  Promise promise;
  Block<T> (*compute)(const Block<T>&, const Block<T>&);
  Wider<T> (*reference)(Wider<T>, Wider<T>);

  double bound() const { return std::is_same_v<T, float> ? promise.float_ulps : promise.double_ulps; }
};

/// From lambdas that capture nothing.
template <class T, class Compute, class Reference>
Function<T> unary(std::string_view name, Promise promise, Compute /*compute*/, Reference /*reference*/) {
  return {name, promise, [](const Block<T>& x, const Block<T>& /*y*/) -> Block<T> { return Compute{}(x); },
          [](Wider<T> x, Wider<T> /*y*/) -> Wider<T> { return Reference{}(x); }};
}

template <class T>
std::vector<Function<T>> functions() {
  using X = const Block<T>&;
  using W = Wider<T>;
  static constexpr W root_two = std::numbers::sqrt2_v<W>;
  static constexpr auto logistic = [](W x) { return 1 / (1 + std::exp(-x)); };
  static constexpr auto gated = [](W x, W gate) { return std::max(x, std::numeric_limits<W>::lowest()) * gate; };
  // clang-format off
  return {
      unary<T>("sqrt", {0.5, 0.5}, [](X x) { return sqrt(x); }, [](W x) { return std::sqrt(x); }),
      unary<T>("rsqrt", {1.5, 1.5}, [](X x) { return rsqrt(x); }, [](W x) { return 1 / std::sqrt(x); }),
      unary<T>("exp", {1.5, 2, 1}, [](X x) { return exp(x); }, [](W x) { return std::exp(x); }),
      unary<T>("expm1", {2, 1}, [](X x) { return expm1(x); }, [](W x) { return std::expm1(x); }),
      unary<T>("log", {1.5, 2}, [](X x) { return log(x); }, [](W x) { return std::log(x); }),
      unary<T>("log1p", {3, 3}, [](X x) { return log1p(x); }, [](W x) { return std::log1p(x); }),
      {"pow", {0.51, 1}, [](X x, X y) -> Block<T> { return pow(x, y); }, [](W x, W y) { return std::pow(x, y); }},
      unary<T>("sin", {3, 1}, [](X x) { return sin(x); }, [](W x) { return std::sin(x); }),
      unary<T>("cos", {3, 1}, [](X x) { return cos(x); }, [](W x) { return std::cos(x); }),
      unary<T>("tan", {5.5, 3}, [](X x) { return tan(x); }, [](W x) { return std::tan(x); }),
      unary<T>("tanh", {6, 2.5}, [](X x) { return tanh(x); }, [](W x) { return std::tanh(x); }),
      unary<T>("erf", {1.5, 1.5}, [](X x) { return erf(x); }, [](W x) { return std::erf(x); }),
      unary<T>("floor", {}, [](X x) { return floor(x); }, [](W x) { return std::floor(x); }),
      unary<T>("ceil", {}, [](X x) { return ceil(x); }, [](W x) { return std::ceil(x); }),
      unary<T>("round", {}, [](X x) { return round(x); }, [](W x) { return std::rint(x); }),
      unary<T>("sigmoid", {3, 3, 1}, [](X x) { return sigmoid(x); }, logistic),
      unary<T>("softplus", {3.5, 3.5, 1}, [](X x) { return softplus(x); },
               [](W x) { return std::max(x, W(0)) + std::log1p(std::exp(-std::abs(x))); }),
      unary<T>("silu", {4, 4}, [](X x) { return silu(x); }, [](W x) { return gated(x, logistic(x)); }),
      unary<T>("elu", {1.5, 1}, [](X x) { return elu(x); }, [](W x) { return x > 0 ? x : std::expm1(x); }),
      unary<T>("gelu", {2, 2, 0, true}, [](X x) { return gelu(x); },
               [](W x) { return gated(x, std::erfc(-x / root_two) / 2); }),
      unary<T>("gelu_tanh", {3.5, 2.5, 0, true}, [](X x) { return gelu_tanh(x); }, [](W x) {
        return gated(x, logistic(2 * root_two * std::numbers::inv_sqrtpi_v<W> * (x + W(0.044715L) * x * x * x)));
      }),
  };
  // clang-format on
}

/// The error of `result` in units in the last place. A wrong NaN, infinity or sign of zero is an infinite error.
template <class T>
double ulps(T result, Wider<T> exact, T argument, const Promise& promise) {
  using Limits = std::numeric_limits<T>;
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (std::isnan(result) || std::isnan(exact)) return std::isnan(result) == std::isnan(exact) ? 0 : wrong;
  if (std::isinf(result) || std::isinf(exact)) return result == static_cast<T>(exact) ? 0 : wrong;
  if (result == 0 && std::signbit(result) != std::signbit(exact)) return wrong;
  if (result == 0 && std::abs(exact) < promise.flushes_below * Limits::min()) return 0;
  const Wider<T> size = std::abs(promise.in_ulps_of_argument ? argument : exact);
  const int exponent = std::ilogb(std::max<Wider<T>>(size, Limits::min()));
  return static_cast<double>(std::ldexp(std::abs(result - exact), Limits::digits - 1 - exponent));
}

template <class T>
struct Arguments {
  T x = 0;
  T y = 0;
};

template <class T>
struct Worst {
  double ulps = 0;
  Arguments<T> at;
};

/// The largest error on `arguments(i)`, for each `i` below `count`.
template <class T>
Worst<T> measure(const Function<T>& function, std::uint64_t count, const auto& arguments) {
  Worst<T> worst;
  Block<T> x_block;
  Block<T> y_block;
  T* const x = x_block.data();
  T* const y = y_block.data();
  const Index length = x_block.size();
  for (std::uint64_t first = 0; first < count; first += length) {
    for (Index i = 0; i < length; ++i) {
      const Arguments<T> next = arguments(std::min<std::uint64_t>(first + i, count - 1));
      x[i] = next.x;
      y[i] = next.y;
    }
    const Block<T> block = function.compute(x_block, y_block);
    const T* const results = block.data();
    for (Index i = 0; i < length; ++i) {
      const Wider<T> exact = function.reference(x[i], y[i]);
      // Most results are correctly rounded, and are quicker to recognize than to measure.
      if (worst.ulps >= 0.5 && results[i] != 0 && results[i] == static_cast<T>(exact)) continue;
      const double error = ulps(results[i], exact, x[i], function.promise);
      if (error > worst.ulps) worst = {error, {x[i], y[i]}};
    }
  }
  return worst;
}

/// Steps of the golden ratio, which spread evenly however many are taken.
constexpr std::uint64_t scatter(std::uint64_t i) { return i * 0x9E3779B97F4A7C15; }

/// Floats go through their bit patterns in odd steps, so that a `count` of 2^32 takes them all. Every other double is
/// of any size, and the rest are between 2^-22 and 2^10, where the functions bend.
template <class T>
T sample(std::uint64_t i, std::uint64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(i * ((std::uint64_t{1} << 32) / count | 1)));
  } else {
    constexpr std::uint64_t coarse_exponent = std::uint64_t{0x7E0} << 52;
    const std::uint64_t bits = scatter(i);
    return std::bit_cast<double>(i % 2 == 0 ? bits : (bits & ~coarse_exponent) + (std::uint64_t{1023 - 22} << 52));
  }
}

/// An exponent that puts the power of `x` anywhere from underflow to overflow. It is whole if `x` is negative.
template <class T>
T exponent_for(T x, std::uint64_t i) {
  const double fraction = static_cast<double>(static_cast<std::int64_t>(scatter(i * i))) * 0x1p-63;
  const auto y = static_cast<T>(fraction * 1.25 * std::numeric_limits<T>::max_exponent / std::log2(std::abs(x)));
  return x < 0 ? std::rint(y) : y;
}

template <class T>
Worst<T> sweep(const Function<T>& function, std::uint64_t count) {
  const bool binary = function.name == "pow";
  return measure(function, count, [&](std::uint64_t i) {
    const T x = sample<T>(i, count);
    return Arguments<T>{x, binary ? exponent_for(x, i) : 0};
  });
}

/// On every pair of the values where a function or its method changes, their neighbours, and their negatives.
template <class T>
Worst<T> at_edges(const Function<T>& function) {
  using Limits = std::numeric_limits<T>;
  constexpr T pi = std::numbers::pi_v<T>;
  constexpr T epsilon = Limits::epsilon();
  std::vector<T> edges;
  for (const T edge : {T(0), Limits::min(), epsilon / 4, T(0.5), T(1), T(2), T(2.5), T(3), T(4), T(20), pi / 2, pi,
                       std::log(Limits::min()), std::log(Limits::max()), T(0.5) / epsilon, 1 / epsilon, 2 / epsilon,
                       Limits::infinity(), Limits::quiet_NaN()}) {
    for (const T x : {std::nextafter(edge, -Limits::infinity()), edge, std::nextafter(edge, Limits::infinity())}) {
      edges.insert(edges.end(), {x, -x});
    }
  }
  const std::size_t count = edges.size();
  return measure(function, count * count,
                 [&](std::uint64_t i) { return Arguments<T>{edges[i % count], edges[i / count]}; });
}

}  // namespace test::accuracy
