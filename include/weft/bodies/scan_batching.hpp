// A loop under `vmap`: the members go inside each slice.
#pragma once

#include "weft/bodies/scan.hpp"
#include "weft/transforms/batching.hpp"

namespace weft::detail {

class ScanBatching {
 public:
  /// A carry becomes a stack only if it depends on one, as all do on a control that differs between the members.
  constexpr ScanBatching(const Scan& scan, const Stacks& x, const Body& body)
      : scan_(scan), x_(x), body_(body), stacked_(x.size()) {
    for (int i = 0; i < x.size(); ++i) stacked_[i] = x.is_stack(i);
    scan.spread_to_carries(body, stacked_, false);
    for (int i = 0; members_stop_apart() && i < scan.carries; ++i) stacked_[i] = true;
  }

  constexpr Vars results() const {
    Vars operands;
    for (int i = 0; i < scan_.carries + scan_.sliced; ++i)
      operands.push(!stacked_[i] ? x_[i] : i < scan_.carries ? x_.stack(i) : build::move_axis(x_[i], 0, 1));
    Vars all;
    if (members_stop_apart()) {
      all = until_all_stop(operands);
    } else {
      const auto each = [&](const Vars& values) { return step(with_captured(values)); };
      all = scan_(operands, each);
    }
    for (int i = scan_.carries; i < all.size(); ++i) {
      const int own_rank = body_.graph.shape(body_.graph[body_.results[i]].shape).rank;
      if (all[i].shape().rank == own_rank + 2) all[i] = build::move_axis(all[i], 1, 0);
    }
    return all;
  }

 private:
  constexpr bool members_stop_apart() const { return scan_.repeat != Repeat::fixed && stacked_[0]; }

  constexpr Vars with_captured(Vars values) const {
    for (int i = values.size(); i < x_.size(); ++i) values.push(x_[i]);
    return values;
  }

  constexpr Vars step(const Vars& values) const {
    Vars next = instantiate_batched(body_, Stacks(values, stacked_, x_.members()));
    for (int i = 0; i < scan_.carries; ++i) next[i] = build::broadcast(next[i], values[i].shape());
    return next;
  }

  static constexpr Var across_members(const Var& stack, Reduction reduction) {
    return build::reduce_to(stack, reduction, {});
  }

  /// For each member, its part of `stack` if it is `active`, and otherwise its part of `other`.
  static constexpr Var choose(const Var& active, const Var& stack, const Var& other) {
    return where(build::reshape(active, reduced_shape(stack.shape(), ~1U, true)), stack, other);
  }

  /// A loop with a control of its own, and its position, before the members' carries.
  ///
  /// A member that has stopped keeps its carries. Meanwhile it repeats the work of one that has not, since its own
  /// values might fail a check, give a NaN to a shared gradient, or keep an inner loop from ending.
  constexpr Vars until_all_stop(const Vars& own) const {
    const Var control = across_members(own[0], Reduction::max);
    Vars operands{control, scan_.reversed ? control - 1 : build::zeros_like(control)};
    operands.append(own);
    const bool is_tested = scan_.repeat == Repeat::tested;

    const auto each = [&](const Vars& given) {
      const Vars values = with_captured({given.begin() + 2, given.end()});
      const Var active = is_tested ? values[0] > 0 : values[0] > given[1];
      const Var members = build::iota(*active.graph, DType::i32, active.shape());
      const Var one_active = across_members(where(active, members, 0), Reduction::max);
      Vars inputs = values;
      for (int i = 0; i < inputs.size(); ++i) {
        if (stacked_[i])
          inputs[i] = choose(active, values[i], build::take(build::stop_gradient(values[i]), one_active, 0));
      }
      Vars next = step(inputs);
      for (int i = 0; i < scan_.carries; ++i) next[i] = choose(active, next[i], values[i]);
      Vars results{is_tested ? across_members(next[0], Reduction::max) : given[0],
                   given[1] + (scan_.reversed ? -1 : 1)};
      results.append(next);
      return results;
    };
    Scan loop = scan_;
    loop.carries += 2;
    const Vars results = loop(operands, each);
    return {results.begin() + 2, results.end()};
  }

  Scan scan_;
  const Stacks& x_;
  const Body& body_;
  List<bool> stacked_;
};

constexpr Vars Scan::batched(const Stacks& x, const Body& body) const {
  const ScanBatching batching(*this, x, body);
  return batching.results();
}

}  // namespace weft::detail
