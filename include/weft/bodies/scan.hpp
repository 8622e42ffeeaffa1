// A loop with a fixed number of iterations, whose body is planned once.
#pragma once

#include <string_view>

#include "weft/bodies/linearize.hpp"

namespace weft::detail {

/// Its operands are the first values of the carries, then stacks of which each iteration gets one slice, and then what
/// the body captured. Its results are the last values of the carries, and then the stacks of the body's other results.
struct Scan {
  static constexpr std::string_view name = "scan";
  static constexpr bool has_body = true;

  Index iterations = 1;
  int carries = 0;
  int sliced = 0;
  bool reversed = false;  ///< Whether it takes the slices from last to first.

  constexpr Traits traits() const {
    return {.in_place = carries, .iterations = iterations, .sliced = sliced, .reversed = reversed};
  }

  /// Traces the body `step`, which maps the carries and the slices to the new carries and any other results.
  template <class Step>
  constexpr Vars operator()(Vars operands, const Step& step) const {
    for (;;) {
      BodyTracer tracer(*operands[0].graph);
      for (int i = 0; i < operands.size(); ++i) {
        const Shape shape = operands[i].shape();
        tracer.parameter(operands[i].type(), i < carries ? shape : shape.axes(1, shape.rank), operands[i].varying());
      }
      Vars results = step(tracer.parameters());
      for (Var& operand : operands) operand = operand.relocated();
      if (!settle_variation(operands, results)) continue;

      const Closure closure = tracer.finish(results);
      operands.append(closure.captured);
      return results_of(build::operation_with_body(*this, closure.body, operands));
    }
  }

  constexpr void pull_back(Pullback& pullback) const;

  /// The members go inside each slice. A carry becomes a stack only if it depends on one.
  constexpr Vars batched(const Stacks& x, const Body& body) const {
    List<bool> stacked(x.size());
    for (int i = 0; i < x.size(); ++i) stacked[i] = x.is_stack(i);
    spread_to_carries(body, stacked, false);

    Vars operands;
    for (int i = 0; i < carries + sliced; ++i)
      operands.push(!stacked[i] ? x[i] : i < carries ? x.stack(i) : build::move_axis(x[i], 0, 1));
    Vars results = (*this)(operands, [&](Vars values) {
      for (int i = values.size(); i < x.size(); ++i) values.push(x[i]);
      Vars next = instantiate_batched(body, Stacks(values, stacked, x.members()));
      for (int i = 0; i < carries; ++i) next[i] = build::broadcast(next[i], values[i].shape());
      return next;
    });
    for (int i = carries; i < results.size(); ++i) {
      const int own_rank = body.graph.shape(body.graph[body.results[i]].shape).rank;
      if (results[i].shape().rank == own_rank + 2) results[i] = build::move_axis(results[i], 1, 0);
    }
    return results;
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
};

/// The derivative of a scan, which is a scan in the other direction. It carries the cotangents of the carries, and
/// running totals of those of the captured values. Its slices are the residuals and the cotangents of the stacks.
class ScanPullback {
 public:
  constexpr ScanPullback(const Scan& scan, Pullback& pullback)
      : scan_(scan), pullback_(pullback), body_(*pullback.node.instance().body), types_(body_.results.size()) {
    while (pullback.cotangents.size() < types_.size()) pullback.cotangents.push({});
    linearize();

    Vars operands = first_carries();
    const int carries = operands.size();
    operands.append(stacks());
    const Scan reverse{scan.iterations, carries, operands.size() - carries, !scan.reversed};
    if (operands.size() > 0) deliver(reverse(operands, [&](const Vars& values) { return step(values, carries); }));
  }

 private:
  constexpr bool is_carry(int parameter) const { return parameter < scan_.carries; }
  constexpr bool is_captured(int parameter) const { return parameter >= scan_.carries + scan_.sliced; }

  /// A carry has a cotangent in every iteration if it gets one in any, and likewise a mask. A cotangent that is absent
  /// from some iteration is wholly masked there.
  constexpr void linearize() {
    List<bool> wanted = pullback_.wanted;
    scan_.spread_to_carries(body_, wanted, true);
    for (int i = 0; i < types_.size(); ++i) types_[i] = CotangentType::of(pullback_.cotangents[i]);
    for (int i = 0; i < scan_.carries; ++i)
      types_[i].varying |= pullback_.operands[i].varying() | pullback_.loss_varies;
    for (bool changed = true; changed;) {
      backward_ = backward_of(body_, wanted, types_, pullback_.loss_varies, scan_.carries);
      changed = false;
      for (int i = 0; i < scan_.carries; ++i) {
        bool returns = false;
        bool masked = false;
        for (const Body::Term& term : backward_.terms) {
          returns = returns || term.parameter == i;
          masked = masked || (term.parameter == i && term.mask >= 0);
        }
        CotangentType& type = types_[i];
        if (type.masked || !(masked || returns != type.exists)) continue;
        changed = type.exists = type.masked = true;
      }
    }
  }

