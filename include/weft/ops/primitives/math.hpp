// The math functions of floats.
#pragma once

#include <string_view>
#include <tuple>

#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/simd/gates.hpp"

namespace weft {

struct SqrtOp {
  static constexpr std::string_view name = "sqrt";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return sqrt(x); }
  static constexpr auto derivative(auto g, auto y, auto /*x*/) { return g / (y + y); }
};
template <Symbolic X>
constexpr Applied<SqrtOp, X> sqrt(const X& x) {
  return elementwise<SqrtOp>(x);
}

struct RsqrtOp {
  static constexpr std::string_view name = "rsqrt";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return 1 / sqrt(x); }
  static constexpr auto derivative(auto g, auto y, auto /*x*/) { return g * y * y * (y * -0.5); }
};
/// 1 / sqrt(x).
template <Symbolic X>
constexpr Applied<RsqrtOp, X> rsqrt(const X& x) {
  return elementwise<RsqrtOp>(x);
}

struct ExpOp {
  static constexpr std::string_view name = "exp";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return exp(x); }
  static constexpr auto derivative(auto g, auto y, auto /*x*/) { return g * y; }
};
/// A result too small to be a normal number is 0.
template <Symbolic X>
constexpr Applied<ExpOp, X> exp(const X& x) {
  return elementwise<ExpOp>(x);
}

struct Expm1Op {
  static constexpr std::string_view name = "expm1";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return expm1(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * exp(x); }
};
template <Symbolic X>
constexpr Applied<Expm1Op, X> expm1(const X& x) {
  return elementwise<Expm1Op>(x);
}

struct LogOp {
  static constexpr std::string_view name = "log";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return log(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g / x; }
};
template <Symbolic X>
constexpr Applied<LogOp, X> log(const X& x) {
  return elementwise<LogOp>(x);
}

struct Log1pOp {
  static constexpr std::string_view name = "log1p";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return log1p(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g / (x + 1); }
};
template <Symbolic X>
constexpr Applied<Log1pOp, X> log1p(const X& x) {
  return elementwise<Log1pOp>(x);
}

struct PowOp {
  static constexpr std::string_view name = "pow";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto a, auto b) { return pow(a, b); }
  /// Where a factor is 0 and another infinite, these are the limits.
  static constexpr auto derivative(auto g, auto y, auto a, auto b) {
    using detail::TimesOp;
    // Below 1/2, b - 1 would be rounded, and its power can overflow where the slope does not.
    const auto by_quotient = (b < 0.5) & (a != 0) & isfinite(a) & isfinite(b);
    const auto slope =
        where(by_quotient, elementwise<detail::ProductOverOp>(b, y, a), TimesOp::times(b, pow(a, b - 1)));
    return std::tuple(TimesOp::times(g, slope), TimesOp::times(g, TimesOp::times(y, log(where(a == 0, 1, a)))));
  }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<PowOp, A, B> pow(const A& a, const B& b) {
  return elementwise<PowOp>(a, b);
}

struct SinOp {
  static constexpr std::string_view name = "sin";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return sin(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * cos(x); }
};
template <Symbolic X>
constexpr Applied<SinOp, X> sin(const X& x) {
  return elementwise<SinOp>(x);
}

struct CosOp {
  static constexpr std::string_view name = "cos";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return cos(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return -(g * sin(x)); }
};
template <Symbolic X>
constexpr Applied<CosOp, X> cos(const X& x) {
  return elementwise<CosOp>(x);
}

struct TanOp {
  static constexpr std::string_view name = "tan";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return sin(x) / cos(x); }
  static constexpr auto derivative(auto g, auto y, auto /*x*/) { return g * (1 + square(y)); }
};
template <Symbolic X>
constexpr Applied<TanOp, X> tan(const X& x) {
  return elementwise<TanOp>(x);
}

namespace detail {

/// 1 - t^2, where t = tanh(x), as a product that does not cancel.
struct TanhSlopeOp {
  static constexpr std::string_view name = "tanh_slope";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto t, auto x) {
    const auto sum = 1 + abs(t);
    return exp_of_nonpositive(abs(x) * -2) * (sum * sum);
  }
  static constexpr auto derivative(auto g, auto y, auto t, auto /*x*/) { return std::tuple(None{}, g * (y * t * -2)); }
};

/// Whether `x` is a few element-wise steps past a matrix product of floats, and so is never stored.
constexpr bool follows_float_product(const Var& x, int steps = 4) {
  const Node node = x.node();
  if (node.type != DType::f32) return false;
  if (node.kind == NodeKind::operation) return x.instance().traits.depth > 0;
  if (steps == 0 || (node.kind != NodeKind::apply && node.kind != NodeKind::reshape)) return false;
  for (int i = 0; i < node.arity; ++i) {
    if (follows_float_product(x.graph->var(node.inputs[i]), steps - 1)) return true;
  }
  return false;
}

