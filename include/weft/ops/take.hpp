// Reading at positions that are known only at run time. The planner fuses a take into its reader, as it does a view.
#pragma once

#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/ops/views.hpp"

namespace weft::detail {

/// `table` with `axis` replaced by all the axes of `indices`; or, if a scalar index starts a `span`, by that.
constexpr Shape take_shape(const Shape& table, const Shape& indices, int axis, Index span = 0) {
  if (span > 0) return table.with(axis, span);
  return table.axes(0, axis).then(indices, 0, indices.rank).then(table, axis + 1, table.rank);
}

/// The letters of a table, of what is taken from it, and of the indices. `index_letter` is that of the table's `axis`.
struct TakeLetters {
  static constexpr char index_letter = 'z';

  Letters table = Letters::distinct();
  Letters taken;
  Letters indices = "ijklmnop";

  constexpr TakeLetters(int table_rank, int index_rank, int axis, Index span) {
    const int inserted = span > 0 ? 1 : index_rank;
    const int rank = table_rank - 1 + inserted;
    for (int own = 0; own < table_rank; ++own) {
      if (own != axis) taken.set(own < axis ? own : own - 1 + inserted, rank, table.at(own, table_rank));
    }
    for (int own = 0; own < index_rank; ++own) taken.set(axis + own, rank, indices.at(own, index_rank));
    table.set(axis, table_rank, span > 0 ? Letters::whole : index_letter);
  }
};

namespace build {

constexpr Var take(const Var& table, const Var& checked, int axis, Index span = 0) {
  const int shape = table.graph->intern(take_shape(table.shape(), checked.shape(), axis, span));
  return table.graph->add(
      {NodeKind::take, table.type(), shape, 2, {table.id, checked.id}, {.axis = axis, .span = span}});
}

/// The elements of `table` at `checked` indices along `axis`, which broadcast to `shape` as the table's other axes do.
constexpr Var take_along_axis(const Var& table, const Var& checked, int axis, const Shape& shape) {
  const Shape from = table.shape();
  const DType type = counter_type(from.size());
  Var positions = cast(checked, type) * from.size(axis + 1, from.rank);
  for (int other = 0; other < from.rank; ++other) {
    if (other != axis && from[other] > 1)
      positions = positions + cast(coordinate(*table.graph, from, other), type) * from.size(other + 1, from.rank);
  }
  return take(reshape(table, {1, {from.size()}}), broadcast(positions, shape), 0);
}

/// The indices of the `span` places from each of `starts`, along another last axis. With no span, they are `starts`.
constexpr Var spell_out(const Var& starts, Index span) {
  if (span == 0) return starts;
  return reshape(starts, starts.shape().then(1)) + iota(*starts.graph, starts.type(), {1, {span}});
}

/// A stack of indices into axes of this `length`, as indices into those axes laid end to end.
constexpr Var joined_indices(const Var& stack, Index length) {
  const DType type = counter_type(stack.shape()[0] * length);
  return cast(stack, type) + cast(coordinate(*stack.graph, stack.shape(), 0), type) * length;
}

/// A stack of tables as one, whose `axis` is theirs laid end to end.
constexpr Var joined_tables(const Var& stack, int axis) {
  const Shape shape = stack.shape();
  const Shape member = shape.axes(1, shape.rank);
  return reshape(move_axis(stack, 0, axis), member.with(axis, shape[0] * member[axis]));
}

/// The reverse: `axis` of `joined` is cut among so many `members`, which become the first axis.
constexpr Var split_tables(const Var& joined, int axis, Index members) {
  const Shape shape = joined.shape();
  const Shape apart = shape.axes(0, axis).then(members).then(shape[axis] / members).then(shape, axis + 1, shape.rank);
  return move_axis(reshape(joined, apart), axis, 0);
}

}  // namespace build
}  // namespace weft::detail
