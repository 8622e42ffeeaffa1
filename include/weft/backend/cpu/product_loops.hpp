// The loops of a matrix product around its tiles: a block of the right operand stays in cache while bands of the left
// go past it.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/blocking.hpp"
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

/// `Problem` is as for `ProductKernel`, and `T` is the product's type. Rows of sums are `Stride` apart, and have room
/// for whole vectors unless they are `Tight`.
template <class Problem, class T, Index Stride, bool Tight>
class ProductLoops {
  using Shape = typename Problem::Shape;
  using Left = typename Problem::Left;
  using Right = typename Problem::Right;
  using Dot = typename Shape::Dot;
  using Word = typename Dot::Word;
  using Pack = Packer<Dot, T>;
  static constexpr int lanes = Dot::V::lanes;
  static constexpr Blocking cut = Shape::cut;
  static constexpr int panel = static_cast<int>(cut.panel);
  static constexpr Index panels = cut.width / panel;

  /// An operand is packed if tiles cannot read it as it lies, or if they will read it often enough to repay a copy.
  template <class Operand>
  static constexpr bool holds_words = std::is_same_v<typename Operand::Stored, Word> && std::is_same_v<T, Word>;
  static constexpr bool packs_left =
      !holds_words<Left> || (Left::room == 0 && Shape::deep && Left::column_stride >= 512 && panels >= 8);
  static constexpr bool packs_right = !holds_words<Right> || Right::room > 0 || Right::column_stride > 1 ||
                                      (cut.bands >= 24 && panels > 1 && Right::row_stride * cut.depth > 4096);
  template <int Width>
  static constexpr bool packs_panel = packs_right || Width % lanes != 0;

  static constexpr Index left_pitch = Shape::pitch_for(Shape::deep ? Shape::packed_rows : cut.depth);
  static constexpr Index left_row = !packs_left ? Left::row_stride : Shape::deep ? 1 : left_pitch;
  static constexpr Index left_step = !packs_left ? Left::column_stride : Shape::deep ? left_pitch : 1;
  /// The rows of a packed panel, of which the first is for `Packer::cancel_offset`.
  static constexpr Index panel_rows = 1 + round_up(cut.depth, lanes);

  static constexpr bool is_ragged = !Problem::is_regular || ceil_div(Shape::depth, Dot::terms) % unrolled_depth != 0;
  template <Index Height, int Width>
  using TileOf = Tile<Dot, Height, Tight ? Width : round_up(Width, lanes), left_row, left_step,
                      packs_panel<Width> ? round_up(Width, lanes) : Right::row_stride, Stride, is_ragged>;

  template <class Operand>
  static constexpr bool is_worth_fetching(Index size) {
    return Operand::room == 0 && Shape::batch * Shape::depth * size >= 4 * worth_fetching;
  }
  static constexpr bool fetches_left = is_worth_fetching<Left>(Shape::rows);
  static constexpr bool fetches_right =
      is_worth_fetching<Right>(Shape::columns) &&
      (Shape::batch > 1 || Shape::block_depth < Shape::depth || cut.width < Shape::columns);

 public:
  struct Packed {
    alignas(64) Word right[panel_rows * cut.width];
    alignas(64) Word left[packs_left ? (Shape::deep ? cut.depth : cut.height) * left_pitch : 1];
    alignas(64) typename Left::Stored gathered_left[Left::room + 1];
    alignas(64) typename Right::Stored gathered_right[Right::room + 1];
  };

  static Index columns_of(const Block& block) {
    return cut.width >= Shape::columns ? Shape::columns : std::min(cut.width, Shape::columns - block.column);
  }
  static bool is_last(const Block& block) {
    return Shape::block_depth == Shape::depth || block.k + Shape::block_depth >= block.last_k;
  }

