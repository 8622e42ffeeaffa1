// The ways to combine many values into one, along tensor axes or across replicas.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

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

}  // namespace detail
}  // namespace weft
