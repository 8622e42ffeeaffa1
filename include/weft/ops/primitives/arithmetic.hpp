// Arithmetic on every numeric type. Integers wrap around.
#pragma once

#include <string_view>
#include <tuple>

#include "weft/ops/primitives/logic.hpp"
#include "weft/ops/primitives/products.hpp"
#include "weft/simd/math.hpp"

namespace weft {

struct NegateOp {
  static constexpr std::string_view name = "negate";
  WEFT_INLINE static auto value(auto x) { return -x; }
  static constexpr auto derivative(auto g, auto /*y*/, auto /*x*/) { return -g; }
};
template <Symbolic X>
constexpr Applied<NegateOp, X> operator-(const X& x) {
  return elementwise<NegateOp>(x);
}

struct AddOp {
  static constexpr std::string_view name = "add";
  WEFT_INLINE static auto value(auto a, auto b) { return a + b; }
  static constexpr auto derivative(auto g, auto /*y*/, auto /*a*/, auto /*b*/) { return std::tuple(g, g); }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<AddOp, A, B> operator+(const A& a, const B& b) {
  return elementwise<AddOp>(a, b);
}

struct SubtractOp {
  static constexpr std::string_view name = "subtract";
  WEFT_INLINE static auto value(auto a, auto b) { return a - b; }
  static constexpr auto derivative(auto g, auto /*y*/, auto /*a*/, auto /*b*/) { return std::tuple(g, -g); }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<SubtractOp, A, B> operator-(const A& a, const B& b) {
  return elementwise<SubtractOp>(a, b);
}

struct MultiplyOp {
  static constexpr std::string_view name = "multiply";
  WEFT_INLINE static auto value(auto a, auto b) { return a * b; }
  static constexpr auto derivative(auto g, auto /*y*/, auto a, auto b) { return std::tuple(g * b, g * a); }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<MultiplyOp, A, B> operator*(const A& a, const B& b) {
  return elementwise<MultiplyOp>(a, b);
}

struct DivideOp {
  static constexpr std::string_view name = "divide";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto a, auto b) { return a / b; }
  static constexpr auto derivative(auto g, auto y, auto /*a*/, auto b) {
    return std::tuple(g / b, elementwise<detail::ProductOverOp>(-g, y, b));
  }
};
/// For floats; integers have `floor_divide`.
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<DivideOp, A, B> operator/(const A& a, const B& b) {
  return elementwise<DivideOp>(a, b);
}

struct FloorDivideOp {
  static constexpr std::string_view name = "floor_divide";
  static constexpr Accepts accepts = Accepts::integers;
  WEFT_INLINE static auto value(auto a, auto b) { return floor_divide(a, b); }
};
/// Integer division that rounds down. As in NumPy, dividing by zero gives zero.
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<FloorDivideOp, A, B> floor_divide(const A& a, const B& b) {
  return elementwise<FloorDivideOp>(a, b);
}

struct RoundOp {
  static constexpr std::string_view name = "round";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return rint(x); }
  static constexpr auto derivative(auto /*g*/, auto /*y*/, auto /*x*/) { return None{}; }
};
/// To the nearest integer; ties go to the even one.
template <Symbolic X>
constexpr Applied<RoundOp, X> round(const X& x) {
  return elementwise<RoundOp>(x);
}

struct RemainderOp {
  static constexpr std::string_view name = "remainder";
  WEFT_INLINE static auto value(auto a, auto b) { return floor_remainder(a, b); }
  static constexpr auto derivative(auto g, auto y, auto a, auto b) { return std::tuple(g, g * round((y - a) / b)); }
};
/// What is left of `a` by a division that rounds down. It has the sign of `b`.
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<RemainderOp, A, B> operator%(const A& a, const B& b) {
  return elementwise<RemainderOp>(a, b);
}

struct ShiftLeftOp {
  static constexpr std::string_view name = "shift_left";
  static constexpr Accepts accepts = Accepts::integers;
  WEFT_INLINE static auto value(auto x, auto bits) { return detail::simd::shift<true>(x, bits); }
};
/// Gives 0 if `bits` is negative, or is not below the width of the type.
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<ShiftLeftOp, A, B> operator<<(const A& x, const B& bits) {
  return elementwise<ShiftLeftOp>(x, bits);
}

struct ShiftRightOp {
  static constexpr std::string_view name = "shift_right";
  static constexpr Accepts accepts = Accepts::integers;
  WEFT_INLINE static auto value(auto x, auto bits) { return detail::simd::shift<false>(x, bits); }
};
/// Keeps the sign. Gives 0, or -1 for a negative `x`, if `bits` is negative or is not below the width of the type.
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<ShiftRightOp, A, B> operator>>(const A& x, const B& bits) {
  return elementwise<ShiftRightOp>(x, bits);
}

struct SquareOp {
  static constexpr std::string_view name = "square";
  WEFT_INLINE static auto value(auto x) { return x * x; }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * (x + x); }
};
template <Symbolic X>
constexpr Applied<SquareOp, X> square(const X& x) {
  return elementwise<SquareOp>(x);
}

struct SignOp {
  static constexpr std::string_view name = "sign";
  WEFT_INLINE static auto value(auto x) { return where(x > 0, 1, where(x < 0, -1, x)); }
  static constexpr auto derivative(auto /*g*/, auto /*y*/, auto /*x*/) { return None{}; }
};
template <Symbolic X>
constexpr Applied<SignOp, X> sign(const X& x) {
  return elementwise<SignOp>(x);
}

struct AbsOp {
  static constexpr std::string_view name = "abs";
  WEFT_INLINE static auto value(auto x) { return abs(x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * sign(x); }
};
template <Symbolic X>
constexpr Applied<AbsOp, X> abs(const X& x) {
  return elementwise<AbsOp>(x);
}

struct MaximumOp {
  static constexpr std::string_view name = "maximum";
  WEFT_INLINE static auto value(auto a, auto b) { return maximum(a, b); }
  static constexpr auto derivative(auto g, auto /*y*/, auto a, auto b) {
    const auto share = where(a == b, g * 0.5, g);
    return std::tuple(where(a < b, 0, share), where(b < a, 0, share));
  }
};
/// NaN if either operand is. A tie shares the gradient equally.
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<MaximumOp, A, B> maximum(const A& a, const B& b) {
  return elementwise<MaximumOp>(a, b);
}

struct MinimumOp {
  static constexpr std::string_view name = "minimum";
  WEFT_INLINE static auto value(auto a, auto b) { return minimum(a, b); }
  static constexpr auto derivative(auto g, auto /*y*/, auto a, auto b) {
    const auto share = where(a == b, g * 0.5, g);
    return std::tuple(where(a > b, 0, share), where(b > a, 0, share));
  }
};
/// NaN if either operand is. A tie shares the gradient equally.
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<MinimumOp, A, B> minimum(const A& a, const B& b) {
  return elementwise<MinimumOp>(a, b);
}

/// Its derivative reads the result, which the next layer keeps anyway.
struct ReluOp {
  static constexpr std::string_view name = "relu";
  WEFT_INLINE static auto value(auto x) { return where(x < 0, 0, x); }
  static constexpr auto derivative(auto g, auto y, auto /*x*/) { return where(y > 0, g, 0); }
};
/// max(x, 0). NaN stays NaN, and the gradient at 0 is 0.
template <Symbolic X>
constexpr Applied<ReluOp, X> relu(const X& x) {
  return elementwise<ReluOp>(x);
}

template <Symbolic X, class Low, class High>
  requires Operands<X, Low, High>
constexpr auto clip(const X& x, const Low& low, const High& high) {
  return minimum(maximum(x, low), high);
}

}  // namespace weft
