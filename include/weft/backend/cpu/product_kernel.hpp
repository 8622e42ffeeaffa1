// The CPU loops of a batched matrix product with a fused epilogue.
//
// A block of the right operand stays in cache while bands of the left go past it. A unit of work is one band of one
// block's columns, and it goes through the epilogue as soon as it is complete.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/blocking.hpp"
#include "weft/backend/cpu/body.hpp"
#include "weft/backend/cpu/pack.hpp"
#include "weft/backend/cpu/tile.hpp"

namespace weft::detail::cpu {

template <Index Batch, Index Rows, Index Columns, int SlotCount, class... Steps>
class ProductKernel {
  using B = Body<SlotCount, 1, Steps...>;
  using Memory = typename B::Memory;
  using Product = ProductStep<Steps...>;
  static constexpr Index depth = Product::immediate;
  using Left = Matrices<typename Nth<Product::a, Steps...>::Type, Rows, depth>;
  using Right = Matrices<typename Nth<Product::b, Steps...>::Type, depth, Columns>;
  using T = typename Product::Type;
  using C = Compute<T>;

  static constexpr int lanes = simd::lanes_for(sizeof(C));
  static constexpr bool deep = Left::column_stride > 1;
  static constexpr Blocking cut = blocking_for(Rows, Columns, depth, lanes, sizeof(C), deep);
  static constexpr Index blocks = ceil_div(Columns, cut.width);
  static constexpr int panel = static_cast<int>(cut.panel);
  static constexpr Index panels = cut.width / panel;
  static constexpr int last_panel = Columns % panel;

  /// With no epilogue, tiles go straight to the result. Otherwise their sums wait in scratch memory.
  static constexpr bool direct = sizeof...(Steps) == 3 && !NarrowFloat<T>;
  static constexpr Index sums_stride = direct ? Columns : cut.width;
  static constexpr Index bands_at_once = direct || cut.depth == depth ? cut.bands : even_part(cut.bands, 64);
  static constexpr Index waiting_bands = direct ? 0 : cut.depth == depth ? 1 : bands_at_once;

  /// An operand is packed if tiles cannot read it as it lies, or if they will read it often enough to repay a copy.
  static constexpr bool packs_left = NarrowFloat<T> || (deep && Left::column_stride >= 512 && panels >= 8);
  static constexpr bool packs_right = NarrowFloat<T> || (Right::column_stride != 1 && Columns > 1) ||
                                      (cut.bands >= 24 && panels > 1 && Right::row_stride * cut.depth > 4096);
  template <int Width>
  static constexpr bool packs_panel = packs_right || Width % lanes != 0;

  /// The left operand is packed several bands at a time. An odd number of cache lines spreads it over the cache.
  static constexpr Index packed_bands = std::min<Index>(cut.bands, deep ? 16 : 1);
  static constexpr Index left_pitch = round_up(deep ? packed_bands * cut.height : cut.depth, 32) + 16;
  static constexpr Index left_row = !packs_left ? Left::row_stride : deep ? 1 : left_pitch;
  static constexpr Index left_step = !packs_left ? Left::column_stride : deep ? left_pitch : 1;

  struct Scratch {
    alignas(64) C right[cut.depth * cut.width];
    alignas(64) C left[packs_left ? (deep ? cut.depth : cut.height) * left_pitch : 1];
    alignas(64) C sums[waiting_bands * cut.height * cut.width + B::lanes];
  };

  /// A block of the right operand.
  struct Block {
    Index batch;
    Index column;
    Index k;

    Index columns() const { return blocks == 1 ? Columns : std::min(cut.width, Columns - column); }
    Index span() const { return cut.depth == depth ? depth : std::min(cut.depth, depth - k); }
    bool is_last() const { return cut.depth == depth || k + cut.depth >= depth; }
    /// The one that is likely to follow.
    Block next() const {
      return is_last() ? Block{std::min(batch + 1, Batch - 1), column, 0} : Block{batch, column, k + cut.depth};
    }
  };

  /// Calls `f<Width>(j)` for each panel of the block, with its first column there.
  template <class F>
  WEFT_HOST_INLINE static void for_each_panel(const Block& block, const F& f) {
    Index j = 0;
    if constexpr (Columns >= panel) {
      for (; j + panel <= block.columns(); j += panel) f.template operator()<panel>(j);
    }
    if constexpr (last_panel > 0) {
      if (j < block.columns()) f.template operator()<last_panel>(j);
    }
  }

  WEFT_HOST_INLINE static void pack_right(const T* right, const Block& block, Scratch& scratch) {
    for_each_panel(block, [&]<int Width>([[maybe_unused]] Index j) {
      if constexpr (packs_panel<Width>) {
        pack_panel<Width, Right::row_stride, Right::column_stride>(right + j * Right::column_stride, block.span(),
                                                                   scratch.right + j * cut.depth);
      }
    });
  }

