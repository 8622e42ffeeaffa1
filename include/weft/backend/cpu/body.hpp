// The body of a fused CPU kernel: its steps, evaluated on one vector of elements. The kernels supply the loops.
#pragma once

#include <algorithm>
#include <numeric>

#include "weft/backend/cpu/access.hpp"
#include "weft/backend/cpu/entry.hpp"
#include "weft/backend/cpu/lookahead.hpp"
#include "weft/core/reduction.hpp"

namespace weft::detail::cpu {

template <class... Steps>
inline constexpr int lanes_of = simd::lanes_for(std::max({sizeof(Compute<typename Steps::Type>)...}));

/// `Carry` is the length of the rows whose elements must be kept between passes.
template <int SlotCount, Index Carry, class... Steps>
struct Body {
  static constexpr int lanes = lanes_of<Steps...>;
  static constexpr int last_stage = std::max({Steps::stage...});

  template <class S>
  using Value = simd::Lanes<Compute<typename S::Type>, lanes>;
  template <class S>
  using Total = std::conditional_t<S::code == Code::reduce, Value<S>, Nothing>;
  template <class S>
  using Kept = std::conditional_t<S::is_carried, Value<S>[ceil_div(Carry, lanes)], Nothing>;

  template <class S>
  using Line = std::conditional_t<S::per_line, Value<S>, Nothing>;

  using Lines = Registers<Line, Steps...>;
  using Values = Registers<Value, Steps...>;
  using Totals = Registers<Total, Steps...>;
  using Carried = Registers<Kept, Steps...>;
  using Memory = Slots<SlotCount>;

  static constexpr int steps_in(int pass) { return (int{Steps::is_evaluated_in(pass)} + ...); }
  static constexpr bool reduces_in(int pass) { return (Steps::accumulates_in(pass) || ...); }

  /// The longest rows that divide `length`, and along which every read steps evenly.
  static constexpr Index even_run(Index length) {
    for (const Index run : {run_of<Steps>()...}) length = std::gcd(length, run);
    return length;
  }

  static Memory memory_of(void* const* addresses) {
    Memory memory;
    for (int slot = 0; slot < SlotCount; ++slot) memory.addresses[slot] = addresses[slot];
    return memory;
  }

  /// Evaluates one pass on the elements at the cursor. Every read comes before any write, so outputs may be inputs.
  template <int Pass, Index Run, int Count>
  WEFT_HOST_INLINE static void visit(const Memory& memory, Cursor<Run, Count> at, Values& values, Totals& totals,
                                     Carried& carried) {
    if constexpr (last_stage > 0) {
      (recall<Only<Steps, Steps::is_carried && Steps::stage != Pass && Steps::is_read_in(Pass)>>(at, values, carried),
       ...);
    }
    (evaluate<Only<Steps, Steps::is_evaluated_in(Pass)>>(memory, at, values), ...);
    (write<Only<Steps, Steps::is_evaluated_in(Pass) && Steps::store != -1>>(memory, at, values), ...);
    if constexpr (reduces_in(Pass)) {
      (carry<Only<Steps, Steps::is_carried && Steps::stage == Pass>>(at, values, carried), ...);
      (accumulate<Only<Steps, Steps::accumulates_in(Pass)>, Count>(values, totals), ...);
    }
  }

  /// Asks for the memory that `visit` will stream through at the cursor.
  template <Index Run, int Count>
  WEFT_HOST_INLINE static void prefetch(const Memory& memory, Cursor<Run, Count> at) {
    (prefetch_step<Only<Steps, !Steps::per_line && (Steps::code == Code::load || Steps::store != -1)>>(memory, at),
     ...);
  }

  /// Evaluates what belongs to whole lines, and precedes pass `Stage`. With `Across`, a line lies across the lanes.
  template <int Stage, bool Across, Index Run, int Count>
  WEFT_HOST_INLINE static void visit_lines(const Memory& memory, Cursor<Run, Count> at, Values& values,
                                           Totals& totals) {
    (conclude<Only<Steps, Steps::accumulates_in(Stage - 1)>, Across>(values, totals), ...);
    (evaluate<Only<Steps, Steps::per_line && Steps::stage == Stage && Steps::code != Code::reduce>>(memory, at, values),
     ...);
  }

  /// Sets aside what belongs to the whole line and is new in pass `Stage`, for `recall_lines` to bring back.
  template <int Stage>
  WEFT_HOST_INLINE static void keep_lines(Values& values, Lines& lines) {
    (copy<Only<Steps, Steps::per_line && (Steps::stage == Stage || (Stage == 1 && Steps::stage == 0))>>(values, lines),
     ...);
  }

  template <int Stage>
  WEFT_HOST_INLINE static void recall_lines(Lines& lines, Values& values) {
    (copy<Only<Steps, Steps::per_line && Stage != 0 && Steps::stage <= Stage>>(lines, values), ...);
  }

  template <Index Run, int Count>
  WEFT_HOST_INLINE static void write_lines(const Memory& memory, Cursor<Run, Count> at, Values& values) {
    (write<Only<Steps, Steps::per_line && Steps::store != -1>>(memory, at, values), ...);
  }

