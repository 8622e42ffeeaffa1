// Activation functions. `relu`, `tanh`, `sigmoid` and `softmax` are among the tensor operations.
#pragma once

#include <numbers>
#include <string_view>

#include "weft/tensor/composite.hpp"

namespace weft {

struct SoftplusOp {
  static constexpr std::string_view name = "softplus";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * sigmoid(x); }
};
/// log(1 + exp(x)), without overflow.
template <Symbolic X>
constexpr Applied<SoftplusOp, X> softplus(const X& x) {
  return elementwise<SoftplusOp>(x);
}

// These three are primitives, so that the backward pass keeps only their input and computes the rest again.

struct GeluOp {
  static constexpr std::string_view name = "gelu";
  static constexpr Accepts accepts = Accepts::floats;
  static constexpr double root_half = 1 / std::numbers::sqrt2;
  WEFT_INLINE static auto value(auto x) { return x * 0.5 * (1 + erf(x * root_half)); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) {
    return g * (0.5 + 0.5 * erf(x * root_half) + x * (root_half * std::numbers::inv_sqrtpi) * exp(square(x) * -0.5));
  }
};
/// x times the normal distribution function of x.
template <Symbolic X>
constexpr Applied<GeluOp, X> gelu(const X& x) {
  return elementwise<GeluOp>(x);
}

struct GeluTanhOp {
  static constexpr std::string_view name = "gelu_tanh";
  static constexpr Accepts accepts = Accepts::floats;
  static constexpr double linear = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = linear * 0.044715;
  WEFT_INLINE static auto value(auto x) { return x * (0.5 + 0.5 * tanh(x * (linear + cubic * (x * x)))); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) {
    const auto t = tanh(x * (linear + cubic * square(x)));
    return g * (0.5 + 0.5 * t + x * (1 - square(t)) * (0.5 * linear + 1.5 * cubic * square(x)));
  }
};
/// The approximation of `gelu` by tanh.
template <Symbolic X>
constexpr Applied<GeluTanhOp, X> gelu_tanh(const X& x) {
  return elementwise<GeluTanhOp>(x);
}

struct SiluOp {
  static constexpr std::string_view name = "silu";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return x * SigmoidOp::value(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) {
    const auto gate = sigmoid(x);
    return g * gate * (1 + x * (1 - gate));
  }
};
/// x * sigmoid(x).
template <Symbolic X>
constexpr Applied<SiluOp, X> silu(const X& x) {
  return elementwise<SiluOp>(x);
}

namespace detail {

struct Elu {
  static constexpr auto value(const auto& x, const auto& alpha) { return where(x > 0, x, alpha * expm1(x)); }
};

struct LeakyRelu {
  static constexpr auto value(const auto& x, const auto& slope) { return where(x > 0, x, slope * x); }
};

}  // namespace detail

/// x where it is positive, and alpha * (exp(x) - 1) elsewhere.
template <Expression X>
constexpr auto elu(const X& x, double alpha = 1) {
  return composite<detail::Elu>(x, detail::scalar<typename X::value_type>(alpha));
}

/// x where it is positive, and slope * x elsewhere.
template <Expression X>
constexpr auto leaky_relu(const X& x, double slope = 0.01) {
  return composite<detail::LeakyRelu>(x, detail::scalar<typename X::value_type>(slope));
}

}  // namespace weft
