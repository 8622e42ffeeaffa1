// Comparisons, logic and `where`.
#pragma once

#include <string_view>

#include "weft/ir/primitive.hpp"
#include "weft/simd/lanes.hpp"

namespace weft {

struct EqualOp {
  static constexpr std::string_view name = "equal";
  static constexpr Accepts accepts = Accepts::anything;
  static constexpr bool predicate = true;
  WEFT_INLINE static auto value(auto a, auto b) { return a == b; }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<EqualOp, A, B> operator==(const A& a, const B& b) {
  return elementwise<EqualOp>(a, b);
}

struct NotEqualOp {
  static constexpr std::string_view name = "not_equal";
  static constexpr Accepts accepts = Accepts::anything;
  static constexpr bool predicate = true;
  WEFT_INLINE static auto value(auto a, auto b) { return a != b; }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<NotEqualOp, A, B> operator!=(const A& a, const B& b) {
  return elementwise<NotEqualOp>(a, b);
}

struct LessOp {
  static constexpr std::string_view name = "less";
  static constexpr bool predicate = true;
  WEFT_INLINE static auto value(auto a, auto b) { return a < b; }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<LessOp, A, B> operator<(const A& a, const B& b) {
  return elementwise<LessOp>(a, b);
}
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<LessOp, B, A> operator>(const A& a, const B& b) {
  return elementwise<LessOp>(b, a);
}

struct LessEqualOp {
  static constexpr std::string_view name = "less_equal";
  static constexpr bool predicate = true;
  WEFT_INLINE static auto value(auto a, auto b) { return a <= b; }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<LessEqualOp, A, B> operator<=(const A& a, const B& b) {
  return elementwise<LessEqualOp>(a, b);
}
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<LessEqualOp, B, A> operator>=(const A& a, const B& b) {
  return elementwise<LessEqualOp>(b, a);
}

struct AndOp {
  static constexpr std::string_view name = "and";
  static constexpr Accepts accepts = Accepts::bits;
  WEFT_INLINE static auto value(auto a, auto b) { return a & b; }
};
/// Logical on bool, bitwise on integers; so are `|` and `^`.
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<AndOp, A, B> operator&(const A& a, const B& b) {
  return elementwise<AndOp>(a, b);
}

struct OrOp {
  static constexpr std::string_view name = "or";
  static constexpr Accepts accepts = Accepts::bits;
  WEFT_INLINE static auto value(auto a, auto b) { return a | b; }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<OrOp, A, B> operator|(const A& a, const B& b) {
  return elementwise<OrOp>(a, b);
}

struct XorOp {
  static constexpr std::string_view name = "xor";
  static constexpr Accepts accepts = Accepts::bits;
  WEFT_INLINE static auto value(auto a, auto b) { return a ^ b; }
};
template <class A, class B>
  requires Operands<A, B>
constexpr Applied<XorOp, A, B> operator^(const A& a, const B& b) {
  return elementwise<XorOp>(a, b);
}

struct NotOp {
  static constexpr std::string_view name = "not";
  static constexpr Accepts accepts = Accepts::anything;
  static constexpr bool predicate = true;
  WEFT_INLINE static auto value(auto x) { return !x; }
};
/// True where `x` is false or zero.
template <Symbolic X>
constexpr Applied<NotOp, X> operator!(const X& x) {
  return elementwise<NotOp>(x);
}

template <Symbolic X>
constexpr Applied<NotEqualOp, X, X> isnan(const X& x) {
  return elementwise<NotEqualOp>(x, x);
}

/// Its derivative is part of the backward pass, which carries the condition along as a mask.
struct WhereOp {
  static constexpr std::string_view name = "where";
  static constexpr Accepts accepts = Accepts::anything;
  WEFT_INLINE static auto value(auto condition, auto a, auto b) { return where(condition, a, b); }
};
/// `a` where `condition` holds and `b` elsewhere. A NaN in the branch not taken reaches neither the value nor,
/// through element-wise operations, views, reductions and composites of those, the gradient.
template <Symbolic Condition, class A, class B>
  requires Operands<Condition, A, B>
constexpr Applied<WhereOp, Condition, A, B> where(const Condition& condition, const A& a, const B& b) {
  return elementwise<WhereOp>(condition, a, b);
}

}  // namespace weft
