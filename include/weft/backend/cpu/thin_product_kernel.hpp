// The CPU kernel of a product with only a few rows, or a few columns. Its time goes to reading the other operand, so it
// reads that once and packs nothing of it. It follows several streams that lie far apart: a processor's own prefetcher
// then keeps more reads in flight than it does for one, and more than prefetch instructions achieve.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/blocking.hpp"
#include "weft/backend/cpu/epilogue.hpp"
#include "weft/backend/cpu/matrices.hpp"

namespace weft::detail::cpu {

/// It multiplies `few` vectors by one matrix of `depth` by `length`. A unit of work is a run of that length, in
/// one part of the depth.
template <Index Batch, Index Rows, Index Columns, int SlotCount, class... Steps>
class ThinProductKernel {
  using T = typename ProductStep<Steps...>::Type;
  using Sum = Compute<T>;
  static constexpr int lanes = simd::lanes_for(sizeof(Sum));
  using V = simd::Lanes<Sum, lanes>;
  static constexpr Index depth = ProductStep<Steps...>::immediate;
  using Left = Matrices<LeftStep<Steps...>, Rows, depth>;
  using Right = Matrices<RightStep<Steps...>, depth, Columns>;

  static constexpr bool has_few_rows = Rows <= Columns;
  static constexpr Index few = has_few_rows ? Rows : Columns;
  static constexpr Index length = has_few_rows ? Columns : Rows;
  using Vectors = std::conditional_t<has_few_rows, Left, Right>;
  using Matrix = std::conditional_t<has_few_rows, Right, Left>;
  using Stored = typename Matrix::Stored;
  static constexpr Index depth_stride = has_few_rows ? Right::row_stride : Left::column_stride;
  static constexpr Index length_stride = has_few_rows ? Right::column_stride : Left::row_stride;
  static constexpr bool takes_dots = depth_stride <= 1 && (length == 1 || length_stride > 1);

  /// Threads that shared short lines would each fetch the others' pieces too, and be slower than one. So they share a
  /// large matrix by its depth, in a fixed number of parts, which keeps the sums the same on any number of threads.
  static constexpr bool has_short_lines = has_few_rows && !takes_dots && length <= 4096;
  static constexpr Index parts =
      has_short_lines && Batch == 1 && depth % 4 == 0 && depth >= 256 && depth * length >= 4 * worth_fetching ? 4 : 1;
  static constexpr Index part_depth = depth / parts;
  static constexpr Index padded_length = round_up(length, 64);

  /// A single column of results lies as a row does.
  using Finish = Epilogue<few == 1 ? length : Columns, SlotCount, Steps...>;
  using Memory = typename Finish::Memory;

  static constexpr Index unit_length = 64;
  static constexpr Index units_per_matrix = ceil_div(length, unit_length);
  /// The sums of this many units stay in the second-level cache. Shorter runs would keep restarting the streams.
  static constexpr Index units_at_once =
      even_part(units_per_matrix, ceil_div(256 << 10, few* unit_length* Index{sizeof(Sum)}));
  static constexpr Index padded_depth = round_up(depth, lanes);

  struct Scratch {
    alignas(64) Sum vectors[few][padded_depth];
    alignas(64) Sum sums[few][units_at_once * unit_length];
  };

  static void read_vectors(const Memory& memory, Index batch, Scratch& scratch) {
    constexpr Index between = has_few_rows ? Left::row_stride : Right::column_stride;
    constexpr Index step = has_few_rows ? Left::column_stride : Right::row_stride;
    for (Index i = 0; i < few; ++i) {
      const auto* const from = Vectors::fetch(memory, {batch, 0, 0}) + i * between;
      simd::for_each_vector<lanes, depth>([&]<int Count>(Index k) {
        const auto element = [&](int lane) { return simd::load_as<T, 1>(from + (k + lane) * step)[0]; };
        simd::store<lanes>(scratch.vectors[i] + k, step == 1 ? simd::load_as<T, lanes, Count>(from + k)
                                                             : simd::generate<Sum, lanes, Count>(element));
      });
    }
  }

  /// For a matrix that runs along the depth: the dot products of `Lines` of its lines, which are the sums from
  /// `j` on that lie so far `apart`.
  template <Index Lines>
  WEFT_HOST_INLINE static void take_dots(const Stored* lines, Index j, Index apart, Scratch& scratch) {
    V sums[Lines * few];
    WEFT_HOST_UNROLL
    for (V& sum : sums) sum = 0;
    simd::for_each_vector<lanes, depth>([&]<int Count>(Index k) {
      WEFT_HOST_UNROLL
      for (Index line = 0; line < Lines; ++line) {
        const V x = simd::load_as<T, lanes, Count>(lines + line * apart * length_stride + k);
        WEFT_HOST_UNROLL
        for (Index i = 0; i < few; ++i)
          sums[line * few + i] = multiply_add(x, simd::load<lanes>(scratch.vectors[i] + k), sums[line * few + i]);
      }
    });
    WEFT_HOST_UNROLL
    for (Index i = 0; i < Lines * few; ++i)
      scratch.sums[i % few][j + i / few * apart] = combine_lanes<Reduction::sum>(sums[i])[0];
  }

