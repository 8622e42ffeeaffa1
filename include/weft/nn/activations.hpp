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

// The next three are primitives, so that the backward pass keeps only their input and computes the rest again.
// So are their slopes, whose own derivatives are in closed form.

namespace detail {

struct GeluSlopeOp {
  static constexpr std::string_view name = "gelu_slope";
  static constexpr Accepts accepts = Accepts::floats;
  static constexpr double peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  WEFT_INLINE static auto value(auto x) {
    x = within_reach(x);
    return normal_distribution(x) + x * peak * bell(x);
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) {
    const auto squared = square(elementwise<WithinReachOp>(x));
    return g * (exp(squared * -0.5) * ((2 - squared) * peak));
  }
};

struct GeluTanhSlopeOp {
  static constexpr std::string_view name = "gelu_tanh_slope";
  static constexpr Accepts accepts = Accepts::floats;
  using Gate = simd::CubicGate;
  WEFT_INLINE static auto value(auto x) {
    constexpr auto reach = Gate::reach<decltype(x[0])>;
    const auto near = clamp(x, -reach, reach);
    const auto odds = Gate::odds_against(near);
    const auto gate = 1 / (1 + odds);
    const auto rise = near * multiply_add(near * near, 3 * Gate::cubic, Gate::linear);
    return where(x < -reach, 0, gate * multiply_add(odds * gate, rise, 1));
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) {
    const auto near = elementwise<WithinReachOp>(x);
    const auto squared = square(near);
    const auto logit = near * (Gate::linear + Gate::cubic * squared);
    const auto bend = near * square(Gate::linear + 3 * Gate::cubic * squared) * tanh(logit * 0.5);
    return g * (elementwise<SigmoidSlopeOp>(logit) * (2 * Gate::linear + 12 * Gate::cubic * squared - bend));
  }
};

struct SiluSlopeOp {
  static constexpr std::string_view name = "silu_slope";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    x = within_reach(x);
    const auto odds = exp_of_nonpositive(-abs(x));
    const auto likely = 1 / (1 + odds);
    const auto unlikely = odds * likely;
    return where(x < 0, unlikely * (1 + x * likely), likely * (1 + x * unlikely));
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) {
    const auto near = elementwise<WithinReachOp>(x);
    return g * (elementwise<SigmoidSlopeOp>(near) * (2 - near * tanh(near * 0.5)));
  }
};

}  // namespace detail

struct GeluOp {
  static constexpr std::string_view name = "gelu";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return at_least(x, -detail::simd::gate_reach) * normal_distribution(within_reach(x));
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * elementwise<detail::GeluSlopeOp>(x); }
};
/// x times the normal distribution function of x.
template <Symbolic X>
constexpr Applied<GeluOp, X> gelu(const X& x) {
  return elementwise<GeluOp>(x);
}

struct GeluTanhOp {
  static constexpr std::string_view name = "gelu_tanh";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    using Gate = detail::simd::CubicGate;
    constexpr auto reach = Gate::reach<decltype(x[0])>;
    return where(x < -reach, -0.0, x / (1 + Gate::odds_against(at_most(x, reach))));
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * elementwise<detail::GeluTanhSlopeOp>(x); }
};
/// The approximation of `gelu` by tanh.
template <Symbolic X>
constexpr Applied<GeluTanhOp, X> gelu_tanh(const X& x) {
  return elementwise<GeluTanhOp>(x);
}

struct SiluOp {
  static constexpr std::string_view name = "silu";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    // Far to the left the gate is exp(x), which is too small to hold before its product with x is.
    const auto far = x < -80;
    const auto power = exp(where(far, x + 64, -x));
    return where(far, within_reach(x) * power * 1.603810890548638e-28, x / (1 + power));  // exp(-64)
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * elementwise<detail::SiluSlopeOp>(x); }
};
/// x * sigmoid(x).
template <Symbolic X>
constexpr Applied<SiluOp, X> silu(const X& x) {
  return elementwise<SiluOp>(x);
}

namespace detail {

struct EluRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x, const Var& alpha) {
    const Var wide = build::widen(x);
    return build::cast(where(wide > 0, wide, alpha * expm1(wide)), x.type());
  }
};

struct LeakyReluRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x, const Var& slope) {
    return where(x > 0, x, TimesOp::times(slope, x));
  }
};

template <class Rule, class X>
constexpr auto rectify(const X& x, double setting) {
  using T = typename X::value_type;
  static_assert(FloatElement<T>, "weft: this operation needs floats; use cast<float>(x)");
  return make_expression<Rule, T, X::shape>(x, operand<Compute<T>>(setting));
}

}  // namespace detail

/// x where it is positive, and alpha * (exp(x) - 1) elsewhere.
template <Expression X>
constexpr auto elu(const X& x, double alpha = 1) {
  return detail::rectify<detail::EluRule>(x, alpha);
}

/// x where it is positive, and slope * x elsewhere.
template <Expression X>
constexpr auto leaky_relu(const X& x, double slope = 0.01) {
  return detail::rectify<detail::LeakyReluRule>(x, slope);
}

}  // namespace weft
