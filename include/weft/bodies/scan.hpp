// The one kind of loop, whose body is planned once. Its rules are in the files beside this one.
#pragma once

#include <string_view>

#include "weft/ir/body.hpp"
#include "weft/ops/operation.hpp"

namespace weft::detail {

/// Its operands are the first values of the carries, then stacks of which each iteration gets one slice, and then what
/// the body captured. Its results are the last values of the carries, and then the stacks of the body's other results.
///
/// A `counted` loop passes its control on unchanged. A `tested` one counts its iterations in its second carry. Either
/// leaves the slices that it did not reach unwritten, so whatever reads a whole stack must mask it with `reached`.
struct Scan {
  static constexpr std::string_view name = "scan";
  static constexpr bool has_body = true;

  Index iterations = 1;  ///< The length of its stacks.
  int carries = 0;
  int sliced = 0;
  bool reversed = false;  ///< Whether it takes the slices from last to first.
  Repeat repeat = Repeat::fixed;
  bool is_unbounded = false;  ///< Whether it may run more than `iterations` times, and so can have no stacks.
  bool is_branch = false;     ///< Whether it is a branch of `cond`, all of whose work must wait for its test.

  constexpr Traits traits() const {
    return {.in_place = carries,
            .iterations = iterations,
            .sliced = sliced,
            .reversed = reversed,
            .repeat = repeat,
            .is_unbounded = is_unbounded,
            .may_be_serial = true};
  }

  /// Traces the body `step`, which maps the carries and the slices to the new carries and any other results.
  template <class Step>
  constexpr Vars operator()(Vars operands, const Step& step) const {
    const auto traced = [&] { return trace(operands, step); };
    Closure closure = with_stack_room(traced);
    if (const AxisSet apart = repeat == Repeat::fixed ? 0 : operands[0].varying(); apart != 0)
      closure = for_replicas_apart(closure, operands, apart);
    operands.append(closure.captured);
    return results_of(build::operation_with_body(*this, closure.body, operands));
  }

  constexpr void pull_back(Pullback& pullback) const;
  constexpr Duals push_forward(const Duals& x, const Body& body) const;
  constexpr Vars batched(const Stacks& x, const Body& body) const;

  /// Whether each slice of `stack` is among the first `count`, in a shape that broadcasts to it.
  static constexpr Var reached(const Var& stack, const Var& count) {
    return build::coordinate(*stack.graph, stack.shape(), 0) < count;
  }

  /// Extends a set of parameters to the carries that come to depend on them in some iteration.
  constexpr void spread_to_carries(const Body& body, List<bool>& chosen, bool by_derivative) const {
    for (bool grew = true; grew;) {
      Marks dependent(body.graph);
      for (int i = 0; i < chosen.size(); ++i) {
        if (chosen[i]) dependent.mark(i);
      }
      mark_dependent(body.graph, dependent, by_derivative);
      grew = false;
      for (int i = 0; i < carries; ++i) {
        if (!chosen[i] && dependent[body.results[i]]) grew = chosen[i] = true;
      }
    }
  }

 private:
  template <class Step>
  constexpr Closure trace(Vars& operands, const Step& step) const {
    const Hoist hoist = is_branch ? Hoist::none : repeat == Repeat::fixed ? Hoist::all : Hoist::those_that_cannot_fail;
    for (bool is_first = true;; is_first = false) {
      // Replicas that run it a different number of times end with different values.
      for (Var& operand : operands) operand = build::vary(operand, repeat == Repeat::fixed ? 0 : operands[0].varying());
      BodyTracer tracer(*operands[0].graph, hoist);
      for (int i = 0; i < operands.size(); ++i) {
        const Shape shape = operands[i].shape();
        tracer.parameter(operands[i].type(), i < carries ? shape : shape.axes(1, shape.rank), operands[i].varying());
      }
      const auto one_step = [&] { return step(tracer.parameters()); };
      Vars results = with_stack_room(one_step);
      for (Var& operand : operands) operand = operand.relocated();
      const bool is_told_apart = hoist == Hoist::all || !is_first || tracer.is_undisturbed();
      if (settle_variation(operands, results) && is_told_apart) return tracer.finish(results);
    }
  }

  /// A carry must vary along the same mesh axes before and after the body. If it came to vary along more, this widens
  /// its first value, and returns false so that the body is traced again.
  constexpr bool settle_variation(Vars& operands, Vars& results) const {
    bool settled = true;
    for (int i = 0; i < carries; ++i) {
      results[i] = build::vary(results[i].relocated(), operands[i].varying());
      settled = settled && results[i].varying() == operands[i].varying();
      operands[i] = build::vary(operands[i], results[i].varying());
    }
    return settled;
  }

  /// The same body for replicas that differ along `axes` in how often they run it. What it captured counts as varying
  /// too, so that the sums of its gradients over the replicas are made after the loop.
  constexpr Closure for_replicas_apart(const Closure& closure, Vars& operands, AxisSet axes) const {
    const auto communicates = [&](const Traits& traits) { return (traits.communicates & axes) != 0; };
    if (any_operation({nullptr, {}, {}, closure.body}, communicates))
      refuse("weft: replicas would wait for ever at a collective in this loop or cond; all_reduce its test or count");
    Vars captured;
    for (const Var& value : closure.captured) captured.push(build::vary(value, axes));
    const auto again = [&](Vars values) {
      values.append(captured);
      return instantiate(*closure.body, *values[0].graph, values);
    };
    return trace(operands, again);
  }
};

}  // namespace weft::detail
