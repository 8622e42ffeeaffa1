// `lgamma` and its derivatives. They are computed in double.
#pragma once

#include <string_view>

#include "weft/ops/primitives/math.hpp"
#include "weft/simd/gamma.hpp"

namespace weft {
namespace detail {

inline constexpr std::string_view polygamma_names[] = {"digamma", "trigamma", "tetragamma", "pentagamma"};

template <int Order>
struct PolygammaOp {
  static constexpr std::string_view name = polygamma_names[Order];
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](double v) { return polygamma<Order>(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x)
    requires(Order < 3)
  {
    return g * elementwise<PolygammaOp<Order + 1>>(x);
  }
};

}  // namespace detail

struct LgammaOp {
  static constexpr std::string_view name = "lgamma";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) {
    return each_lane(x, [](double v) { return detail::log_gamma(v); });
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto x) { return g * elementwise<detail::PolygammaOp<0>>(x); }
};
/// log |gamma(x)|. It has four derivatives.
template <Symbolic X>
constexpr Applied<LgammaOp, X> lgamma(const X& x) {
  return elementwise<LgammaOp>(x);
}

}  // namespace weft
