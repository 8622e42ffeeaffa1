// Nodes that read and write at positions known only at run time.
#pragma once

#include "weft/ir/graph.hpp"

namespace weft::detail {

/// `table` with `axis` replaced by all the axes of `indices`.
constexpr Shape take_shape(const Shape& table, const Shape& indices, int axis) {
  return table.axes(0, axis).then(indices, 0, indices.rank).then(table, axis + 1, table.rank);
}

namespace build {

/// `indices`, after a run-time check that each is in [0, bound).
constexpr Var check(const Var& indices, Index bound, Checked meaning) {
  return indices.graph->add(
      {NodeKind::check, counter_type(bound), indices.node().shape, 1, {indices.id}, bound, static_cast<int>(meaning)});
}

constexpr Var take(const Var& table, const Var& checked, int axis) {
  const int shape = table.graph->intern(take_shape(table.shape(), checked.shape(), axis));
  return table.graph->add({NodeKind::take, table.type(), shape, 2, {table.id, checked.id}, axis});
}

/// The transpose of `take`: sums `updates` into zeros of shape `table`. Halves accumulate in float.
constexpr Var scatter(const Var& updates, const Var& checked, int axis, const Shape& table) {
  Graph& graph = *updates.graph;
  const Var wide = cast(updates, compute_type(updates.type()));
  return cast(graph.add({NodeKind::scatter, wide.type(), graph.intern(table), 2, {wide.id, checked.id}, axis}),
              updates.type());
}

}  // namespace build
}  // namespace weft::detail
