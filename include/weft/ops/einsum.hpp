// An einsum as a series of matrix products, in the order that takes the fewest multiplications.
#pragma once

#include <bit>

#include "weft/ops/einsum_spec.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/ops/reduce.hpp"
#include "weft/ops/take.hpp"

namespace weft::detail {

class Contraction {
 public:
  constexpr Contraction(const EinsumSpec& spec, const Var* operands)
      : spec_(spec), operands_(operands), all_((1 << spec.operands) - 1), subsets_(all_ + 1) {
    for (int subset = 1; subset <= all_; ++subset) {
      const int first = std::countr_zero(static_cast<unsigned>(subset));
      subsets_[subset].labels = subsets_[subset & (subset - 1)].labels | squeezed(first).set();
    }
    for (int subset = 1; subset <= all_; ++subset) choose_split(subset);
  }

  constexpr Var result() const {
    const Term whole = contract(all_);
    return build::reshape(arranged(whole, Labels{}.then(spec_.output, whole.labels.set())),
                          spec_.shape_of(spec_.output));
  }

 private:
  struct Term {
    Var value;
    Labels labels;
  };

  /// Some of the operands, one bit each.
  struct Subset {
    LabelSet labels = 0;
    double cost = 0;
    int left = 0;  ///< The best part of it to contract by itself; 0 if it is one operand.
  };

  /// An operand's labels without its axes of size 1, which is also how those broadcast.
  constexpr Labels squeezed(int operand) const {
    Labels labels;
    for (int axis = 0; axis < spec_.inputs[operand].count; ++axis) {
      if (operands_[operand].shape()[axis] > 1) labels.add(spec_.inputs[operand].of[axis]);
    }
    return labels;
  }

  /// The labels of a subset that the output or another operand still needs.
  constexpr LabelSet kept(int subset) const {
    return subsets_[subset].labels & (spec_.output.set() | subsets_[all_ ^ subset].labels);
  }

  constexpr void choose_split(int subset) {
    Subset& best = subsets_[subset];
    for (int left = (subset - 1) & subset; left > 0; left = (left - 1) & subset) {
      const int right = subset ^ left;
      if ((left & -left) > (right & -right)) continue;  // The same split, the other way round.
      const double cost = subsets_[left].cost + subsets_[right].cost + spec_.elements(kept(left) | kept(right));
      if (best.left == 0 || cost < best.cost) best = {best.labels, cost, left};
    }
  }

  static constexpr Var arranged(const Term& term, const Labels& order) {
    Permutation permutation;
    for (int axis = 0; axis < order.count; ++axis) permutation.set(axis, term.labels.find(order.of[axis]));
    return build::transpose(term.value, permutation);
  }

  /// One operand, with its diagonals taken and what nothing else needs summed.
  constexpr Term prepare(int operand) const {
    Term term{{}, squeezed(operand)};
    term.value = build::reshape(operands_[operand], spec_.shape_of(term.labels));
    for (int axis = term.labels.count - 1; axis > 0; --axis) {
      if (const int twin = term.labels.find(term.labels.of[axis]); twin != axis) term = diagonal(term, twin, axis);
    }
    const LabelSet needed = kept(1 << operand);
    AxisSet summed = 0;
    for (int axis = 0; axis < term.labels.count; ++axis)
      summed |= (needed >> term.labels.of[axis] & 1) == 0 ? 1U << axis : 0;
    const Labels left = Labels{}.then(term.labels, needed);
    return {build::reshape(summed == 0 ? term.value : build::reduce(term.value, Reduction::sum, summed),
                           spec_.shape_of(left)),
            left};
  }

  /// Drops the axis `second`.
  constexpr Term diagonal(const Term& term, int first, int second) const {
    Labels labels;
    for (int axis = 0; axis < term.labels.count; ++axis) {
      if (axis != second) labels.add(term.labels.of[axis]);
    }
    const Shape shape = spec_.shape_of(labels);
    const Index side = shape[first];
    const Var squares = build::reshape(build::move_axis(term.value, second, first + 1), shape.with(first, side * side));
    const Var places = build::iota(*squares.graph, counter_type(side * side), {1, {side}});
    return {build::take(squares, places * (side + 1), first), labels};
  }

  constexpr Term contract(int subset) const {
    const int left = subsets_[subset].left;
    if (left == 0) return prepare(std::countr_zero(static_cast<unsigned>(subset)));
    const Term a = contract(left);
    const Term b = contract(subset ^ left);
    const LabelSet common = a.labels.set() & b.labels.set();
    const LabelSet summed = common & ~kept(subset);
    const Labels batch = Labels{}.then(a.labels, common & ~summed);
    const auto size = [&](LabelSet labels) { return static_cast<Index>(spec_.elements(labels)); };
    const auto matrices = [&](const Term& term, const Labels& order, LabelSet rows, LabelSet columns) {
      const Shape shape = batch.count > 0 ? Shape{1, {size(batch.set())}} : Shape{};
      return build::reshape(arranged(term, order), shape.then(size(rows)).then(size(columns)));
    };

    const Var x = matrices(a, batch.then(a.labels, ~common).then(a.labels, summed), a.labels.set() & ~common, summed);
    const Var y = matrices(b, batch.then(a.labels, summed).then(b.labels, ~common), summed, b.labels.set() & ~common);
    const Labels labels = batch.then(a.labels, ~common).then(b.labels, ~common);
    return {build::reshape(summed == 0 ? x * y : build::matmul_in_precision(x, y), spec_.shape_of(labels)), labels};
  }

  const EinsumSpec& spec_;
  const Var* operands_;
  int all_;
  List<Subset> subsets_;
};

}  // namespace weft::detail