  /// Multiplies bands `first` to `last` by the block. `sink` says where a band's sums go, and hears of each tile
  /// before it is made and of each band after.
  template <int SlotCount, class Sink>
  WEFT_HOST_INLINE static void run(const Slots<SlotCount>& memory, const Block& block, Index first, Index last,
                                   Packed& packed, const Sink& sink) {
    pack_right(memory, block, packed);
    const Block next = after(block);
    Lookahead<Right, Shape::block_depth, std::min(cut.width, Shape::columns), std::min<Index>(cut.bands, 64) * panels>
        next_right;
    Lookahead<Left, Shape::packed_rows, Shape::block_depth, Shape::packed_bands * panels> next_left;
    const Word* left = nullptr;

    for (Index band = first; band < last; ++band) {
      const Index row = cut.first_row(band);
      const Index rows = cut.first_row(band + 1) - row;
      if ((band - first) % Shape::packed_bands == 0) {
        const Index end = std::min(band + Shape::packed_bands, last);
        left = left_rows(memory, {block.batch, row, block.k, cut.first_row(end) - row, depth_of(block)}, packed);
        if constexpr (fetches_left) {
          next_left.start(Left::fetch(memory, end < last ? Part{block.batch, cut.first_row(end), block.k}
                                                         : Part{next.batch, cut.first_row(first), next.k}));
        }
      }
      if constexpr (fetches_right) {
        if (band == std::max(first, last - 64))
          next_right.start(Right::fetch(memory, {next.batch, next.k, next.column}));
      }
      Word* const sums = sink.sums_of(band);
      for_each_panel(block, [&]<int Width>(Index j) {
        const Word* const right = right_panel<Width>(memory, block, packed, j);
        if constexpr (fetches_left || fetches_right || Sink::fetches) {
          Prefetches wanted;
          if constexpr (fetches_right) next_right.add_share(wanted);
          if constexpr (fetches_left) next_left.add_share(wanted);
          sink.expect(row, j, wanted);
          multiply<Width>(rows, left, right, block, sums + j, wanted);
        } else {
          multiply<Width>(rows, left, right, block, sums + j);
        }
      });
      sink.take(row, rows, sums);
      left += rows * left_row;
    }
  }

 private:
  static Index depth_of(const Block& block) {
    if constexpr (Problem::is_regular && Shape::block_depth == Shape::depth) return Shape::depth;
    return std::min(Shape::block_depth, block.last_k - block.k);
  }

  /// The block that is likely to come next.
  static Block after(Block block) {
    if (!is_last(block)) return {block.batch, block.column, block.k + Shape::block_depth, block.first_k, block.last_k};
    block.k = block.first_k;
    block.column += cut.width;
    if (block.column < Shape::columns) return block;
    return {std::min(block.batch + 1, Shape::batch - 1), 0, block.k, block.first_k, block.last_k};
  }

  template <int Width>
  WEFT_HOST_INLINE static void multiply(Index rows, const Word* a, const Word* b, const Block& block, Word* sums,
                                        const auto&... wanted) {
    constexpr Index shorter = cut.tall_bands < cut.bands ? cut.height - 1 : cut.height;
    const Index words = ceil_div(depth_of(block), Dot::terms);
    if (rows > shorter) {
      TileOf<cut.height, Width>::multiply(a, b, words, sums, block.k > block.first_k, wanted...);
    } else {
      TileOf<shorter, Width>::multiply(a, b, words, sums, block.k > block.first_k, wanted...);
    }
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

  template <int SlotCount>
  WEFT_HOST_INLINE static void pack_right(const Slots<SlotCount>& memory, const Block& block, Packed& packed) {
    for_each_panel(block, [&]<int Width>([[maybe_unused]] Index j) {
      if constexpr (packs_panel<Width>) {
        constexpr Index pitch = round_up(Width, lanes);
        const Part part{block.batch, block.k, block.column + j, depth_of(block), Width};
        Word* const to = packed.right + j * panel_rows + pitch;
        Pack::template panel<Width, Right::row_stride, Right::column_stride>(
            Right::fetch(memory, part, packed.gathered_right), part.rows, to);
        if constexpr (Dot::left_offset != 0) Pack::template cancel_offset<pitch>(to, ceil_div(part.rows, Dot::terms));
      }
    });
  }

  template <int Width, int SlotCount>
  WEFT_HOST_INLINE static const Word* right_panel([[maybe_unused]] const Slots<SlotCount>& memory,
                                                  [[maybe_unused]] const Block& block,
                                                  [[maybe_unused]] const Packed& packed, Index j) {
    if constexpr (packs_panel<Width>) {
      return packed.right + j * panel_rows + round_up(Width, lanes);
    } else {
      return Right::fetch(memory, {block.batch, block.k, block.column + j});
    }
  }

  /// Where tiles find a part of the left operand.
  template <int SlotCount>
  WEFT_HOST_INLINE static const Word* left_rows(const Slots<SlotCount>& memory, const Part& part, Packed& packed) {
    const auto* const left = Left::fetch(memory, part, packed.gathered_left);
    if constexpr (packs_left) {
      Pack::template band<Left::row_stride, Left::column_stride, left_pitch>(left, part.rows, part.columns,
                                                                             packed.left);
      return packed.left;
    } else {
      return left;
    }
  }
};

}  // namespace weft::detail::cpu
