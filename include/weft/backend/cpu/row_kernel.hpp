// The CPU loops of a kernel that reduces rows, and may pass over a row again while it is still in cache.
#pragma once

#include <algorithm>
#include <utility>

#include "weft/backend/cpu/staging.hpp"

namespace weft::detail::cpu {

template <Index Rows, Index Length, int SlotCount, class... Steps>
struct RowKernel {
  using B = Body<SlotCount, Length, Steps...>;
  using Memory = typename B::Memory;
  using Values = typename B::Values;
  using Totals = typename B::Totals;
  static constexpr int lanes = B::lanes;
  static constexpr Index vectors = Length / lanes;
  static constexpr int tail = Length % lanes;
  static constexpr bool is_long = vectors >= 16;

  /// Each pass over a short row would wait for the reduction of the one before, so several rows take turns.
  /// Two totals at once wait less, so fewer rows do.
  static constexpr bool paired = B::totals_in(0) > 1;
  static constexpr Index group = vectors <= 4 ? 8 : vectors > 16 ? 1 : (is_long&& paired) ? 2 : 4;

  /// The first pass and the last wait for memory. The one before the last fetches theirs for the next group.
  template <int Pass>
  static constexpr bool fetches = Pass == B::last_stage - 1 && Rows * Length >= worth_fetching;

  /// If that pass is too quick for all of it, memory would rest during the others, so the last fetches the reads.
  static constexpr int fetching_pass = std::max(B::last_stage - 1, 0);
  static constexpr bool is_quick = B::steps_in(fetching_pass) <= 4;
  static constexpr bool spreads =
      group == 1 && paired && fetching_pass > 0 && is_quick && !B::reduces_in(B::last_stage) && fetches<fetching_pass>;

  /// What a row keeps from one pass to the next.
  struct State {
    Totals totals;
    typename B::Lines lines;
    typename B::Carried carried;
  };

  template <int Pass, int Count = lanes>
  WEFT_HOST_INLINE static void visit(const Memory& memory, Index row, Index vector, Values& values, Totals& totals,
                                     State& state) {
    B::template visit<Pass>(memory, Cursor<Length, Count>{row, vector * lanes}, values, totals, state.carried);
  }

  /// A long row is summed in blocks, so that rounding errors grow slowly. A cheap pass keeps several totals in each
  /// block, since it would otherwise wait on each addition. Returns how many vectors it has covered.
  template <int Pass, int... Way>
  WEFT_HOST_INLINE static Index blocks(std::integer_sequence<int, Way...> /*ways*/, const Memory& memory, Index row,
                                       Values& values, Totals& totals, State& state) {
    constexpr Index ways = sizeof...(Way);
    constexpr Index covered = vectors / ways * ways;
    for (Index begin = 0; begin < covered; begin += 64 * ways) {
      Totals parts[ways];
      (B::template clear<Pass>(parts[Way]), ...);
      for (Index vector = begin, end = std::min(begin + 64 * ways, covered); vector < end; vector += ways) {
        if constexpr (fetches<Pass>)
          B::template prefetch<!spreads>(memory, Cursor<Length, ways * lanes>{row + group, vector * lanes});
        (visit<Pass>(memory, row, vector + Way, values, parts[Way], state), ...);
      }
      (B::template merge<Pass>(totals, parts[Way]), ...);
    }
    return covered;
  }

  template <int Pass>
  WEFT_HOST_INLINE static void pass(const Memory& memory, Index row, State& state) {
    constexpr int ways = B::steps_in(Pass) > 4 ? 1 : paired && group > 1 ? 2 : 4;
    constexpr bool blocked = B::reduces_in(Pass) && is_long;
    const Cursor<1, 1> line{row, 0};
    Values values;
    Totals totals;
    if constexpr (Pass == 0) {
      B::template visit_lines<0, true>(memory, line, values, totals);
    } else {
      B::template recall_lines<Pass>(state.lines, values);
    }
    B::template clear<Pass>(totals);

    Index vector = 0;
    if constexpr (blocked) {
      vector = blocks<Pass>(std::make_integer_sequence<int, ways>{}, memory, row, values, totals, state);
    } else if constexpr (fetches<Pass> && !is_long) {
      B::prefetch(memory, Cursor<Length, Length>{row + group, 0});
    }
    if constexpr (blocked ? vectors % ways != 0 : vectors > 0) {
      for (; vector < vectors; ++vector) {
        if constexpr (spreads && Pass == B::last_stage)
          B::template prefetch<true, false>(memory, Cursor<Length, lanes>{row + 1, vector * lanes});
        visit<Pass>(memory, row, vector, values, totals, state);
      }
    }
    if constexpr (tail > 0) visit<Pass, tail>(memory, row, vectors, values, totals, state);

    if constexpr (Pass < B::last_stage) {
      if constexpr (Pass == 0) B::template keep_lines<0>(values, state.lines);
      B::template keep_totals<Pass>(totals, state.totals);
    } else {
      B::write_lines(memory, line, values);
    }
  }

  /// Finishes a pass's reductions, and what follows from them. In a loop of their own, several rows' latencies overlap.
  template <int Stage>
  WEFT_HOST_INLINE static void prepare(const Memory& memory, Index row, State& state) {
    Values values;
    B::template recall_lines<Stage - 1>(state.lines, values);
    B::template visit_lines<Stage, true>(memory, Cursor<1, 1>{row, 0}, values, state.totals);
    B::template keep_lines<Stage>(values, state.lines);
  }

  template <int Pass>
  WEFT_HOST_INLINE static void passes(const Memory& memory, Index first, Index count, State* states) {
    for (Index i = 0; i < count; ++i) pass<Pass>(memory, first + i, states[i]);
    if constexpr (Pass < B::last_stage) {
      for (Index i = 0; i < count; ++i) prepare<Pass + 1>(memory, first + i, states[i]);
      passes<Pass + 1>(memory, first, count, states);
    }
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index first_row, Index last_row) {
    const auto memory = Memory::of(addresses);
    for (Index row = first_row; row < last_row; row += group) {
      State states[group];
      passes<0>(memory, row, group == 1 ? 1 : std::min(group, last_row - row), states);
    }
  }

  static constexpr Index cost = Rows * Length * Index{sizeof...(Steps)};
  static constexpr Entry entry{{run, Rows, cost}};
};

/// The same with a transposed operand, a few rows of which are staged at a time.
template <Index Rows, Index Length, int SlotCount, class... Steps>
struct TiledRowKernel {
  static constexpr Index height = std::min<Index>(Rows, Length <= 2048 ? 32 : 16);
  using Tiles = Staging<Rows, Length, height, Length, SlotCount, Steps...>;
  using Plain = RowKernel<Rows, Length, Tiles::slots, typename Tiles::template InPlaceOf<Steps>...>;

  static void run(void* const* addresses, Index row, Index last_row) {
    for (; row < last_row; row += height) {
      void* staged[Tiles::slots];
      Tiles::fill(addresses, row, std::min(height, last_row - row), 0, Length, staged);
      Plain::run(staged, row, std::min(row + height, last_row));
    }
  }

  static constexpr Entry entry{{run, Rows, Plain::cost, height}, Tiles::scratch_bytes};
};

template <Index Rows, Index Length, int SlotCount, class... Steps>
constexpr Entry row_entry() {
  if constexpr (transposed_columns<Steps...>() == Length) {
    return TiledRowKernel<Rows, Length, SlotCount, Steps...>::entry;
  } else {
    return RowKernel<Rows, Length, SlotCount, Steps...>::entry;
  }
}

}  // namespace weft::detail::cpu