  template <int Pass>
  WEFT_HOST_INLINE static void clear(Totals& totals) {
    (clear_step<Only<Steps, Steps::accumulates_in(Pass)>>(totals), ...);
  }

  template <int Pass>
  WEFT_HOST_INLINE static void merge(Totals& totals, Totals& part) {
    (merge_step<Only<Steps, Steps::accumulates_in(Pass)>>(totals, part), ...);
  }

 private:
  /// The steps that have no part in something share one empty function, which compiles faster than one for each.
  template <class S, bool Due>
  using Only = std::conditional_t<Due, S, Nothing>;
  template <class S>
  static constexpr bool is_due = !std::is_same_v<S, Nothing>;

  template <class S>
  static constexpr Index run_of() {
    if constexpr (S::has_map) {
      return S::Indexing::layout.longest_run();
    } else {
      return 0;
    }
  }

  template <class S, Index Run, int Count>
  WEFT_HOST_INLINE static void evaluate(const Memory& memory, Cursor<Run, Count> cursor, Values& values) {
    if constexpr (is_due<S>) {
      using Map = typename S::Indexing;
      Value<S>& result = at<S::self>(values);
      if constexpr (S::code == Code::load) {
        result = read<Map, lanes>(memory.template source<S>(), cursor);
      } else if constexpr (S::code == Code::position) {
        result = read_position<Map, lanes, typename S::Type>(cursor);
      } else if constexpr (S::code == Code::pad) {
        result = read_padded<Map, lanes>(memory.template source<S>(), cursor);
      } else if constexpr (S::code == Code::take) {
        using IndexMap = typename Nth<S::a, Steps...>::Type::Indexing;
        result = read_taken<Map, IndexMap, S::immediate, lanes>(memory.template source<S>(), at<S::a>(values), cursor);
      } else if constexpr (S::code == Code::product) {
        result = simd::round_to<typename S::Type>(result);  // The product kernel has put it there.
      } else {
        result = compute<S, lanes>(values);
      }
    }
  }

  template <class S, Index Run, int Count>
  WEFT_HOST_INLINE static void prefetch_step(const Memory& memory, Cursor<Run, Count> cursor) {
    if constexpr (is_due<S>) {
      WEFT_HOST_UNROLL
      for (Index lane = 0; lane < Count; lane += cache_line / Index{sizeof(typename S::Type)}) {
        if constexpr (S::store != -1) {
          fetch<Soon::written>(memory.template target<S>(), cursor.position() + lane);
        } else if constexpr (S::Indexing::layout.is_contiguous()) {
          fetch<Soon::read>(memory.template source<S>(), S::Indexing::address(cursor.position() + lane));
        }
      }
    }
  }

  template <class S, Index Run, int Count>
  WEFT_HOST_INLINE static void carry(Cursor<Run, Count> cursor, Values& values, Carried& carried) {
    if constexpr (is_due<S>) at<S::self>(carried)[cursor.column / lanes] = at<S::self>(values);
  }

  template <class S, Index Run, int Count>
  WEFT_HOST_INLINE static void recall(Cursor<Run, Count> cursor, Values& values, Carried& carried) {
    if constexpr (is_due<S>) at<S::self>(values) = at<S::self>(carried)[cursor.column / lanes];
  }

  template <class S, Index Run, int Count>
  WEFT_HOST_INLINE static void write(const Memory& memory, Cursor<Run, Count> cursor, Values& values) {
    if constexpr (is_due<S>) {
      simd::store<lanes, Count>(memory.template target<S>() + cursor.position(), at<S::self>(values));
    }
  }

  template <class S, int Count>
  WEFT_HOST_INLINE static void accumulate(Values& values, Totals& totals) {
    if constexpr (is_due<S>) {
      Value<S> element = at<S::a>(values);
      if constexpr (Count < lanes) element = where(simd::lane_numbers<int, lanes>() < Count, element, identity_for<S>);
      at<S::self>(totals) = combine<reduction_for<S>>(at<S::self>(totals), element);
    }
  }

  template <class S, bool Across>
  WEFT_HOST_INLINE static void conclude(Values& values, Totals& totals) {
    if constexpr (is_due<S> && Across) {
      at<S::self>(values) = combine_lanes<reduction_for<S>>(at<S::self>(totals));
    } else if constexpr (is_due<S>) {
      at<S::self>(values) = at<S::self>(totals);
    }
  }

  template <class S, class From, class To>
  WEFT_HOST_INLINE static void copy(From& from, To& to) {
    if constexpr (is_due<S>) at<S::self>(to) = at<S::self>(from);
  }

  template <class S>
  WEFT_HOST_INLINE static void clear_step(Totals& totals) {
    if constexpr (is_due<S>) at<S::self>(totals) = identity_for<S>;
  }

  template <class S>
  WEFT_HOST_INLINE static void merge_step(Totals& totals, Totals& part) {
    if constexpr (is_due<S>) at<S::self>(totals) = combine<reduction_for<S>>(at<S::self>(totals), at<S::self>(part));
  }
};

}  // namespace weft::detail::cpu
