// The arithmetic of each `Reduction` on lanes.
#pragma once

#include "weft/core/reduction.hpp"
#include "weft/simd/lanes.hpp"

namespace weft::detail {

template <Reduction R, class T, int N>
WEFT_INLINE simd::Lanes<T, N> combine(simd::Lanes<T, N> a, simd::Lanes<T, N> b) {
  if constexpr (std::is_same_v<T, bool>) {
    return R == Reduction::min || R == Reduction::product ? a & b : a | b;
  } else if constexpr (R == Reduction::sum) {
    return a + b;
  } else if constexpr (R == Reduction::product) {
    return a * b;
  } else if constexpr (R == Reduction::min) {
    return minimum(a, b);
  } else {
    return maximum(a, b);
  }
}

/// Combines the lanes of `x`, and leaves the result in all of them.
template <Reduction R, class T, int N, int Distance = N / 2>
WEFT_INLINE simd::Lanes<T, N> combine_lanes(simd::Lanes<T, N> x) {
  if constexpr (Distance == 0) {
    return x;
  } else {
    return combine_lanes<R, T, N, Distance / 2>(combine<R>(x, simd::exchange<Distance>(x)));
  }
}

}  // namespace weft::detail