  /// Where tiles find `band`, which is one of those from `first` to `last`.
  WEFT_HOST_INLINE static const C* left_band(const Memory& memory, const Block& block, Index band,
                                             [[maybe_unused]] Index first, [[maybe_unused]] Index last,
                                             [[maybe_unused]] Scratch& scratch) {
    const T* const left = Left::element(memory, block.batch, cut.first_row(band), block.k);
    if constexpr (packs_left) {
      const Index start = band - (band - first) % packed_bands;
      if (band == start) {
        const Index rows = cut.first_row(std::min(band + packed_bands, last)) - cut.first_row(band);
        pack_runs<deep ? Left::column_stride : Left::row_stride, left_pitch>(left, deep ? block.span() : rows,
                                                                             deep ? rows : block.span(), scratch.left);
      }
      return scratch.left + (cut.first_row(band) - cut.first_row(start)) * left_row;
    } else {
      return left;
    }
  }

  template <Index Height, int Width>
  using TileOf =
      Tile<C, Height, direct ? Width : round_up(Width, lanes), left_row, left_step,
           packs_panel<Width> ? round_up(Width, lanes) : Right::row_stride, sums_stride, depth % unrolled_depth != 0>;

  template <int Count>
  WEFT_HOST_INLINE static void finish(const Memory& memory, const C* sums, Cursor<Columns, Count> cursor) {
    typename B::Values values;
    typename B::Totals totals;
    typename B::Carried carried;
    at<Product::self>(values) = simd::load<B::lanes>(sums);
    B::template visit<0>(memory, cursor, values, totals, carried);
  }

  WEFT_HOST_INLINE static void finish_row(const Memory& memory, const Block& block, Index row, const C* sums) {
    constexpr int tail = Columns % B::lanes;
    Index j = 0;
    if constexpr (Columns >= B::lanes) {
      for (; j + B::lanes <= block.columns(); j += B::lanes)
        finish<B::lanes>(memory, sums + j, {row, block.column + j});
    }
    if constexpr (tail > 0) {
      if (j < block.columns()) finish<tail>(memory, sums + j, {row, Columns - tail});
    }
  }

  WEFT_HOST_INLINE static void run_block(const Memory& memory, const Block& block, Index first, Index last,
                                         Scratch& scratch) {
    constexpr Index shorter = cut.tall_bands < cut.bands ? cut.height - 1 : cut.height;
    constexpr bool moves_on = Batch > 1 || cut.depth < depth;
    constexpr Index tiles = bands_at_once * panels;
    const T* const right = Right::element(memory, block.batch, block.k, block.column);
    pack_right(right, block, scratch);

    const Block next = block.next();
    Lookahead<Right, cut.depth, std::min(cut.width, Columns), tiles> next_right(
        Right::element(memory, next.batch, next.k, next.column));
    Lookahead<Left, std::min(bands_at_once * cut.height, Rows), cut.depth, tiles> next_left(
        Left::element(memory, next.batch, cut.first_row(first), next.k));
    for (Index band = first; band < last; ++band) {
      const Index rows = cut.first_row(band + 1) - cut.first_row(band);
      const Index row = block.batch * Rows + cut.first_row(band);
      const C* const a = left_band(memory, block, band, first, last, scratch);
      C* sums = scratch.sums + (waiting_bands > 1 ? (band - first) * cut.height * cut.width : 0);
      if constexpr (direct) sums = memory.template target<Product>() + row * Columns + block.column;

      for_each_panel(block, [&]<int Width>(Index j) {
        if (moves_on) next_right.fetch_share();
        if (moves_on && Rows * cut.depth <= (32 << 10)) next_left.fetch_share();
        if (direct || block.is_last()) {
          for (Index r = 0; r < shorter; ++r) B::prefetch(memory, Cursor<Columns, Width>{row + r, block.column + j});
          if (rows > shorter) B::prefetch(memory, Cursor<Columns, Width>{row + shorter, block.column + j});
        }
        const C* b = scratch.right + j * cut.depth;
        if constexpr (!packs_panel<Width>) b = right + j;
        (rows > shorter ? TileOf<cut.height, Width>::multiply : TileOf<shorter, Width>::multiply)(
            a, b, block.span(), sums + j, block.k > 0);
      });
      if constexpr (!direct) {
        for (Index r = 0; r < rows && block.is_last(); ++r) finish_row(memory, block, row + r, sums + r * cut.width);
      }
    }
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = B::memory_of(addresses);
    auto& scratch = *static_cast<Scratch*>(addresses[SlotCount]);
    while (unit < last_unit) {
      const Index band = unit % cut.bands;
      const Index count = std::min({last_unit - unit, cut.bands - band, bands_at_once});
      Block block{unit / cut.bands / blocks, unit / cut.bands % blocks * cut.width, 0};
      for (; block.k < depth; block.k += cut.depth) run_block(memory, block, band, band + count, scratch);
      unit += count;
    }
  }

 public:
  /// A multiply-add costs a fraction of an operation that goes through memory.
  static constexpr Entry entry{run, Batch* blocks* cut.bands,
                               Batch* Rows* Columns*(depth / 2 + Index{sizeof...(Steps)}), 1, sizeof(Scratch)};
};

}  // namespace weft::detail::cpu
