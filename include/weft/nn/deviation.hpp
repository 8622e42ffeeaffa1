// What the normalizing layers share: a variance whose squares neither overflow nor vanish.
//
// The values are first multiplied by a power of two that brings them near 1, which is exact. Their variance is then in
// that unit, and so is the floor of their deviation, which is the root of a layer's epsilon.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "weft/core/root.hpp"
#include "weft/ops/primitives/math.hpp"

namespace weft::detail {

template <double Epsilon>
constexpr double deviation_floor() {
  static_assert(Epsilon >= 0, "weft: the epsilon of a norm cannot be negative");
  constexpr double floor = square_root(Epsilon);
  return floor;
}

/// A power of two near 1 / sqrt(squares + floor^2), or one that suits values whose `squares` left the range.
struct UnitOp {
  static constexpr std::string_view name = "unit";
  static constexpr Accepts accepts = Accepts::floats;

  template <class T, int N>
  WEFT_INLINE static auto value(simd::Lanes<T, N> squares, simd::Lanes<T, N> floor) {
    using Bits = simd::Signed<sizeof(T)>;
    using Limits = std::numeric_limits<T>;
    constexpr auto one = __builtin_bit_cast(Bits, T(1));
    constexpr auto exponent = __builtin_bit_cast(Bits, Limits::infinity());
    constexpr auto for_tiny = T(std::is_same_v<T, float> ? 0x1p88 : 0x1p704);
    constexpr auto for_huge = T(std::is_same_v<T, float> ? 0x1p-80 : 0x1p-640);
    const auto size = squares + floor * floor;
    const auto unit = simd::reinterpret<T>((one + one / 2 - (simd::reinterpret<Bits>(size) >> 1)) & exponent);
    return where(size < Limits::min(), for_tiny, where(size < Limits::infinity(), unit, for_huge));
  }
  static constexpr auto derivative(auto /*g*/, auto /*y*/, auto /*squares*/, auto /*floor*/) { return None{}; }
};

/// 1 / sqrt(variance + floor^2). For a variance of 0 it is 1 / floor, computed directly because floor^2 may underflow.
struct InverseDeviationOp {
  static constexpr std::string_view name = "inverse_deviation";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto variance, auto floor) {
    const auto least = at_least(floor, std::numeric_limits<decltype(floor[0])>::min());
    return 1 / where(variance <= 0, least, sqrt(variance + floor * floor));
  }
  static constexpr auto derivative(auto g, auto y, auto variance, auto /*floor*/) {
    // Equal values have deviations of 0, and `y` cubed may then overflow. The derivative would be 0 * infinity, so it
    // is set to 0.
    return std::tuple(where((variance <= 0) & (y > 4), 0, RsqrtOp::derivative(g, y, variance)), None{});
  }
};

}  // namespace weft::detail
