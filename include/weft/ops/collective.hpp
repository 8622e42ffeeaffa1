// Collectives in a graph: the operations that involve other replicas.
#pragma once

#include <cstdint>
#include <string_view>

#include "weft/core/operation.hpp"
#include "weft/ops/replica.hpp"
#include "weft/ops/take.hpp"

namespace weft::detail {

/// Takes one copy of its operand from each replica along `axes`, whether or not they differ. Where there is a block for
/// each replica, they lie along a first axis.
struct CollectiveOp {
  static constexpr std::string_view name = "collective";

  Operation operation = Operation::all_reduce;
  AxisSet axes = 0;
  Reduction reduction = Reduction::sum;
  int root = 0;
  std::int64_t route = 0;  ///< The code of a `Route`.
  Index members = 1;       ///< How many replicas there are along `axes`, if it gathers or scatters blocks.

  /// The result is flat, so that collectives on operands of any shapes are equal, and can share a launch.
  constexpr TensorTypes results(const TensorTypes& x) const {
    const Index block = x[0].shape.size() / (reads_all_blocks(operation) ? members : 1);
    if (!changes_blocks()) return {x[0]};
    return {{x[0].type, {1, {block * (writes_all_blocks(operation) ? members : 1)}}}};
  }

  constexpr Traits traits(const TensorTypes& /*x*/) const {
    return {.can_fail = true,
            .is_collective = true,
            .may_overwrite = works_in_place(operation),
            .equalizes = equalizes(operation) ? axes : 0,
            .communicates = axes};
  }

  /// Its result for `x`, in the shape `result`. Values of 16 bits are reduced in 32.
  constexpr Var operator()(const Var& x, const Shape& result) const {
    if (axes == 0) return build::reshape(x, result);
    CollectiveOp sized = *this;
    if (reads_all_blocks(operation)) sized.members = x.shape()[0];
    if (operation == Operation::all_gather) sized.members = result.size() / x.shape().size();
    const Var input = build::vary(reduces(operation) ? build::cast(x, reduction_type(x.type())) : x, axes);
    return build::cast(build::reshape(build::result_of(*x.graph, sized, {input}), result), x.type());
  }

  constexpr void pull_back(Pullback& pullback) const;

  /// The blocks for each replica must stay on the first axis, so the members of the stack go inside them.
  constexpr Vars batched(const Stacks& x) const {
    if (!changes_blocks()) return {(*this)(x[0], x[0].shape())};
    const Index sent = reads_all_blocks(operation) ? members : 1;
    const Index received = writes_all_blocks(operation) ? members : 1;
    const Index block = x.member_shape(0).size() / sent;
    const Var input = build::move_axis(build::reshape(x[0], {3, {x.members(), sent, block}}), 0, 1);
    const Var output = (*this)(input, {3, {received, x.members(), block}});
    return {build::reshape(build::move_axis(output, 1, 0), {2, {x.members(), received * block}})};
  }

 private:
  constexpr bool changes_blocks() const { return reads_all_blocks(operation) || writes_all_blocks(operation); }
  constexpr Cotangent transposed(const Cotangent& own, const Var& y, const Var& x, AxisSet pending) const;
  constexpr Cotangent transposed_all_reduce(const Cotangent& g, const Var& y, const Var& x) const;
};

/// The mesh axes over which `x` is a sum, if an all-reduce made it; and otherwise none.
constexpr AxisSet summed_axes(const Var& x) {
  if (!is<CollectiveOp>(x)) return 0;
  const auto collective = as<CollectiveOp>(x);
  return collective.operation == Operation::all_reduce && collective.reduction == Reduction::sum ? collective.axes : 0;
}

namespace build {

constexpr Var all_reduce(const Var& x, Reduction reduction, AxisSet axes) {
  return CollectiveOp{Operation::all_reduce, axes, reduction}(x, x.shape());
}

/// This replica's block of `blocks`, which lie along the first axis. If they are a sum over the same replicas, only
/// that block of it is formed.
constexpr Var own_row(const Var& blocks, AxisSet axes, const Shape& shape) {
  const Var source = blocks.node().kind == NodeKind::reshape ? blocks.input(0) : blocks;
  if (summed_axes(source) == axes)
    return CollectiveOp{Operation::reduce_scatter, axes}(reshape(source.input(0), blocks.shape()), shape);
  return reshape(take(blocks, replica_index(*blocks.graph, axes), 0), shape);
}

}  // namespace build

/// The sum of the terms of a cotangent that the replicas along `axes` hold.
constexpr Cotangent across_replicas(const Cotangent& g, AxisSet axes) {
  return axes == 0 ? g : Cotangent{build::all_reduce(g.resolved(), Reduction::sum, axes), {}};
}

/// Where the result stops varying but the loss varies, each replica holds only its own term of the cotangent.
constexpr void CollectiveOp::pull_back(Pullback& pullback) const {
  const Var x = pullback.operands[0];
  pullback.give(0, transposed(pullback.cotangents[0], pullback.node, x,
                              x.varying() & ~pullback.node.varying() & pullback.loss_varies));
}

constexpr Cotangent CollectiveOp::transposed(const Cotangent& own, const Var& y, const Var& x, AxisSet pending) const {
  const Cotangent g = across_replicas(own, pending);
  const auto blocks = [&](const Var& flat) {
    return build::reshape(flat, {2, {members, flat.shape().size() / members}});
  };
  switch (operation) {
    case Operation::all_reduce:
      return transposed_all_reduce(g, y, x);
    case Operation::all_gather:
      return {build::own_row(blocks(g.resolved()), axes, x.shape()), {}};
    case Operation::reduce_scatter:
      return {CollectiveOp{Operation::all_gather, axes}(g.resolved(), x.shape()), {}};
    case Operation::all_to_all:
      return {(*this)(blocks(g.resolved()), x.shape()), {}};
    case Operation::broadcast:
      return g.restricted(build::replica_index(*x.graph, axes) == root);
    case Operation::permute:
      return {CollectiveOp{.operation = operation, .axes = axes, .route = Route(route).inverse().code()}(g.resolved(),
                                                                                                         x.shape()),
              {}};
    case Operation::barrier:
      break;
  }
  return {};
}

constexpr Cotangent CollectiveOp::transposed_all_reduce(const Cotangent& g, const Var& y, const Var& x) const {
  if (reduction == Reduction::sum) return g;
  const auto total = [&](const Var& v) { return build::all_reduce(v, Reduction::sum, axes); };
  if (reduction != Reduction::product) return g.among_winners(x == y, total);

  // The product of the other replicas' values, found without dividing by zero.
  const Var is_zero = build::cast(x == 0, x.type());
  const Var factor = x + is_zero;
  const Var others = build::all_reduce(factor, Reduction::product, axes) / factor;
  return Cotangent{g.value * others, g.mask}.restricted(total(is_zero) == is_zero);
}

}  // namespace weft::detail
