// The CPU kernel of a batched matrix product with a fused epilogue. A unit of work is one band of one block's columns,
// and it goes through the epilogue as soon as it is complete.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/body.hpp"
#include "weft/backend/cpu/product_loops.hpp"

namespace weft::detail::cpu {

template <Index Batch, Index Rows, Index Columns, int SlotCount, class... Steps>
class ProductKernel {
  using B = Body<SlotCount, 1, Steps...>;
  using Memory = typename B::Memory;
  using Product = ProductStep<Steps...>;
  static constexpr Index depth = Product::immediate;
  using Left = Matrices<typename Nth<Product::a, Steps...>::Type, Rows, depth>;
  using Right = Matrices<typename Nth<Product::b, Steps...>::Type, depth, Columns>;
  using C = Compute<typename Product::Type>;
  using Shape = ProductShape<C, Batch, Rows, Columns, depth, (Left::column_stride > 1)>;
  static constexpr Blocking cut = Shape::cut;
  static constexpr Index parts = Shape::parts;
  static constexpr Index blocks = ceil_div(Columns, cut.width);

  /// With no epilogue, tiles go straight to the result. Otherwise sums wait for the rest of the depth: a few bands of
  /// them in a thread's own memory, or if the depth is in parts, all of them where every thread can reach them.
  static constexpr bool direct = sizeof...(Steps) == 3 && std::is_same_v<C, typename Product::Type> && parts == 1;
  static constexpr bool waits_alone = !direct && parts == 1 && cut.depth < depth;
  static constexpr Index bands_at_once = waits_alone ? even_part(cut.bands, 64) : cut.bands;
  static constexpr Index stride = direct ? Columns : parts > 1 ? round_up(Columns, cache_line / sizeof(C)) : cut.width;
  using Loops = ProductLoops<Shape, Left, Right, stride, direct>;

  struct Scratch {
    typename Loops::Packed packed;
    alignas(64) C sums[(waits_alone ? bands_at_once : 1) * cut.height * cut.width];
  };

  template <int Count>
  WEFT_HOST_INLINE static void finish(const Memory& memory, const C* sums, Cursor<Columns, Count> cursor) {
    typename B::Values values;
    auto& total = at<Product::self>(values) = simd::load<B::lanes>(sums);
    for (Index part = 1; part < parts; ++part) total = total + simd::load<B::lanes>(sums + part * Rows * stride);
    B::visit(memory, cursor, values);
  }

  WEFT_HOST_INLINE static void finish_row(const Memory& memory, const C* sums, Index row, Index column, Index count) {
    constexpr int tail = Columns % B::lanes;
    Index j = 0;
    if constexpr (Columns >= B::lanes) {
      for (; j + B::lanes <= count; j += B::lanes) finish<B::lanes>(memory, sums + j, {row, column + j});
    }
    if constexpr (tail > 0) {
      if (j < count) finish<tail>(memory, sums + j, {row, Columns - tail});
    }
  }

  struct Sink {
    const Memory& memory;
    const Block& block;
    C* sums;  ///< Of the whole matrix, or else of the bands from `first_band` on.
    Index first_band;

    WEFT_HOST_INLINE C* sums_of(Index band) const {
      if constexpr (direct || parts > 1) return sums + cut.first_row(band) * stride + block.column;
      return sums + (waits_alone ? (band - first_band) * cut.height * stride : 0);
    }

    template <int Width>
    WEFT_HOST_INLINE void expect([[maybe_unused]] Index row, [[maybe_unused]] Index j) const {
      if constexpr (parts == 1 && Batch * Rows * Columns >= worth_fetching) {
        if (!direct && !Loops::is_last(block)) return;
        WEFT_HOST_UNROLL
        for (Index i = 0; i < cut.height; ++i)
          B::prefetch(memory, Cursor<Columns, Width>{block.batch * Rows + row + i, block.column + j});
      }
    }

    WEFT_HOST_INLINE void take([[maybe_unused]] Index row, [[maybe_unused]] Index rows,
                               [[maybe_unused]] const C* band) const {
      if constexpr (!direct && parts == 1) {
        for (Index i = 0; i < rows && Loops::is_last(block); ++i) {
          finish_row(memory, band + i * stride, block.batch * Rows + row + i, block.column, Loops::columns_of(block));
        }
      }
    }
  };

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = Memory::of(addresses);
    auto& scratch = *static_cast<Scratch*>(addresses[SlotCount + own_scratch]);
    while (unit < last_unit) {
      const Index band = unit % cut.bands;
      const Index count = std::min({last_unit - unit, cut.bands - band, bands_at_once});
      const Index batch = unit / (cut.bands * blocks * parts);
      const Index part = unit / (cut.bands * blocks) % parts;
      const Index k = part * Shape::part_depth;
      Block block{batch, unit / cut.bands % blocks * cut.width, k, k, std::min(k + Shape::part_depth, depth)};
      Sink sink{memory, block, scratch.sums, band};
      if constexpr (direct) sink.sums = static_cast<C*>(memory.addresses[Product::store]) + batch * Rows * Columns;
      if constexpr (parts > 1)
        sink.sums = static_cast<C*>(addresses[SlotCount + common_scratch]) + part * Rows * stride;
      for (; block.k < block.last_k; block.k += cut.depth)
        Loops::run(memory, block, band, band + count, scratch.packed, sink);
      unit += count;
    }
  }

  [[gnu::flatten]] static void join_parts(void* const* addresses, Index row, Index last_row) {
    const auto memory = Memory::of(addresses);
    const auto* const sums = static_cast<const C*>(addresses[SlotCount + common_scratch]);
    for (; row < last_row; ++row) finish_row(memory, sums + row * stride, row, 0, Columns);
  }

 public:
  static constexpr Entry entry() {
    constexpr Index steps = sizeof...(Steps);
    // A multiply-add costs a fraction of an operation that goes through memory.
    Entry whole{{run, Batch * parts * blocks * cut.bands, Batch * Rows * Columns * (depth / 2 + steps)},
                sizeof(Scratch)};
    if constexpr (parts > 1) {
      whole.common_bytes = parts * Rows * stride * Index{sizeof(C)};
      whole.sequel = {join_parts, Rows, Rows * Columns * (parts + steps)};
    }
    return whole;
  }
};

}  // namespace weft::detail::cpu