/// sigmoid(x) * sigmoid(-x).
struct SigmoidSlopeOp {
  static constexpr std::string_view name = "sigmoid_slope";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    const auto odds = exp(-abs(x));
    return odds / ((1 + odds) * (1 + odds));
  }
  static constexpr auto derivative(auto g, auto y, auto x) { return g * (y * tanh(x * -0.5)); }
};

/// The argument of a function that is flat beyond `gate_reach`, clamped to that.
struct WithinReachOp {
  static constexpr std::string_view name = "within_reach";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return within_reach(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto /*x*/) { return g; }
};

}  // namespace detail

struct TanhOp {
  static constexpr std::string_view name = "tanh";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return tanh(x); }
  /// A dense layer keeps only `y`. Keeping `x` too, for the digits of a saturated slope, would slow it by a tenth.
  static constexpr auto derivative(auto g, auto y, auto x) {
    return g * (detail::follows_float_product(x) ? 1 - square(y) : elementwise<detail::TanhSlopeOp>(y, x));
  }
};
template <Symbolic X>
constexpr Applied<TanhOp, X> tanh(const X& x) {
  return elementwise<TanhOp>(x);
}

struct SigmoidOp {
  static constexpr std::string_view name = "sigmoid";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return 1 / (1 + exp(-x)); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * elementwise<detail::SigmoidSlopeOp>(x); }
};
template <Symbolic X>
constexpr Applied<SigmoidOp, X> sigmoid(const X& x) {
  return elementwise<SigmoidOp>(x);
}

struct ErfOp {
  static constexpr std::string_view name = "erf";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return erf(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) {
    return g * (1.1283791670955126 * exp(-square(elementwise<detail::WithinReachOp>(x))));  // 2 / sqrt(pi)
  }
};
template <Symbolic X>
constexpr Applied<ErfOp, X> erf(const X& x) {
  return elementwise<ErfOp>(x);
}

struct FloorOp {
  static constexpr std::string_view name = "floor";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return floor(x); }
  static constexpr auto derivative(auto /*g*/, auto /*y*/, auto /*x*/) { return None{}; }
};
template <Symbolic X>
constexpr Applied<FloorOp, X> floor(const X& x) {
  return elementwise<FloorOp>(x);
}

struct CeilOp {
  static constexpr std::string_view name = "ceil";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return -floor(-x); }
  static constexpr auto derivative(auto /*g*/, auto /*y*/, auto /*x*/) { return None{}; }
};
template <Symbolic X>
constexpr Applied<CeilOp, X> ceil(const X& x) {
  return elementwise<CeilOp>(x);
}

struct IsFiniteOp {
  static constexpr std::string_view name = "isfinite";
  static constexpr Accepts accepts = Accepts::floats;
  static constexpr bool predicate = true;
  WEFT_INLINE static auto value(auto x) { return abs(x) < detail::infinity; }
};
template <Symbolic X>
constexpr Applied<IsFiniteOp, X> isfinite(const X& x) {
  return elementwise<IsFiniteOp>(x);
}

struct IsInfOp {
  static constexpr std::string_view name = "isinf";
  static constexpr Accepts accepts = Accepts::floats;
  static constexpr bool predicate = true;
  WEFT_INLINE static auto value(auto x) { return abs(x) == detail::infinity; }
};
template <Symbolic X>
constexpr Applied<IsInfOp, X> isinf(const X& x) {
  return elementwise<IsInfOp>(x);
}

namespace detail {

/// A power of two near 1 / |x|, by which values up to `x` can be scaled exactly. It is 1 for 0, an infinity or NaN.
struct ScaleForOp {
  static constexpr std::string_view name = "scale_for";
  static constexpr Accepts accepts = Accepts::floats;

  template <class T, int N>
  WEFT_INLINE static auto value(simd::Lanes<T, N> x) {
    using Bits = simd::Signed<sizeof(T)>;
    using Limits = std::numeric_limits<T>;
    constexpr auto one = __builtin_bit_cast(Bits, T(1));
    constexpr auto exponent = __builtin_bit_cast(Bits, Limits::infinity());
    const auto bits = simd::reinterpret<Bits>(clamp(abs(x), Limits::min(), Limits::max() / 4)) & exponent;
    return where((x != 0) & (abs(x) < infinity), simd::reinterpret<T>(one - bits + one), 1);
  }

  static constexpr auto derivative(auto /*g*/, auto /*y*/, auto /*x*/) { return None{}; }
};

}  // namespace detail

}  // namespace weft
