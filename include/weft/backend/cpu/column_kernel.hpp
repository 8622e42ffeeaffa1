// The CPU loops of a kernel that reduces an axis other than the last: each lane keeps the total of one column.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/staging.hpp"

namespace weft::detail::cpu {

/// Columns are read in strips of at most so many vectors, and blocks of so many rows, which keeps reads local and
/// rounding errors small.
inline constexpr Index strip_vectors = 32;
inline constexpr Index block_rows = 32;

/// `Tiles` is the `Staging` of a transposed operand, or else `Unstaged`.
template <Index Outer, Index Length, Index Inner, int SlotCount, class Tiles, class... Steps>
struct ColumnKernel {
  using B = Body<Tiles::slots, 1, Steps...>;
  using Memory = typename B::Memory;
  using Totals = typename B::Totals;
  static constexpr int lanes = B::lanes;
  static constexpr int tail = Inner % lanes;
  /// A unit is a vector's columns.
  static constexpr Index vectors = ceil_div(Inner, lanes);
  static constexpr Index strip = std::min(vectors, strip_vectors);
  /// Rows that lie a large power of two apart compete for the same sets of the cache, so fewer are read at once.
  static constexpr Index rows_at_once = Inner % 256 == 0 ? 4 : block_rows;
  static constexpr Index totals_bytes = vectors * Index{sizeof(Totals)};
  static constexpr Index parts = Outer == 1 ? parts_for(Length, totals_bytes) : 1;

  /// Calls `f` on each of the vectors from `first` to `last`, with its number among them and its cursor on `row`.
  template <class F>
  WEFT_HOST_INLINE static void across(Index row, Index first, Index last, const F& f) {
    if constexpr (Inner >= lanes) {
      for (Index vector = first; vector < std::min(last, Inner / lanes); ++vector) {
        f(vector - first, Cursor<Inner, lanes>{row, vector * lanes});
      }
    }
    if constexpr (tail > 0) {
      if (last == vectors) f(last - 1 - first, Cursor<Inner, tail>{row, Inner - tail});
    }
  }

  WEFT_HOST_INLINE static void add_block(const Memory& memory, Index first_row, Index last_row, Index first, Index last,
                                         Totals* totals) {
    Totals waiting[rows_at_once < block_rows ? strip : 1];
    for (Index row = first_row; row < last_row; row += rows_at_once) {
      const Index end = std::min(row + rows_at_once, last_row);
      across(row, first, last, [&](Index vector, auto at) {
        typename B::Values values;
        typename B::Carried carried;
        Totals block;
        B::template clear<0>(block);
        if (rows_at_once < block_rows && row > first_row) block = waiting[vector];
        for (; at.row < end; ++at.row) {
          if constexpr (Outer * Length * Inner >= worth_fetching)
            B::prefetch(memory, Cursor<Inner, 1>{at.row + rows_at_once, at.column});
          B::template visit<0>(memory, at, values, block, carried);
        }
        if (rows_at_once < block_rows && end < last_row) {
          waiting[vector] = block;
        } else {
          B::template merge<0>(totals[vector], block);
        }
      });
    }
  }

  static Memory memory_of(void* const* addresses) {
    Memory memory{};
    WEFT_HOST_UNROLL
    for (int slot = 0; slot < SlotCount; ++slot) memory.addresses[slot] = addresses[slot];
    return memory;
  }

  WEFT_HOST_INLINE static void finish(const Memory& memory, Index outer, Index first, Index last, Totals* totals) {
    across(outer, first, last, [&](Index vector, auto at) {
      for (Index part = 1; part < parts; ++part) B::template merge<0>(totals[vector], totals[part * vectors + vector]);
      typename B::Values values;
      B::template visit_lines<0, false>(memory, at, values, totals[vector]);
      B::template visit_lines<1, false>(memory, at, values, totals[vector]);
      B::write_lines(memory, at, values);
    });
  }

  static Totals* totals_of_parts(void* const* addresses) {
    return static_cast<Totals*>(addresses[SlotCount + common_scratch]);
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    Memory memory = memory_of(addresses);
    while (unit < last_unit) {
      const Index section = unit / vectors;  // A part, or else a place on the outer axes.
      const Index first = unit % vectors;
      const Index last = first + std::min({last_unit - unit, vectors - first, strip});
      Totals totals[strip];
      for (Index vector = 0; vector < last - first; ++vector) B::template clear<0>(totals[vector]);
      for (Index row = section * Length / parts, end = (section + 1) * Length / parts; row < end; row += block_rows) {
        const Index rows = std::min(block_rows, end - row);
        Tiles::fill(addresses, row, rows, first * lanes, std::min(last * lanes, Inner) - first * lanes,
                    memory.addresses);
        add_block(memory, row, row + rows, first, last, totals);
      }
      if constexpr (parts > 1) {
        std::copy_n(totals, last - first, totals_of_parts(addresses) + unit);
      } else {
        finish(memory, section, first, last, totals);
      }
      unit += last - first;
    }
  }

  [[gnu::flatten]] static void join_parts(void* const* addresses, Index first, Index last) {
    finish(memory_of(addresses), 0, first, last, totals_of_parts(addresses) + first);
  }

  static constexpr Entry entry() {
    constexpr Index steps = sizeof...(Steps);
    constexpr Index grain = ceil_div(cache_line, simd::register_bytes);
    Entry whole{{run, Outer * parts * vectors, Outer * Length * Inner * steps, grain}, Tiles::scratch_bytes};
    if constexpr (parts > 1) {
      whole.common_bytes = round_up(parts * totals_bytes, cache_line);
      whole.sequel = {join_parts, vectors, Inner * (parts + steps), grain};
    }
    return whole;
  }
};

template <Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
constexpr Entry column_entry() {
  if constexpr (transposed_columns<Steps...>() == Inner) {
    using Tiles = Staging<Outer * Length, Inner, block_rows, strip_vectors * lanes_of<Steps...>, SlotCount, Steps...>;
    return ColumnKernel<Outer, Length, Inner, SlotCount, Tiles, typename Tiles::template InPlaceOf<Steps>...>::entry();
  } else {
    return ColumnKernel<Outer, Length, Inner, SlotCount, Unstaged<SlotCount>, Steps...>::entry();
  }
}

}  // namespace weft::detail::cpu
