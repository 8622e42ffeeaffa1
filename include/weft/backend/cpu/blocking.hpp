// How a matrix product is cut into tiles that fit the registers, and blocks that fit the cache.
#pragma once

#include <Eigen/Core>
#include <algorithm>

#include "weft/backend/cpu/entry.hpp"
#include "weft/backend/cpu/tile.hpp"

namespace weft::detail::cpu {

/// What a product may fill.
struct Room {
  Index registers;    ///< With AVX-512, g++ spills sums from a tile that takes nearly all of them.
  Index block_bytes;  ///< Half of a small second-level cache.
};

#if defined(EIGEN_VECTORIZE_AVX512)
inline constexpr Room room{29, 512 << 10};
#elif defined(__aarch64__)
inline constexpr Room room{32, 256 << 10};
#else
inline constexpr Room room{16, 256 << 10};
#endif

/// A tile is one band of rows by one panel of columns. A block of the right operand is `depth` by `width`.
struct Blocking {
  Index bands = 0;
  Index height = 0;  ///< Of the first `tall_bands`. The others have one row less, so that none is too thin.
  Index tall_bands = 0;
  Index panel = 0;
  Index depth = 0;
  Index width = 0;

  constexpr Index first_row(Index band) const { return band * (height - 1) + std::min(band, tall_bands); }
};

/// In eighths of a cycle, for one step in depth. A tile waits for its arithmetic, for its loads, or for the latency of
/// a sum.
constexpr Index tile_cost(Index rows, Index vectors) {
  return 4 * std::max({rows * vectors, rows + vectors, Index{10}}) + rows + 4 * vectors;
}

constexpr Blocking blocking_for(Index rows, Index columns, Index depth, Index lanes, Index bytes, bool deep) {
  const Index vectors = ceil_div(columns, lanes);
  Blocking best;
  Index least = 0;
  for (Index wide = 1; wide <= std::min(vectors, room.registers / 4); ++wide) {
    // Besides its sums, a tile needs a register for each vector of the right operand, and one for the left.
    const Index bands = ceil_div(rows, std::min<Index>((room.registers - 1) / wide - 1, 12));
    const Index height = ceil_div(rows, bands);
    const Index last = vectors % wide == 0 ? 0 : tile_cost(height, vectors % wide);
    const Index cost = bands * (vectors / wide * tile_cost(height, wide) + last);
    if (wide > 1 && cost >= least) continue;
    least = cost;
    best = {bands, height, rows - bands * (height - 1), wide * lanes};
  }
  const Index deepest = deep ? 136 : 256;
  best.depth = depth <= 3 * deepest / 2 ? depth : round_up(even_part(depth, deepest), unrolled_depth);
  const Index panels = std::max<Index>(1, std::min<Index>(room.block_bytes / best.depth / bytes, 512) / best.panel);
  best.width = even_part(ceil_div(columns, best.panel), panels) * best.panel;
  return best;
}

/// `Deep` is whether the left operand is stored by columns, as in the gradient of a weight. Depths are in elements,
/// except that of the `cut`, which is in words.
template <class Instruction, Index Batch, Index Rows, Index Columns, Index Depth, bool Deep>
struct ProductShape {
  using Dot = Instruction;
  static constexpr Index word_bytes = sizeof(typename Dot::Word);
  static constexpr Index batch = Batch;
  static constexpr Index rows = Rows;
  static constexpr Index columns = Columns;
  static constexpr Index depth = Depth;
  static constexpr bool deep = Deep;
  static constexpr Index parts = Deep && Batch == 1 ? parts_for(Depth, Rows* Columns* word_bytes) : 1;
  static constexpr Index part_depth = parts > 1 ? round_up(ceil_div(Depth, parts), unrolled_depth* Dot::terms) : Depth;
  static constexpr Blocking cut =
      blocking_for(Rows, Columns, ceil_div(part_depth, Dot::terms), Dot::V::lanes, word_bytes, Deep);
  static constexpr Index block_depth = std::min(cut.depth * Dot::terms, Depth);

  /// The left operand is packed this many bands at a time. An odd number of cache lines spreads it over the cache.
  static constexpr Index packed_bands = std::min<Index>(cut.bands, Deep ? 16 : 1);
  static constexpr Index packed_rows = packed_bands * cut.height;
  static constexpr Index pitch_for(Index length) { return round_up(length, 32) + 16; }
};

}  // namespace weft::detail::cpu
