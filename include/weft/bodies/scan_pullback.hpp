// The reverse-mode derivative of a loop.
#pragma once

#include "weft/bodies/linearize.hpp"
#include "weft/bodies/scan.hpp"

namespace weft::detail {

/// The derivative of a scan, which is a scan in the other direction. It carries the cotangents of the carries, and
/// running totals of those of the captured values. Its slices are the residuals and the cotangents of the stacks.
/// Unless the number of iterations is fixed, it is counted, and runs as often as the first did.
class ScanPullback {
 public:
  constexpr ScanPullback(const Scan& scan, Pullback& pullback)
      : scan_(scan), pullback_(pullback), body_(*pullback.node.instance().body), types_(body_.results.size()) {
    if (scan.is_unbounded)
      refuse("weft: grad reached a while_loop with no bound; write while_loop<Most>(test, f, first), or use jvp");
    if (scan.repeat != Repeat::fixed)
      count_ = scan.repeat == Repeat::counted ? pullback.operands[0] : body_result(pullback.node, 1);
    while (pullback.cotangents.size() < types_.size()) pullback.cotangents.push({});
    linearize();

    Vars operands = first_carries();
    const int carries = operands.size();
    operands.append(stacks());
    const Scan reverse{scan.iterations,
                       carries,
                       operands.size() - carries,
                       !scan.reversed,
                       count_.exists() ? Repeat::counted : Repeat::fixed,
                       false,
                       scan.is_branch};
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
    if (count_.exists()) values.push(count_);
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
    Vars results;
    if (count_.exists()) results.push(*carried++);
    const Var* slice = values.begin() + carries;
    Vars operands;
    for (int i = 0; i < types_.size(); ++i) {
      if (types_[i].exists)
        push_cotangent(operands, read_cotangent(is_carry(i) ? carried : slice, types_[i].masked), types_[i].masked);
    }
    for (const int residual : backward_.residuals)
      operands.push(residual < 0 && is_captured(~residual) ? pullback_.operands[~residual] : *slice++);
    const Vars shares = instantiate(*backward_.body, *values[0].graph, operands);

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
    const Var* next = results.begin() + (count_.exists() ? 1 : 0);
    for (int i = 0; i < scan_.carries; ++i) {
      if (types_[i].exists) pullback_.shares.push({i, read_cotangent(next, types_[i].masked), 0});
    }
    for (const bool captured : {true, false}) {
      for (const Body::Term& term : backward_.terms) {
        if (is_carry(term.parameter) || is_captured(term.parameter) != captured) continue;
        Cotangent total = read_cotangent(next, term.mask >= 0);
        total.value = build::cast(total.value, pullback_.operands[term.parameter].type());
        if (count_.exists()) {
          total = total.restricted(captured ? count_ > 0 : Scan::reached(total.value, count_));
          total.clean = captured;
        }
        pullback_.shares.push({term.parameter, total, term.pending});
      }
    }
  }

  Scan scan_;
  Pullback& pullback_;
  Body& body_;
  List<CotangentType> types_;  ///< For each result of the body.
  Body::Backward backward_;
  Var count_;
};

constexpr void Scan::pull_back(Pullback& pullback) const { ScanPullback(*this, pullback); }

}  // namespace weft::detail
