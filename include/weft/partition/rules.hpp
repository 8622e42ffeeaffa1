// The sharding rule of each kind of node: which axes can be split, and which sums over replicas can wait.
#pragma once

#include "weft/partition/resharder.hpp"

namespace weft::detail {

/// An axis of a reshape's input can stay split if an axis of the result starts at the same place.
constexpr Splits splits_of_reshape(const Shape& from, const Shape& to) {
  Letters result;
  Letters input;
  for (int axis = 0; axis < from.rank; ++axis) {
    for (int other = 0; from[axis] > 1 && other < to.rank; ++other) {
      if (to[other] == 1 || to.size(0, other) != from.size(0, axis)) continue;
      input.set(axis, from.rank, Letters::distinct().at(axis, from.rank));
      result.set(other, to.rank, input.at(axis, from.rank));
    }
  }
  return {{input}, {result}};
}

/// For a node that has inputs and no body.
constexpr Splits splits_of(const Graph& graph, const Node& node, const TensorTypes& operands) {
  const Attributes& at = node.attributes;
  const Shape& from = operands[0].shape;
  const Shape& to = graph.shape(node.shape);
  Letters input = Letters::distinct();
  Letters result = input;
  switch (node.kind) {
    case NodeKind::reshape:
      return splits_of_reshape(from, to);
    case NodeKind::transpose:
      for (int axis = 0; axis < to.rank; ++axis) result.set(axis, to.rank, input.at(at.order[axis], from.rank));
      break;
    case NodeKind::slice:
    case NodeKind::pad:
      input.set(at.axis, from.rank, Letters::whole);
      result = input;
      break;
    case NodeKind::window:
      input.set(at.axis, from.rank, Letters::whole);
      for (int axis = 0; axis < to.rank; ++axis)
        result.set(axis, to.rank, input.at(axis <= at.axis ? axis : axis - 1, from.rank));
      break;
    case NodeKind::take: {
      TakeLetters letters(from.rank, operands[1].shape.rank, at.axis, at.span);
      if (!is_float(node.type)) letters.table.set(at.axis, from.rank, Letters::whole);
      return {{letters.table, letters.indices}, {letters.taken}};
    }
    case NodeKind::operation:
      // One that treats all elements alike can work on blocks, along the mesh axes that it does not use itself.
      if (graph.instance(node).traits.is_collective && operands[0].shape == to) break;
      return graph.instance(node).rules->splits(graph.instance(node).attributes, operands);
    case NodeKind::apply:
    case NodeKind::cast:
    case NodeKind::broadcast:
    case NodeKind::reduce:  // An axis of size 1 has no letter, so the result lacks those that are reduced.
    case NodeKind::opaque:
    case NodeKind::stop_gradient:
    case NodeKind::vary:
    case NodeKind::pin:
    case NodeKind::custom:
    case NodeKind::argument:  // These have no inputs,
    case NodeKind::constant:
    case NodeKind::iota:
    case NodeKind::placeholder:
    case NodeKind::result:  // and this follows its operation.
      break;
  }
  return {List<Letters>(operands.size(), input), {result}};
}

/// The mesh axes over which a node's result can stay a pending sum, because the node is linear in what is pending.
/// Scalars are added as pending sums even if only one is, so that a norm over many leaves takes one all-reduce.
constexpr AxisSet sums_that_can_wait(const Node& node, const List<Distributed>& x) {
  if (!is_float(node.type)) return 0;
  const AxisSet first = x[0].sharding.pending();
  if (node.kind == NodeKind::cast) return size_of(node.type) >= size_of(x[0].local.type()) ? first : 0;
  if (node.kind == NodeKind::reduce) return node.attributes.reduction == Reduction::sum ? first : 0;
  if (node.kind == NodeKind::vary) return first & ~node.attributes.mesh_axes;
  if (node.is_identity() || node.kind == NodeKind::reshape || node.kind == NodeKind::transpose) return first;
  if (node.kind != NodeKind::apply || node.arity != 2) return 0;

  const AxisSet second = x[1].sharding.pending();
  if (is_application<AddOp>(node) || is_application<SubtractOp>(node)) {
    if (node.shape == 0) return (first | second) & ~(x[0].varies() | x[1].varies());
    return x[0].local.shape() == x[1].local.shape() ? first & second : 0;
  }
  const auto scales = [](const Distributed& factor, AxisSet axes) {
    return factor.local.node().shape == 0 && (factor.local.varying() & axes) == 0 && factor.sharding.is_replicated();
  };
  if (is_application<MultiplyOp>(node) && scales(x[0], second)) return second;
  return (is_application<MultiplyOp>(node) || is_application<DivideOp>(node)) && scales(x[1], first) ? first : 0;
}

/// A sum over replicas waits until it is needed, since that may be only one block of it.
constexpr bool can_wait(const CollectiveOp& op, const Distributed& x) {
  return op.operation == Operation::all_reduce && op.reduction == Reduction::sum && is_float(x.local.type()) &&
         x.local.node().shape != 0 && !x.sharding.has_shards() && (x.sharding.mesh_axes() & op.axes) == 0;
}

/// Whether the operands need no resharding, for a reason that is quick to see: all are replicated, or the node is
/// element-wise and all but its scalars have the `common` layout. Most nodes are of this kind.
constexpr bool agree(const Graph& graph, const Node& node, const List<Distributed>& x, Sharding& common) {
  AxisSet varies = node.kind == NodeKind::vary ? node.attributes.mesh_axes : 0;
  bool any_whole = false;
  for (int i = 0; i < x.size(); ++i) {
    if (x[i].sharding.is_replicated()) {
      varies |= x[i].local.varying();
      any_whole = any_whole || x[i].local.node().shape != 0;
    } else if (node.is_elementwise() && graph[node.inputs[i]].shape == node.shape &&
               (common.is_replicated() || common == x[i].sharding)) {
      common = x[i].sharding;
    } else {
      return false;
    }
  }
  return common.is_replicated() || (!any_whole && common.pending() == 0 && (varies & common.mesh_axes()) == 0);
}

/// Nothing is split along the axes of a collective. What can fail does not run on the data of another stage.
constexpr AxisSet barred_axes(const Graph& graph, const Node& node, const List<Distributed>& x) {
  if (node.kind != NodeKind::operation) return 0;
  const Traits& traits = graph.instance(node).traits;
  AxisSet axes = traits.communicates | traits.varies;
  for (const Distributed& operand : x) {
    if (traits.can_fail && operand.sharding.is_staged()) axes |= 1U << operand.sharding.stage_axis();
  }
  return axes;
}

}  // namespace weft::detail