  /// A cotangent that is zero, and says so in its mask.
  static constexpr Cotangent nothing_like(const Var& x, DType type) {
    return {build::full(*x.graph, type, x.shape(), 0), x.graph->constant(DType::boolean, false), true};
  }

  /// Totals of halves are kept in float.
  constexpr Vars first_carries() const {
    Vars values;
    for (int i = 0; i < scan_.carries; ++i) {
      const Cotangent& last = pullback_.cotangents[i];
      const Var& first = pullback_.operands[i];
      if (types_[i].exists)
        push_cotangent(values, last.value.exists() ? last : nothing_like(first, first.type()), types_[i].masked);
    }
    for (const Body::Term& term : backward_.terms) {
      const Var& captured = pullback_.operands[term.parameter];
      if (is_captured(term.parameter))
        push_cotangent(values, nothing_like(captured, compute_type(captured.type())), term.mask >= 0);
    }
    return values;
  }

  constexpr Vars stacks() const {
    Vars values;
    for (int i = scan_.carries; i < types_.size(); ++i) {
      if (types_[i].exists) push_cotangent(values, pullback_.cotangents[i], types_[i].masked);
    }
    for (const int residual : backward_.residuals) {
      if (residual >= 0) values.push(body_result(pullback_.node, residual));
      if (residual < 0 && !is_captured(~residual)) values.push(pullback_.operands[~residual]);
    }
    return values;
  }

  /// The body of the reverse scan. Its `values` are laid out as `first_carries` and `stacks` are.
  constexpr Vars step(const Vars& values, int carries) const {
    const Var* carried = values.begin();
    const Var* slice = values.begin() + carries;
    Vars operands;
    for (int i = 0; i < types_.size(); ++i) {
      if (types_[i].exists)
        push_cotangent(operands, read_cotangent(is_carry(i) ? carried : slice, types_[i].masked), types_[i].masked);
    }
    for (const int residual : backward_.residuals)
      operands.push(residual < 0 && is_captured(~residual) ? pullback_.operands[~residual] : *slice++);
    const Vars shares = instantiate(*backward_.body, *values[0].graph, operands);

    Vars results;
    for (int i = 0; i < scan_.carries; ++i) {
      if (types_[i].exists) push_cotangent(results, cotangent_of_carry(i, shares), types_[i].masked);
    }
    Vars slices;
    for (const Body::Term& term : backward_.terms) {
      const bool masked = term.mask >= 0;
      Cotangent share = cotangent_in(shares, term);
      if (is_captured(term.parameter)) {
        share.value = build::widen(share.value);
        push_cotangent(results, accumulate(read_cotangent(carried, masked), share), masked);
      } else if (!is_carry(term.parameter)) {
        push_cotangent(slices, share, masked);
      }
    }
    results.append(slices);
    return results;
  }

  /// The next iteration needs it whole, so no sum over replicas can wait.
  constexpr Cotangent cotangent_of_carry(int carry, const Vars& shares) const {
    Cotangent total;
    for (const Body::Term& term : backward_.terms) {
      if (term.parameter == carry) total = total.plus(across_replicas(cotangent_in(shares, term), term.pending));
    }
    return total.value.exists() ? total : nothing_like(pullback_.operands[carry], pullback_.operands[carry].type());
  }

  constexpr void deliver(const Vars& results) const {
    const Var* next = results.begin();
    for (int i = 0; i < scan_.carries; ++i) {
      if (types_[i].exists) pullback_.shares.push({i, read_cotangent(next, types_[i].masked), 0});
    }
    for (const bool captured : {true, false}) {
      for (const Body::Term& term : backward_.terms) {
        if (is_carry(term.parameter) || is_captured(term.parameter) != captured) continue;
        Cotangent total = read_cotangent(next, term.mask >= 0);
        total.value = build::cast(total.value, pullback_.operands[term.parameter].type());
        pullback_.shares.push({term.parameter, total, term.pending});
      }
    }
  }

  Scan scan_;
  Pullback& pullback_;
  Body& body_;
  List<CotangentType> types_;  ///< For each result of the body.
  Body::Backward backward_;
};

constexpr void Scan::pull_back(Pullback& pullback) const { ScanPullback(*this, pullback); }

}  // namespace weft::detail