  /// For any other: adds multiples of `Lines` of its lines, from number `k` on and `Apart` apart, to `count` sums.
  /// The first lines of a part start the sums.
  template <Index Lines, Index Apart>
  WEFT_HOST_INLINE static void add_lines(const Stored* lines, Index k, Index count, Scratch& scratch) {
    const bool starts = k % part_depth == 0;
    const auto add = [&]<int Count>(Index j) {
      V sums[few];
      WEFT_HOST_UNROLL
      for (Index line = 0; line < Lines; ++line) {
        const V x = simd::load_as<T, lanes, Count>(lines + line * Apart * depth_stride + j);
        WEFT_HOST_UNROLL
        for (Index i = 0; i < few; ++i) {
          const V factor = scratch.vectors[i][k + line * Apart];
          sums[i] = line == 0 ? x * factor : multiply_add(x, factor, sums[i]);
        }
      }
      WEFT_HOST_UNROLL
      for (Index i = 0; i < few; ++i)
        simd::store<lanes>(scratch.sums[i] + j, starts ? sums[i] : sums[i] + simd::load<lanes>(scratch.sums[i] + j));
    };
    Index j = 0;
    for (; length >= lanes && j + lanes <= count; j += lanes) add.template operator()<lanes>(j);
    if constexpr (length % lanes > 0) {
      if (j < count) add.template operator()<length % lanes>(j);
    }
  }

  WEFT_HOST_INLINE static void multiply(const Stored* matrix, [[maybe_unused]] Index part, Index count,
                                        Scratch& scratch) {
    if constexpr (takes_dots) {
      constexpr Index lines = few * 4 < room.registers - few ? 4 : 2;
      const Index apart = count / lines;
      for (Index j = 0; length >= lines && j < apart; ++j)
        take_dots<lines>(matrix + j * length_stride, j, apart, scratch);
      for (Index j = apart * lines; length % lines > 0 && j < count; ++j)
        take_dots<1>(matrix + j * length_stride, j, 1, scratch);
    } else {
      constexpr Index lines = std::min<Index>(depth, 4);
      constexpr Index apart = part_depth / lines;
      constexpr Index rest = part_depth % lines;
      const Index first = part * part_depth;
      const Index last = first + part_depth - rest;
      for (Index k = first; k < first + apart; ++k)
        add_lines<lines, apart>(matrix + k * depth_stride, k, count, scratch);
      if constexpr (rest > 0) add_lines<rest, 1>(matrix + last * depth_stride, last, count, scratch);
    }
  }

  WEFT_HOST_INLINE static void finish(const Memory& memory, Index batch, Index first, Index count,
                                      const Scratch& scratch) {
    if constexpr (has_few_rows || few == 1) {
      for (Index i = 0; i < few; ++i) Finish::finish(memory, scratch.sums[i], batch * few + i, first, count);
    } else {
      for (Index j = 0; j < count; ++j) {
        alignas(64) Sum row[round_up(few, lanes)];
        simd::for_each_vector<lanes, few>([&]<int Count>(Index i) {
          simd::store<lanes>(row + i,
                             simd::generate<Sum, lanes, Count>([&](int lane) { return scratch.sums[i + lane][j]; }));
        });
        Finish::finish(memory, row, batch * Rows + first + j, 0, few);
      }
    }
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = Memory::of(addresses);
    auto& scratch = *static_cast<Scratch*>(addresses[SlotCount + own_scratch]);
    for (Index batch = -1; unit < last_unit;) {
      const Index part = unit / units_per_matrix % parts;
      if (const Index own = unit / units_per_matrix / parts; own != batch) read_vectors(memory, batch = own, scratch);
      const Index first = unit % units_per_matrix * unit_length;
      const Index count = std::min(std::min(last_unit - unit, units_at_once) * unit_length, length - first);
      multiply(Matrix::fetch(memory, {batch, 0, 0}) + first * length_stride, part, count, scratch);
      if constexpr (parts == 1) {
        finish(memory, batch, first, count, scratch);
      } else {
        for (Index i = 0; i < few; ++i)
          std::copy_n(scratch.sums[i], round_up(count, lanes), sums_of(addresses, part, i) + first);
      }
      unit += ceil_div(count, unit_length);
    }
  }

  static Sum* sums_of(void* const* addresses, Index part, Index row) {
    return static_cast<Sum*>(addresses[SlotCount + common_scratch]) + (part * few + row) * padded_length;
  }

  [[gnu::flatten]] static void join_parts(void* const* addresses, Index row, Index last_row) {
    const auto memory = Memory::of(addresses);
    for (; row < last_row; ++row)
      Finish::template finish<parts, few * padded_length>(memory, sums_of(addresses, 0, row), row, 0, length);
  }

 public:
  /// A dot product pays for adding up its lanes, so it needs some depth. Sums of lines need a whole vector.
  static constexpr bool fits =
      few <= 4 && (takes_dots ? depth >= 8 * few && depth >= lanes : depth * length >= 4096 && length >= lanes);

  static constexpr Entry entry() {
    Entry whole{{run, Batch * parts * units_per_matrix, Batch * length * (depth + few * Finish::steps)},
                sizeof(Scratch)};
    if constexpr (parts > 1) {
      whole.work.grain = units_per_matrix;
      whole.common_bytes = parts * few * padded_length * Index{sizeof(Sum)};
      whole.sequel = {join_parts, few, few * length * (parts + Finish::steps)};
    }
    return whole;
  }
};

}  // namespace weft::detail::cpu
