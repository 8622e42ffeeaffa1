// The simplest of the functions that add nodes. All those in `build` trust their arguments: expression templates have
// checked the user's.
#pragma once

#include "weft/ir/graph.hpp"
#include "weft/ir/sharding.hpp"

namespace weft::detail::build {

/// A node of `x`'s type with the single input `x`.
constexpr Var unary(NodeKind kind, const Var& x, const Shape& shape, const Attributes& attributes = {}) {
  return x.graph->add({kind, x.type(), x.graph->intern(shape), 1, {x.id}, attributes});
}

/// The same with `x`'s shape and value.
constexpr Var relabel(NodeKind kind, const Var& x, const Attributes& attributes = {}) {
  const Node& input = x.node();
  return x.graph->add({kind, input.type, input.shape, 1, {x.id}, attributes, attributes.mesh_axes});
}

constexpr Var cast(const Var& x, DType type) {
  return x.type() == type ? x : x.graph->add({NodeKind::cast, type, x.node().shape, 1, {x.id}});
}

/// `x` in the type that its arithmetic is done in.
constexpr Var widen(const Var& x) { return cast(x, compute_type(x.type())); }

constexpr Var opaque(const Var& x) { return relabel(NodeKind::opaque, x); }
constexpr Var stop_gradient(const Var& x) { return relabel(NodeKind::stop_gradient, x); }
constexpr Var frozen(const Var& x) {
  return x.node().attributes.frozen ? x : relabel(NodeKind::stop_gradient, x, {.frozen = true});
}

/// `x`, counted as varying along `axes` too.
constexpr Var vary(const Var& x, AxisSet axes) {
  return axes == 0 || (axes & ~x.varying()) == 0 ? x : relabel(NodeKind::vary, x, {.mesh_axes = axes});
}

/// `x`, counted as not varying along `axes`, though it does.
constexpr Var overlook(const Var& x, AxisSet axes) { return relabel(NodeKind::vary, x, {.equalized = axes}); }

constexpr Var pin(const Var& x, Sharding sharding) { return relabel(NodeKind::pin, x, {.value = sharding.code()}); }

constexpr Var iota(Graph& graph, DType type, const Shape& shape) {
  return cast(graph.add({NodeKind::iota, counter_type(shape.size()), graph.intern(shape)}), type);
}

}  // namespace weft::detail::build
