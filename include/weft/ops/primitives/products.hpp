// The products from which derivatives are built, where plain ones would overflow or give NaN on the way.
#pragma once

#include <limits>
#include <string_view>
#include <tuple>

#include "weft/ops/primitives/logic.hpp"
#include "weft/simd/math.hpp"

namespace weft::detail {

/// a * b, except that 0 times an infinity is 0: the limit, where the zero is exact.
struct TimesOp {
  static constexpr std::string_view name = "times";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto a, auto b) {
    const auto product = a * b;
    return where((product != product) & (a == a) & (b == b), 0, product);  // NOLINT(misc-redundant-expression)
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto a, auto b) { return std::tuple(times(g, b), times(g, a)); }

  template <class A, class B>
  static constexpr Applied<TimesOp, A, B> times(const A& a, const B& b) {
    return elementwise<TimesOp>(a, b);
  }
};

/// a * b / c, in an order that stays within the normal range if one does.
struct ProductOverOp {
  static constexpr std::string_view name = "product_over";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto a, auto b, auto c) {
    const auto is_normal = [](auto x) {
      return (abs(x) >= std::numeric_limits<decltype(x[0])>::min()) & (abs(x) < infinity);
    };
    const auto quotient = a / c;
    const auto product = a * b;
    return where(is_normal(quotient), quotient * b, where(is_normal(product), product / c, TimesOp::value(b / c, a)));
  }
  static constexpr auto derivative(auto g, auto y, auto a, auto b, auto c) {
    return std::tuple(elementwise<ProductOverOp>(g, b, c), elementwise<ProductOverOp>(g, a, c),
                      elementwise<ProductOverOp>(-g, y, c));
  }
};

}  // namespace weft::detail
