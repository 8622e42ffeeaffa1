// Reductions over any axes, built from reductions over one bounded run of adjacent axes.
#pragma once

#include <cstdint>

#include "weft/core/reduction.hpp"
#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/ops/views.hpp"

namespace weft::detail {

/// No kernel reduces more elements into one value. A longer reduction goes in stages, which keeps sums accurate and
/// gives every thread a share.
inline constexpr Index longest_reduction = 32768;

namespace build {

constexpr Var identity(Graph& graph, DType type, Reduction reduction) {
  if (is_float(type)) return graph.constant(type, identity_of<double>(reduction));
  if (type == DType::boolean) return graph.constant(type, identity_of<bool>(reduction));
  const bool is_signed = type == DType::i8 || type == DType::i16 || type == DType::i32 || type == DType::i64;
  const auto highest = UINT64_MAX >> (64 - 8 * size_of(type) + (is_signed ? 1 : 0));
  if (reduction == Reduction::min) return graph.constant(type, highest);
  if (reduction == Reduction::max) return graph.constant(type, is_signed ? ~highest : 0);
  return graph.constant(type, identity_of<int>(reduction));
}

/// A length for the first stage: the one that leaves the least of `length` over.
constexpr Index stage_length(Index length) {
  constexpr Index preferred = 4096;
  Index best = preferred;
  for (Index candidate = preferred; candidate >= preferred / 16 && length % best != 0; --candidate) {
    if (length % candidate < length % best) best = candidate;
  }
  return best;
}

/// [outer, length, inner] as [outer, stages, places, inner]. If no stage divides the length, each is longer by what is
/// left over, and overlaps the one before. That is a view, which fuses with what computes `x`, as padding would not.
constexpr Var in_stages(const Var& x, Reduction reduction) {
  const Index stride = stage_length(x.shape()[1]);
  const Index overlap = x.shape()[1] % stride;
  const Var stages = window(x, 1, stride + overlap, stride);
  if (overlap == 0 || reduction == Reduction::min || reduction == Reduction::max) return stages;
  Graph& graph = *x.graph;
  const Shape shape = stages.shape();
  const Var first_new = minimum(cast(coordinate(graph, shape, 1), DType::i32), 1) * overlap;
  return where(broadcast(coordinate(graph, shape, 2), shape) >= first_new, stages,
               identity(graph, x.type(), reduction));
}

/// Whether a run of this length has stages that overlap.
constexpr bool is_ragged(Index length) { return length > longest_reduction && length % stage_length(length) != 0; }

/// Reduces axes [first, last) to size 1.
constexpr Var reduce_run(const Var& x, Reduction reduction, int first, int last) {
  const Shape shape = x.shape();
  const Shape result = reduced_shape(shape, first_axes(last) & ~first_axes(first), true);
  const Index length = shape.size(first, last);
  if (length == 1) return x;
  // Stages would cut across the blocks of a split axis, so the partitioner makes them, for one block.
  if (length <= longest_reduction || x.graph->has_layouts)
    return unary(NodeKind::reduce, x, result, {.axis = first, .end_axis = last, .reduction = reduction});

  // Overlapping stages cannot cut across the axes of a broadcast or a transpose, so they keep to one axis.
  int longest = first;
  for (int axis = first; axis < last; ++axis) longest = shape[axis] > shape[longest] ? axis : longest;
  if (shape[longest] < length && is_ragged(length))
    return reduce_run(reduce_run(x, reduction, longest, longest + 1), reduction, first, last);

  const Var lines = reshape(x, {3, {shape.size(0, first), length, shape.size(last, shape.rank)}});
  return reshape(reduce_run(reduce_run(in_stages(lines, reduction), reduction, 2, 3), reduction, 1, 2), result);
}

constexpr Var reduce_to(const Var& x, Reduction reduction, const Shape& shape);

constexpr void pull_back_sum(const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
  cotangents[0] = broadcast(g, x[0].shape());
}

/// The elements that `win` share `g` equally.
constexpr Var among_winners(const Var& g, const Var& wins) {
  return where(wins, g / reduce_to(cast(wins, g.type()), Reduction::sum, g.shape()), 0);
}

constexpr void pull_back_extreme(const Var& g, const Var& y, const Var* x, Var* cotangents) {
  cotangents[0] = among_winners(g, x[0] == y);
}

/// For each element, the product of the others along `axis`. It halves the axis and divides by nothing, so that its own
/// derivatives are right at zeros too.
constexpr Var product_of_others(const Var& x, int axis) {
  const Index length = x.shape()[axis];
  const Var one = x.graph->constant(x.type(), 1);
  if (length == 1) return broadcast(one, x.shape());
  const Index half = ceil_div(length, 2);
  const Var head = slice(x, axis, 0, half);
  const Var tail = pad(slice(x, axis, half, length), axis, 0, length % 2, one);
  const Var rest = product_of_others(head * tail, axis);
  return concatenate(rest * tail, slice(rest * head, axis, 0, length - half), axis);
}

constexpr void pull_back_product(const Var& g, const Var& y, const Var* x, Var* cotangents) {
  int first = 0;
  int last = y.shape().rank;
  while (y.shape()[first] == x[0].shape()[first]) ++first;
  while (y.shape()[last - 1] == x[0].shape()[last - 1]) --last;
  const Shape shape = x[0].shape();
  const Var lines = reshape(x[0], {3, {shape.size(0, first), shape.size(first, last), shape.size(last, shape.rank)}});
  cotangents[0] = g * reshape(product_of_others(lines, 1), shape);
}

/// Reduces `axes` to size 1. Halves accumulate in float.
constexpr Var reduce(const Var& x, Reduction reduction, AxisSet axes) {
  const Shape shape = x.shape();
  const Var wide = widen(x);
  Var result = wide;
  bool ragged = false;
  for (int last = shape.rank; last > 0;) {
    int first = last;
    while (first > 0 && (contains(axes, first - 1) || shape[first - 1] == 1)) --first;
    const Var before = std::exchange(result, reduce_run(result, reduction, first, last));
    if (reduction == Reduction::product && is_float(x.type()) && result.id != before.id)
      result = with_derivative("product", pull_back_product, result, before);
    ragged = ragged || is_ragged(shape.size(first, last));
    last = first - 1;
  }
  // Differentiated stage by stage, an overlap would need a scatter, and ties would get unequal shares.
  if (is_float(x.type()) && result.id != wide.id && result.node().inputs[0] != wide.id) {
    if (reduction == Reduction::sum && ragged) result = with_derivative("sum", pull_back_sum, result, wide);
    if (reduction == Reduction::min || reduction == Reduction::max)
      result = with_derivative("extreme", pull_back_extreme, result, wide);
  }
  return cast(result, x.type());
}

/// Undoes a broadcast: reduces `x` over the axes that `shape` lacks or has at size 1.
constexpr Var reduce_to(const Var& x, Reduction reduction, const Shape& shape) {
  const Shape from = x.shape();
  AxisSet axes = 0;
  for (int axis = 0; axis < from.rank; ++axis) {
    if (aligned_extent(shape, axis, from.rank) == 1) axes |= 1U << axis;
  }
  return reshape(reduce(x, reduction, axes), shape);
}

}  // namespace build
}  // namespace weft::detail
