// The CPU loops of a kernel that reduces an axis other than the last: each lane keeps the total of one column.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/body.hpp"

namespace weft::detail::cpu {

template <Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
struct ColumnKernel {
  using B = Body<SlotCount, 1, Steps...>;
  static constexpr int lanes = B::lanes;
  static constexpr int tail = Inner % lanes;
  /// A unit is a vector's columns. Up to a strip of them are read together, in blocks of rows, which keeps reads local
  /// and rounding errors small.
  static constexpr Index vectors = ceil_div(Inner, lanes);
  static constexpr Index strip = std::min<Index>(vectors, 32);
  static constexpr Index block_rows = 32;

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

  WEFT_HOST_INLINE static void run_strip(const typename B::Memory& memory, Index outer, Index first, Index last) {
    typename B::Totals totals[strip];
    for (auto& total : totals) B::template clear<0>(total);

    for (Index begin = 0; begin < Length; begin += block_rows) {
      across(outer * Length + begin, first, last, [&](Index vector, auto at) {
        typename B::Values values;
        typename B::Totals part;
        typename B::Carried carried;
        B::template clear<0>(part);
        for (const Index end = at.row + std::min(block_rows, Length - begin); at.row < end; ++at.row) {
          B::prefetch(memory, Cursor<Inner, 1>{at.row + block_rows, at.column});
          B::template visit<0>(memory, at, values, part, carried);
        }
        B::template merge<0>(totals[vector], part);
      });
    }

    across(outer, first, last, [&](Index vector, auto at) {
      typename B::Values values;
      B::template visit_lines<0, false>(memory, at, values, totals[vector]);
      B::template visit_lines<1, false>(memory, at, values, totals[vector]);
      B::write_lines(memory, at, values);
    });
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = B::memory_of(addresses);
    while (unit < last_unit) {
      const Index first = unit % vectors;
      const Index count = std::min({last_unit - unit, vectors - first, strip});
      run_strip(memory, unit / vectors, first, first + count);
      unit += count;
    }
  }

  /// Threads do not share a cache line of a row.
  static constexpr Entry entry{run, Outer* vectors, Outer* Length* Inner* Index{sizeof...(Steps)},
                               ceil_div(cache_line, simd::register_bytes)};
};

}  // namespace weft::detail::cpu
