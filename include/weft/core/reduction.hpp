// The ways to combine many values into one, along tensor axes or across replicas.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "weft/core/element.hpp"

namespace weft {

/// On bool, `min` is "all" and `max` is "any". On floats, both keep a NaN.
enum class Reduction : std::uint8_t { sum, product, min, max };

constexpr std::string_view name_of(Reduction reduction) {
  constexpr const char* names[] = {"sum", "product", "min", "max"};
  return names[static_cast<int>(reduction)];
}

namespace detail {

/// The value that leaves any other unchanged.
template <class T>
constexpr T identity_of(Reduction reduction) {
  using Limits = std::numeric_limits<T>;
  if (reduction == Reduction::sum) return T{0};
  if (reduction == Reduction::product) return T{1};
  if constexpr (Limits::has_infinity) {
    return reduction == Reduction::min ? Limits::infinity() : -Limits::infinity();
  } else {
    return reduction == Reduction::min ? Limits::max() : Limits::lowest();
  }
}

/// Combines two numbers as the kernels do: integers wrap around, and a NaN wins.
template <class T>
T combine_numbers(Reduction reduction, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  if (reduction == Reduction::sum) return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
  if constexpr (std::is_same_v<T, bool>) {
    return reduction == Reduction::max ? a || b : a && b;
  } else {
    if (reduction == Reduction::product) return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(b)) return b;
    }
    return (reduction == Reduction::min ? b < a : b > a) ? b : a;
  }
}

}  // namespace detail
}  // namespace weft
