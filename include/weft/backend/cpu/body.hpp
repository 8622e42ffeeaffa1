// The body of a fused CPU kernel: its steps, evaluated on one vector of elements. The kernels supply the loops.
#pragma once

#include <algorithm>
#include <numeric>

#include "weft/backend/cpu/entry.hpp"
#include "weft/backend/cpu/steps.hpp"

namespace weft::detail::cpu {

template <class... Steps>
inline constexpr int lanes_of = simd::lanes_for(std::max({sizeof(Compute<typename Steps::Type>)...}));

/// The longest rows along which an action reads at even steps, or 0 if any will do.
template <class Action>
inline constexpr Index longest_run = 0;
template <class Action>
  requires Action::has_map
inline constexpr Index longest_run<Action> = Action::Indexing::layout.longest_run();

/// `Carry` is the length of the rows whose elements must be kept between passes.
template <int SlotCount, Index Carry, class... Steps>
struct Body {
  static constexpr int lanes = lanes_of<Steps...>;
  static constexpr int last_stage = std::max({Steps::stage...});

  template <class S>
  using Value = simd::Lanes<Compute<typename S::Type>, lanes>;
  static constexpr Index carried_vectors = ceil_div(Carry, lanes);

  using Values = Registers<Register<Steps::self, Value<Steps>>...>;
  using Lines = Registers<RegisterIf<Steps::self, Value<Steps>, Steps::per_line>...>;
  using Totals = Registers<RegisterIf<Steps::self, Value<Steps>, Steps::code == Code::reduce>...>;
  using Carried = Registers<RegisterIf<Steps::self, Value<Steps>[carried_vectors], Steps::is_carried>...>;
  using Memory = Slots<SlotCount>;

  static constexpr int steps_in(int pass) { return static_cast<int>(((Steps::passes >> pass & 1) + ...)); }
  static constexpr int totals_in(int pass) { return (int{Steps::total_pass == pass} + ...); }
  static constexpr bool reduces_in(int pass) { return totals_in(pass) > 0; }

  /// The longest rows that divide `length`, and along which every read steps evenly.
  static constexpr Index even_run(Index length) {
    for (const Index run : {longest_run<typename Steps::Action>...}) length = std::gcd(length, run);
    return length;
  }

  /// Evaluates one pass on the elements at the cursor. Every read comes before any write, so outputs may be inputs.
  template <int Pass = 0, Index Run, int Count>
  WEFT_HOST_INLINE static void visit(const Memory& memory, Cursor<Run, Count> cursor, Values& values) {
    evaluate<(Steps::passes >> Pass & 1)...>(memory, cursor, values);
    (write<Only<Steps, (Steps::passes >> Pass & 1) && Steps::store != -1>>(memory.addresses, cursor, values), ...);
  }

  /// The same in a kernel that reduces.
  template <int Pass, Index Run, int Count>
  WEFT_HOST_INLINE static void visit(const Memory& memory, Cursor<Run, Count> cursor, Values& values, Totals& totals,
                                     Carried& carried) {
    const Index vector = cursor.column / lanes;
    if constexpr (Pass > 0) (recall<Only<Steps, (Steps::recalls >> Pass & 1)>::self>(vector, values, carried), ...);
    visit<Pass>(memory, cursor, values);
    if constexpr (reduces_in(Pass)) {
      (carry<Only<Steps, Steps::is_carried && Steps::stage == Pass>::self>(vector, values, carried), ...);
      (accumulate<Only<Steps, Steps::total_pass == Pass>, Count>(totals, values), ...);
    }
  }

  /// Asks for the memory that `visit` will stream through at the cursor: what it `Reads`, and what it `Writes`.
  template <bool Reads = true, bool Writes = true, Index Run, int Count>
  WEFT_HOST_INLINE static void prefetch(const Memory& memory, Cursor<Run, Count> cursor) {
    (prefetch_step<
         Only<Steps, !Steps::per_line && ((Reads && Steps::code == Code::load) || (Writes && Steps::store != -1))>>(
         memory.addresses, cursor),
     ...);
  }

  /// Evaluates what belongs to whole lines, and precedes pass `Stage`. With `Across`, a line lies across the lanes.
  template <int Stage, bool Across, Index Run, int Count>
  WEFT_HOST_INLINE static void visit_lines(const Memory& memory, Cursor<Run, Count> cursor, Values& values,
                                           Totals& totals) {
    (conclude<Only<Steps, Steps::total_pass == Stage - 1>, Across>(values, totals), ...);
    evaluate<(Steps::per_line && Steps::stage == Stage && Steps::code != Code::reduce)...>(memory, cursor, values);
  }

  /// Sets aside what belongs to the whole line and is new in pass `Stage`, for `recall_lines` to bring back.
  template <int Stage>
  WEFT_HOST_INLINE static void keep_lines(Values& values, Lines& lines) {
    (copy<Only<Steps, Steps::per_line && Steps::stage == Stage>::self>(values, lines), ...);
  }

  template <int Pass>
  WEFT_HOST_INLINE static void keep_totals(Totals& totals, Totals& kept) {
    (copy<Only<Steps, Steps::total_pass == Pass>::self>(totals, kept), ...);
  }

  template <int Stage>
  WEFT_HOST_INLINE static void recall_lines(Lines& lines, Values& values) {
    (copy<Only<Steps, Steps::per_line && Steps::stage <= Stage>::self>(lines, values), ...);
  }

  template <Index Run, int Count>
  WEFT_HOST_INLINE static void write_lines(const Memory& memory, Cursor<Run, Count> cursor, Values& values) {
    (write<Only<Steps, Steps::per_line && Steps::store != -1>>(memory.addresses, cursor, values), ...);
  }

  template <int Pass>
  WEFT_HOST_INLINE static void clear(Totals& totals) {
    (clear_total<Only<Steps, Steps::total_pass == Pass>>(totals), ...);
  }

  template <int Pass>
  WEFT_HOST_INLINE static void merge(Totals& totals, Totals& part) {
    (merge_total<Only<Steps, Steps::total_pass == Pass>>(totals, part), ...);
  }

 private:
  template <bool... Due, Index Run, int Count>
  WEFT_HOST_INLINE static void evaluate(const Memory& memory, Cursor<Run, Count> cursor, Values& values) {
    ((Due ? act<Only<typename Steps::Action, Due>>(memory.addresses, Steps::slot, cursor, at<Steps::self>(values),
                                                   at<Steps::a>(values), at<Steps::b>(values), at<Steps::c>(values))
          : void()),
     ...);
  }
};

}  // namespace weft::detail::cpu
