// Nodes that involve other replicas.
#pragma once

#include "weft/core/operation.hpp"
#include "weft/core/reduction.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/views.hpp"

namespace weft::detail::build {

/// Takes one copy of `x` from each replica along `axes`, whether or not they differ. Where there is a block for each
/// replica, they lie along a first axis. Halves are reduced as floats.
constexpr Var collective(Operation operation, const Var& x, AxisSet axes, const Shape& result,
                         std::int64_t detail = 0) {
  if (axes == 0) return reshape(x, result);
  const Var input = vary(reduces(operation) ? cast(x, compute_type(x.type())) : x, axes);
  return cast(unary(NodeKind::collective, input, result, axes, detail, static_cast<int>(operation)), x.type());
}

constexpr Var all_reduce(const Var& x, Reduction reduction, AxisSet axes) {
  return collective(Operation::all_reduce, x, axes, x.shape(), static_cast<int>(reduction));
}

constexpr bool is_sum_over_replicas(const Node& node) {
  return node.kind == NodeKind::collective && node.b == static_cast<int>(Reduction::sum) &&
         node.c == static_cast<int>(Operation::all_reduce);
}

/// This replica's position among those that differ from it only along `axes`.
constexpr Var replica_index(Graph& graph, AxisSet axes) {
  if (axes == 0) return graph.constant(DType::i32, 0);
  return graph.add({NodeKind::replica_index, DType::i32, 0, 0, {}, axes, 0, 0, axes});
}

constexpr Var replica_count(Graph& graph, AxisSet axes) {
  if (axes == 0) return graph.constant(DType::i32, 1);
  return graph.add({NodeKind::replica_count, DType::i32, 0, 0, {}, axes});
}

/// This replica's block of `blocks`, which lie along the first axis. If they are a sum over the same replicas, only
/// that block of it is formed.
constexpr Var own_row(const Var& blocks, AxisSet axes, const Shape& shape) {
  Graph& graph = *blocks.graph;
  const Node node = blocks.node();
  if (is_sum_over_replicas(node) && node.a == axes)
    return collective(Operation::reduce_scatter, graph.var(node.inputs[0]), axes, shape);
  return reshape(take(blocks, replica_index(graph, axes), 0), shape);
}

}  // namespace weft::detail::build
