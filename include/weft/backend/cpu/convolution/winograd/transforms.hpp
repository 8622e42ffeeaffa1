// The transforms of Winograd's F(2 x 2, 3 x 3), which makes a patch of 2 by 2 results from 4 by 4 pixels with 16
// multiplications in place of 36. Each is a linear map of a line, applied along both axes.
#pragma once

#include "weft/core/attributes.hpp"
#include "weft/simd/vector_width.hpp"

namespace weft::detail::cpu::winograd {

/// The number of products for each patch.
inline constexpr int points = 16;

template <class V, int N>
struct Line {
  V at[N];
};

struct Pixels {
  static constexpr int from = 4, to = 4;
  template <class V>
  WEFT_HOST_INLINE static Line<V, 4> of(const V* d) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  }
};

struct Weights {
  static constexpr int from = 3, to = 4;
  template <class V>
  WEFT_HOST_INLINE static Line<V, 4> of(const V* w) {
    const V ends = w[0] + w[2];
    return {w[0], (ends + w[1]) * 0.5, (ends - w[1]) * 0.5, w[2]};
  }
};

struct Results {
  static constexpr int from = 4, to = 2;
  template <class V>
  WEFT_HOST_INLINE static Line<V, 2> of(const V* m) {
    return {m[1] + m[2] + m[0], m[1] - m[2] - m[3]};
  }
};

/// The transpose of `Results`.
struct ResultSlopes {
  static constexpr int from = 2, to = 4;
  template <class V>
  WEFT_HOST_INLINE static Line<V, 4> of(const V* g) {
    return {g[0], g[0] + g[1], g[0] - g[1], -g[1]};
  }
};

/// The transpose of `Weights`.
struct WeightSlopes {
  static constexpr int from = 4, to = 3;
  template <class V>
  WEFT_HOST_INLINE static Line<V, 3> of(const V* u) {
    const V middle = (u[1] + u[2]) * 0.5;
    return {u[0] + middle, (u[1] - u[2]) * 0.5, middle + u[3]};
  }
};

/// Applies `Map` to the square whose elements `read(row, column)` gives, and calls `write(row, column, value)`.
template <class Map, class Read, class Write>
WEFT_HOST_INLINE void transform(const Read& read, const Write& write) {
  using V = decltype(read(0, 0));
  V columns[Map::to][Map::from];
  WEFT_HOST_UNROLL
  for (int i = 0; i < Map::from; ++i) {
    V row[Map::from];
    WEFT_HOST_UNROLL
    for (int j = 0; j < Map::from; ++j) row[j] = read(i, j);
    const auto mapped = Map::of(row);
    WEFT_HOST_UNROLL
    for (int j = 0; j < Map::to; ++j) columns[j][i] = mapped.at[j];
  }
  WEFT_HOST_UNROLL
  for (int j = 0; j < Map::to; ++j) {
    const auto mapped = Map::of(columns[j]);
    WEFT_HOST_UNROLL
    for (int i = 0; i < Map::to; ++i) write(i, j, mapped.at[i]);
  }
}

}  // namespace weft::detail::cpu::winograd
