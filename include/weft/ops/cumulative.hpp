// Cumulative sums.
#pragma once

#include <string_view>

#include "weft/ops/operation.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail {

/// Along the middle axis of [outer, length, inner]. Each element is summed with those before it, or else those after.
struct CumulativeSum {
  static constexpr std::string_view name = "cumsum";

  bool reversed = false;

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  static constexpr Traits traits(const TensorTypes& x) {
    return {.may_overwrite = true, .serial_work = 2 * x[0].shape.size()};
  }

  constexpr Vars derivative(const Vars& g, const Vars& /*y*/, const Vars& /*x*/) const {
    return build::operation(*g[0].graph, CumulativeSum{!reversed}, g);
  }

  constexpr Vars batched(const Stacks& x) const {
    const Shape member = x.member_shape(0);
    const Var lines = build::reshape(x[0], member.with(0, x.members() * member[0]));
    return {build::reshape(build::result_of(*lines.graph, *this, {lines}), x[0].shape())};
  }

  /// A unit is one vector of adjacent lines.
  template <class Sums>
  static constexpr Index units() {
    return Sums::shape[0] * ceil_div(Sums::shape[2], simd::lanes_across<typename Sums::value_type>(Sums::shape[2]));
  }

  template <class Fail, class T, Index Outer, Index Length, Index Inner>
  WEFT_INLINE void run_unit(Index unit, const Fail& /*fail*/, TensorRef<const T, Outer, Length, Inner> x,
                            TensorRef<T, Outer, Length, Inner> sums) const {
    constexpr int lanes = simd::lanes_across<T>(Inner);
    constexpr Index vectors = ceil_div(Inner, lanes);
    const Index first = unit / vectors * Length * Inner + unit % vectors * lanes;
    simd::with_count<lanes, Inner>(unit % vectors, [&](auto count) {
      simd::Lanes<T, lanes> total = 0;
      for (Index i = 0; i < Length; ++i) {
        const Index at = first + (reversed ? Length - 1 - i : i) * Inner;
        total = total + simd::load<lanes, count()>(&x[at]);
        simd::store<lanes, count()>(&sums[at], total);
      }
    });
  }
};

namespace build {

/// A long axis goes in stages, which keeps the sums accurate and gives every thread a share.
constexpr Var cumulative_sum(const Var& x, int axis) {
  constexpr Index stage = 2048;
  const Shape shape = x.shape();
  const Index outer = shape.size(0, axis);
  const Index length = shape[axis];
  const Index inner = shape.size(axis + 1, shape.rank);
  const Var lines = reshape(x, {3, {outer, length, inner}});
  if (length <= 2 * stage) return reshape(result_of(*x.graph, CumulativeSum{}, {lines}), shape);

  const Index stages = ceil_div(length, stage);
  const Var within =
      cumulative_sum(reshape(pad(lines, 1, 0, stages * stage - length), {4, {outer, stages, stage, inner}}), 2);
  const Var totals = cumulative_sum(slice(within, 2, stage - 1, stage), 1);
  const Var whole = within + pad(slice(totals, 1, 0, stages - 1), 1, 1, 0);
  return reshape(slice(reshape(whole, {3, {outer, stages * stage, inner}}), 1, 0, length), shape);
}

}  // namespace build
}  // namespace weft::detail
