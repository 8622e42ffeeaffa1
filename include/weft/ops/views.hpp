// Nodes that rearrange elements without computing on them.
#pragma once

#include "weft/ops/primitives/logic.hpp"

namespace weft::detail {

constexpr Shape window_shape(const Shape& shape, int axis, Index size, Index stride) {
  return shape.axes(0, axis).then((shape[axis] - size) / stride + 1).then(size).then(shape, axis + 1, shape.rank);
}

namespace build {

constexpr Var reshape(Var x, const Shape& shape) {
  if (x.node().kind == NodeKind::reshape) x.id = x.node().inputs[0];
  return x.shape() == shape ? x : unary(NodeKind::reshape, x, shape);
}

constexpr Var broadcast(const Var& x, const Shape& shape) {
  return x.shape() == shape ? x : unary(NodeKind::broadcast, x, shape);
}

constexpr Var full(Graph& graph, DType type, const Shape& shape, Number auto value) {
  return broadcast(graph.constant(type, value), shape);
}

constexpr Var zeros_like(const Var& x) { return full(*x.graph, x.type(), x.shape(), 0); }

constexpr Var transpose(const Var& x, Permutation order) {
  return unary(NodeKind::transpose, x, order(x.shape()), {.order = order});
}

constexpr Var move_axis(const Var& x, int from, int to) {
  return from == to ? x : transpose(x, Permutation::moving(x.shape().rank, from, to));
}

/// Swaps the last two axes.
constexpr Var transpose_matrices(const Var& x) {
  const int rank = x.shape().rank;
  return transpose(x, Permutation::swapping(rank, rank - 2, rank - 1));
}

constexpr Var slice(const Var& x, int axis, Index begin, Index end) {
  const Shape shape = x.shape();
  return end - begin == shape[axis]
             ? x
             : unary(NodeKind::slice, x, shape.with(axis, end - begin), {.axis = axis, .offset = begin});
}

/// The whole windows of `size` that start every `stride` along `axis`.
constexpr Var window(const Var& x, int axis, Index size, Index stride) {
  const Shape shape = window_shape(x.shape(), axis, size, stride);
  if (size == stride) return reshape(slice(x, axis, 0, shape[axis] * size), shape);
  return unary(NodeKind::window, x, shape, {.axis = axis, .stride = stride});
}

/// Every `step`th place along `axis`, starting with the first.
constexpr Var every(const Var& x, int axis, Index step) {
  return step == 1 ? x : reshape(window(x, axis, 1, step), x.shape().with(axis, ceil_div(x.shape()[axis], step)));
}

/// Each element's coordinate along `axis`, in a shape that broadcasts to `shape`.
constexpr Var coordinate(Graph& graph, const Shape& shape, int axis) {
  const Shape line = reduced_shape(shape, ~(1U << axis), true);
  return iota(graph, counter_type(shape[axis]), line);
}

constexpr Var identity_matrix(Graph& graph, DType type, Index size) {
  const Shape shape{2, {size, size}};
  return cast(coordinate(graph, shape, 0) == coordinate(graph, shape, 1), type);
}

/// Pads with zeros.
constexpr Var pad(const Var& x, int axis, Index before, Index after) {
  const Shape shape = x.shape();
  if (before + after == 0) return x;
  return unary(NodeKind::pad, x, shape.with(axis, before + shape[axis] + after), {.axis = axis, .offset = before});
}

constexpr Var pad(const Var& x, int axis, Index before, Index after, const Var& fill) {
  const Var padded = pad(x, axis, before, after);
  const Var at = coordinate(*x.graph, padded.shape(), axis);
  return where((at >= before) & (at < before + x.shape()[axis]), padded, fill);
}

constexpr Var concatenate(const Var& first, const Var& second, int axis) {
  const Index split = first.shape()[axis];
  const Var head = pad(first, axis, 0, second.shape()[axis]);
  return where(coordinate(*head.graph, head.shape(), axis) < split, head, pad(second, axis, split, 0));
}

}  // namespace build
}  // namespace weft::detail
