// The inverse trigonometric functions, and the hyperbolic ones with their inverses. Their values are the C library's.
#pragma once

#include <cmath>
#include <string_view>
#include <tuple>

#include "weft/ops/primitives/math.hpp"

namespace weft {
namespace detail {

/// sqrt(a^2 + b^2), whose squares neither overflow nor vanish.
struct HypotOp {
  static constexpr std::string_view name = "hypot";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto a, auto b) {
    return each_lane(a, b, [](auto u, auto v) { return std::hypot(u, v); });
  }
  static constexpr auto derivative(auto g, auto y, auto a, auto b) { return std::tuple(g * (a / y), g * (b / y)); }
};

}  // namespace detail

struct AsinOp {
  static constexpr std::string_view name = "asin";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](auto v) { return std::asin(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * rsqrt((1 - x) * (1 + x)); }
};
template <Symbolic X>
constexpr Applied<AsinOp, X> asin(const X& x) {
  return elementwise<AsinOp>(x);
}

struct AcosOp {
  static constexpr std::string_view name = "acos";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](auto v) { return std::acos(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return -g * rsqrt((1 - x) * (1 + x)); }
};
template <Symbolic X>
constexpr Applied<AcosOp, X> acos(const X& x) {
  return elementwise<AcosOp>(x);
}

struct AtanOp {
  static constexpr std::string_view name = "atan";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](auto v) { return std::atan(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g / (1 + square(x)); }
};
template <Symbolic X>
constexpr Applied<AtanOp, X> atan(const X& x) {
  return elementwise<AtanOp>(x);
}

struct Atan2Op {
  static constexpr std::string_view name = "atan2";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto up, auto across) {
    return each_lane(up, across, [](auto u, auto v) { return std::atan2(u, v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto up, auto across) {
    const auto radius = elementwise<detail::HypotOp>(up, across);
    return std::tuple(g * (across / radius / radius), -g * (up / radius / radius));
  }
};
/// The angle of the point (x, y), from -pi to pi.
template <class Y, class X>
  requires Operands<Y, X>
constexpr Applied<Atan2Op, Y, X> atan2(const Y& y, const X& x) {
  return elementwise<Atan2Op>(y, x);
}

struct SinhOp {
  static constexpr std::string_view name = "sinh";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](auto v) { return std::sinh(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * cosh(x); }
};
template <Symbolic X>
constexpr Applied<SinhOp, X> sinh(const X& x) {
  return elementwise<SinhOp>(x);
}

struct CoshOp {
  static constexpr std::string_view name = "cosh";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](auto v) { return std::cosh(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * sinh(x); }
};
template <Symbolic X>
constexpr Applied<CoshOp, X> cosh(const X& x) {
  return elementwise<CoshOp>(x);
}

struct AsinhOp {
  static constexpr std::string_view name = "asinh";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](auto v) { return std::asinh(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g / elementwise<detail::HypotOp>(x, 1); }
};
template <Symbolic X>
constexpr Applied<AsinhOp, X> asinh(const X& x) {
  return elementwise<AsinhOp>(x);
}

struct AcoshOp {
  static constexpr std::string_view name = "acosh";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](auto v) { return std::acosh(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * (rsqrt(x - 1) * rsqrt(x + 1)); }
};
template <Symbolic X>
constexpr Applied<AcoshOp, X> acosh(const X& x) {
  return elementwise<AcoshOp>(x);
}

struct AtanhOp {
  static constexpr std::string_view name = "atanh";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](auto v) { return std::atanh(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g / ((1 - x) * (1 + x)); }
};
template <Symbolic X>
constexpr Applied<AtanhOp, X> atanh(const X& x) {
  return elementwise<AtanhOp>(x);
}

}  // namespace weft
