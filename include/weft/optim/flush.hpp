// Keeps an optimizer's averages out of the subnormal range, where they would settle once a gradient stays at zero, and
// where many processors take a hundred times as long.
#pragma once

#include <limits>
#include <string_view>

#include "weft/tensor/elementwise.hpp"

namespace weft::detail {

struct FlushOp {
  static constexpr std::string_view name = "flush";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto x) { return where(abs(x) < std::numeric_limits<decltype(x[0])>::min(), 0, x); }
  static constexpr auto derivative(auto g, auto /*y*/, auto /*x*/) { return g; }
};

/// The same for what cannot be negative.
struct FlushPositiveOp : FlushOp {
  static constexpr std::string_view name = "flush_positive";
  WEFT_INLINE static auto value(auto x) { return where(x < std::numeric_limits<decltype(x[0])>::min(), 0, x); }
};

template <Expression X>
constexpr auto flushed(const X& x) {
  return elementwise<FlushOp>(x);
}

}  // namespace weft::detail
