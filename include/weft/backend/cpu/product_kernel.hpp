// The CPU kernel of a batched matrix product with a fused epilogue. A unit of work is one band of one block's columns,
// and it goes through the epilogue as soon as it is complete.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/epilogue.hpp"
#include "weft/backend/cpu/product_loops.hpp"

namespace weft::detail::cpu {

/// The instruction for the product among `Steps`.
template <class... Steps>
using DotOf = simd::DotFor<typename ProductStep<Steps...>::Type, typename LeftStep<Steps...>::Type,
                           typename RightStep<Steps...>::Type>;

/// The problem that `matmul` poses. It `is_regular`: every matrix has the whole depth, and their rows are the result's.
template <Index Batch, Index Rows, Index Columns, class... Steps>
struct MatrixProduct {
  static constexpr Index depth = ProductStep<Steps...>::immediate;
  using Left = Matrices<LeftStep<Steps...>, Rows, depth>;
  using Right = Matrices<RightStep<Steps...>, depth, Columns>;
  using Shape = ProductShape<DotOf<Steps...>, Batch, Rows, Columns, depth, (Left::column_stride > 1)>;
  static constexpr bool is_regular = true;

  static Index depth_of(Index /*batch*/) { return depth; }
  /// In another problem it is negative for a row that has no place in the result.
  static Index result_row(Index batch, Index row) { return batch * Rows + row; }
};

/// `Problem` has the members of a `MatrixProduct`, and `Finish` is an `Epilogue`.
template <class Problem, class Finish>
class ProductKernel {
  using Shape = typename Problem::Shape;
  using Memory = typename Finish::Memory;
  using Sum = typename Finish::Sum;
  static constexpr Blocking cut = Shape::cut;
  static constexpr Index parts = Shape::parts;
  static constexpr Index blocks = ceil_div(Shape::columns, cut.width);
  static constexpr Index size = Shape::batch * Shape::rows * Shape::columns;

  /// With no epilogue, tiles go straight to the result. Otherwise sums wait for the rest of the depth: a few bands of
  /// them in a thread's own memory, or if the depth is in parts, all of them where every thread can reach them.
  static constexpr bool direct = Problem::is_regular && Finish::is_empty && parts == 1;
  static constexpr bool waits_alone = !direct && parts == 1 && Shape::block_depth < Shape::depth;
  static constexpr Index bands_at_once = waits_alone ? even_part(cut.bands, 64) : cut.bands;
  static constexpr Index stride = direct      ? Shape::columns
                                  : parts > 1 ? round_up(Shape::columns, cache_line / sizeof(Sum))
                                              : cut.width;
  using Loops = ProductLoops<Problem, typename Finish::Type, stride, direct>;

  struct Scratch {
    typename Loops::Packed packed;
    alignas(64) Sum sums[(waits_alone ? bands_at_once : 1) * cut.height * cut.width];
  };

  struct Sink {
    static constexpr bool fetches = parts == 1 && size >= worth_fetching;

    const Memory& memory;
    const Block& block;
    Sum* sums;  ///< Of the whole matrix, or else of the bands from `first_band` on.
    Index first_band;

    WEFT_HOST_INLINE Sum* sums_of(Index band) const {
      if constexpr (direct || parts > 1) return sums + cut.first_row(band) * stride + block.column;
      return sums + (waits_alone ? (band - first_band) * cut.height * stride : 0);
    }

    /// Neighbouring tiles that are narrower than a piece share out its rows.
    WEFT_HOST_INLINE void expect([[maybe_unused]] Index row, [[maybe_unused]] Index j,
                                 [[maybe_unused]] Prefetches& wanted) const {
      if constexpr (fetches) {
        constexpr Index sharing =
            std::clamp<Index>(Prefetches::piece_bytes / sizeof(Sum), cut.panel, cut.width) / cut.panel;
        const Index turn = j / cut.panel % sharing;
        for (Index i = turn; i < cut.height && (direct || Loops::is_last(block)); i += sharing) {
          Finish::template expect<sharing * cut.panel>(memory, Problem::result_row(block.batch, row + i),
                                                       block.column + j - turn * cut.panel, wanted);
        }
      }
    }

    WEFT_HOST_INLINE void take([[maybe_unused]] Index row, [[maybe_unused]] Index rows,
                               [[maybe_unused]] const Sum* band) const {
      if constexpr (!direct && parts == 1) {
        for (Index i = 0; i < rows && Loops::is_last(block); ++i) {
          if (const Index place = Problem::result_row(block.batch, row + i); Problem::is_regular || place >= 0)
            Finish::finish(memory, band + i * stride, place, block.column, Loops::columns_of(block));
        }
      }
    }
  };

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = Memory::of(addresses);
    auto& scratch = *static_cast<Scratch*>(addresses[Finish::slots + own_scratch]);
    while (unit < last_unit) {
      const Index band = unit % cut.bands;
      const Index count = std::min({last_unit - unit, cut.bands - band, bands_at_once});
      const Index batch = unit / (cut.bands * blocks * parts);
      const Index part = unit / (cut.bands * blocks) % parts;
      const Index k = part * Shape::part_depth;
      Block block{batch, unit / cut.bands % blocks * cut.width, k, k,
                  std::min(k + Shape::part_depth, Problem::depth_of(batch))};
      Sink sink{memory, block, scratch.sums, band};
      if constexpr (direct)
        sink.sums = static_cast<Sum*>(memory.addresses[Finish::Product::store]) + batch * Shape::rows * stride;
      if constexpr (parts > 1)
        sink.sums = static_cast<Sum*>(addresses[Finish::slots + common_scratch]) + part * Shape::rows * stride;
      do {  // A matrix of no depth still has its zeros.
        Loops::run(memory, block, band, band + count, scratch.packed, sink);
        block.k += Shape::block_depth;
      } while (block.k < block.last_k);
      unit += count;
    }
  }

  [[gnu::flatten]] static void join_parts(void* const* addresses, Index row, Index last_row) {
    const auto memory = Memory::of(addresses);
    const auto* const sums = static_cast<const Sum*>(addresses[Finish::slots + common_scratch]);
    for (; row < last_row; ++row)
      Finish::template finish<parts, Shape::rows * stride>(memory, sums + row * stride, row, 0, Shape::columns);
  }

 public:
  static constexpr Entry entry() {
    // A multiply-add costs a fraction of an operation that goes through memory.
    Entry whole{{run, Shape::batch * parts * blocks * cut.bands, size * (Shape::depth / 2 + Finish::steps)},
                sizeof(Scratch)};
    if constexpr (parts > 1) {
      whole.common_bytes = parts * Shape::rows * stride * Index{sizeof(Sum)};
      whole.sequel = {join_parts, Shape::rows, size * (parts + Finish::steps)};
    }
    return whole;
  }
};

}  // namespace weft::detail::cpu
