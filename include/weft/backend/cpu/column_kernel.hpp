// The CPU loops of a kernel that reduces an axis other than the last: each lane keeps the total of one column.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/body.hpp"

namespace weft::detail::cpu {

template <Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
struct ColumnKernel {
  using B = Body<SlotCount, 1, Steps...>;
  using Memory = typename B::Memory;
  using Totals = typename B::Totals;
  static constexpr int lanes = B::lanes;
  static constexpr int tail = Inner % lanes;
  /// A unit is a vector's columns. Up to a strip of them are read together, in blocks of rows, which keeps reads local
  /// and rounding errors small.
  static constexpr Index vectors = ceil_div(Inner, lanes);
  static constexpr Index strip = std::min<Index>(vectors, 32);
  static constexpr Index block_rows = 32;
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

  WEFT_HOST_INLINE static void add_rows(const Memory& memory, Index row, Index last_row, Index first, Index last,
                                        Totals* totals) {
    for (Index vector = 0; vector < last - first; ++vector) B::template clear<0>(totals[vector]);
    for (; row < last_row; row += block_rows) {
      across(row, first, last, [&](Index vector, auto at) {
        typename B::Values values;
        typename B::Carried carried;
        Totals block;
        B::template clear<0>(block);
        for (const Index end = std::min(row + block_rows, last_row); at.row < end; ++at.row) {
          if constexpr (Outer * Length * Inner >= worth_fetching)
            B::prefetch(memory, Cursor<Inner, 1>{at.row + block_rows, at.column});
          B::template visit<0>(memory, at, values, block, carried);
        }
        B::template merge<0>(totals[vector], block);
      });
    }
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
    const auto memory = Memory::of(addresses);
    while (unit < last_unit) {
      const Index section = unit / vectors;  // A part, or else a place on the outer axes.
      const Index first = unit % vectors;
      const Index last = first + std::min({last_unit - unit, vectors - first, strip});
      Totals totals[strip];
      add_rows(memory, section * Length / parts, (section + 1) * Length / parts, first, last, totals);
      if constexpr (parts > 1) {
        std::copy_n(totals, last - first, totals_of_parts(addresses) + unit);
      } else {
        finish(memory, section, first, last, totals);
      }
      unit += last - first;
    }
  }

  [[gnu::flatten]] static void join_parts(void* const* addresses, Index first, Index last) {
    finish(Memory::of(addresses), 0, first, last, totals_of_parts(addresses) + first);
  }

  static constexpr Entry entry() {
    constexpr Index steps = sizeof...(Steps);
    constexpr Index grain = ceil_div(cache_line, simd::register_bytes);
    Entry whole{{run, Outer * parts * vectors, Outer * Length * Inner * steps, grain}};
    if constexpr (parts > 1) {
      whole.common_bytes = round_up(parts * totals_bytes, cache_line);
      whole.sequel = {join_parts, vectors, Inner * (parts + steps), grain};
    }
    return whole;
  }
};

}  // namespace weft::detail::cpu
