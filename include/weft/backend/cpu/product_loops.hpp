// The loops of a matrix product around its tiles: a block of the right operand stays in cache while bands of the left
// go past it.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/blocking.hpp"
#include "weft/backend/cpu/lookahead.hpp"
#include "weft/backend/cpu/matrices.hpp"
#include "weft/backend/cpu/pack.hpp"

namespace weft::detail::cpu {

/// A block of the right operand, within a part of the depth.
struct Block {
  Index batch;
  Index column;
  Index k;
  Index first_k;
  Index last_k;
};

/// `Left` and `Right` are `Matrices`, and `Shape` is a `ProductShape`. Rows of sums are `Stride` apart, and have room
/// for whole vectors unless they are `Tight`.
template <class Shape, class Left, class Right, Index Stride, bool Tight>
class ProductLoops {
  using T = typename Left::Step::Type;
  using C = Compute<T>;
  static constexpr int lanes = simd::lanes_for(sizeof(C));
  static constexpr Blocking cut = Shape::cut;
  static constexpr int panel = static_cast<int>(cut.panel);
  static constexpr Index panels = cut.width / panel;

  /// An operand is packed if tiles cannot read it as it lies, or if they will read it often enough to repay a copy.
  static constexpr bool packs_left = NarrowFloat<T> || (Shape::deep && Left::column_stride >= 512 && panels >= 8);
  static constexpr bool packs_right = NarrowFloat<T> || (Right::column_stride != 1 && Shape::columns > 1) ||
                                      (cut.bands >= 24 && panels > 1 && Right::row_stride * cut.depth > 4096);
  template <int Width>
  static constexpr bool packs_panel = packs_right || Width % lanes != 0;

  /// The left operand is packed several bands at a time. An odd number of cache lines spreads it over the cache.
  static constexpr Index packed_bands = std::min<Index>(cut.bands, Shape::deep ? 16 : 1);
  static constexpr Index left_pitch = round_up(Shape::deep ? packed_bands * cut.height : cut.depth, 32) + 16;
  static constexpr Index left_row = !packs_left ? Left::row_stride : Shape::deep ? 1 : left_pitch;
  static constexpr Index left_step = !packs_left ? Left::column_stride : Shape::deep ? left_pitch : 1;

  template <Index Height, int Width>
  using TileOf =
      Tile<C, Height, Tight ? Width : round_up(Width, lanes), left_row, left_step,
           packs_panel<Width> ? round_up(Width, lanes) : Right::row_stride, Stride, Shape::depth % unrolled_depth != 0>;

 public:
  struct Packed {
    alignas(64) C right[cut.depth * cut.width];
    alignas(64) C left[packs_left ? (Shape::deep ? cut.depth : cut.height) * left_pitch : 1];
  };

  static Index columns_of(const Block& block) {
    return cut.width >= Shape::columns ? Shape::columns : std::min(cut.width, Shape::columns - block.column);
  }
  static bool is_last(const Block& block) { return cut.depth == Shape::depth || block.k + cut.depth >= block.last_k; }

  /// Multiplies bands `first` to `last` by the block. `sink` says where a band's sums go, and hears of each tile
  /// before it is made and of each band after.
  template <int SlotCount, class Sink>
  WEFT_HOST_INLINE static void run(const Slots<SlotCount>& memory, const Block& block, Index first, Index last,
                                   Packed& packed, const Sink& sink) {
    constexpr Index shorter = cut.tall_bands < cut.bands ? cut.height - 1 : cut.height;
    const T* const right = Right::element(memory, block.batch, block.k, block.column);
    pack_right(right, block, packed);

    constexpr bool moves_on = Shape::batch > 1 || cut.depth < Shape::depth;
    const Index next_batch = is_last(block) ? std::min(block.batch + 1, Shape::batch - 1) : block.batch;
    const Index next_k = is_last(block) ? block.first_k : block.k + cut.depth;
    Lookahead<Right, cut.depth, std::min(cut.width, Shape::columns), cut.bands * panels> next_right(
        Right::element(memory, next_batch, next_k, block.column));
    Lookahead<Left, Shape::rows, cut.depth, cut.bands * panels> next_left(Left::element(memory, next_batch, 0, next_k));

    for (Index band = first; band < last; ++band) {
      const Index row = cut.first_row(band);
      const Index rows = cut.first_row(band + 1) - row;
      const C* const a = left_band(memory, block, band, first, last, packed);
      C* const sums = sink.sums_of(band);
      for_each_panel(block, [&]<int Width>(Index j) {
        if constexpr (moves_on) next_right.fetch_share();
        if constexpr (moves_on && Shape::rows * cut.depth <= (32 << 10)) next_left.fetch_share();
        sink.template expect<Width>(row, j);
        const C* const b = right_panel<Width>(right, packed, j);
        if (rows > shorter) {
          TileOf<cut.height, Width>::multiply(a, b, depth_of(block), sums + j, block.k > block.first_k);
        } else {
          TileOf<shorter, Width>::multiply(a, b, depth_of(block), sums + j, block.k > block.first_k);
        }
      });
      sink.take(row, rows, sums);
    }
  }

 private:
  static Index depth_of(const Block& block) {
    return cut.depth == Shape::depth ? Shape::depth : std::min(cut.depth, block.last_k - block.k);
  }

  /// Calls `f<Width>(j)` for each panel of the block, with its first column there.
  template <class F>
  WEFT_HOST_INLINE static void for_each_panel(const Block& block, const F& f) {
    constexpr int rest = Shape::columns % panel;
    Index j = 0;
    if constexpr (Shape::columns >= panel) {
      for (; j + panel <= columns_of(block); j += panel) f.template operator()<panel>(j);
    }
    if constexpr (rest > 0) {
      if (j < columns_of(block)) f.template operator()<rest>(j);
    }
  }

  WEFT_HOST_INLINE static void pack_right(const T* right, const Block& block, Packed& packed) {
    for_each_panel(block, [&]<int Width>([[maybe_unused]] Index j) {
      if constexpr (packs_panel<Width>) {
        pack_panel<Width, Right::row_stride, Right::column_stride>(right + j * Right::column_stride, depth_of(block),
                                                                   packed.right + j * cut.depth);
      }
    });
  }

  template <int Width>
  WEFT_HOST_INLINE static const C* right_panel([[maybe_unused]] const T* right, [[maybe_unused]] const Packed& packed,
                                               Index j) {
    if constexpr (packs_panel<Width>) {
      return packed.right + j * cut.depth;
    } else {
      return right + j;
    }
  }

  /// Where tiles find `band`, which is one of those from `first` to `last`.
  template <int SlotCount>
  WEFT_HOST_INLINE static const C* left_band(const Slots<SlotCount>& memory, const Block& block, Index band,
                                             [[maybe_unused]] Index first, [[maybe_unused]] Index last,
                                             [[maybe_unused]] Packed& packed) {
    const T* const left = Left::element(memory, block.batch, cut.first_row(band), block.k);
    if constexpr (packs_left) {
      const Index start = band - (band - first) % packed_bands;
      const Index rows = cut.first_row(std::min(start + packed_bands, last)) - cut.first_row(start);
      if (band == start) {
        pack_runs<Shape::deep ? Left::column_stride : Left::row_stride, left_pitch>(
            left, Shape::deep ? depth_of(block) : rows, Shape::deep ? rows : depth_of(block), packed.left);
      }
      return packed.left + (cut.first_row(band) - cut.first_row(start)) * left_row;
    } else {
      return left;
    }
  }
};

}  // namespace weft::detail::cpu
