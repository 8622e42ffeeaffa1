// `with_layout`: pins the layout of a value inside a step.
#pragma once

#include "weft/core/name.hpp"
#include "weft/partition/program.hpp"
#include "weft/sharding/placement.hpp"

namespace weft {
namespace detail {

constexpr Var pinned(const Var& x, const TensorLayout& layout) {
  Graph& graph = *x.graph;
  if (graph.mesh().count == 0) return x;
  LeafSharding placed{.whole = x.shape(), .block = x.shape()};
  const LayoutFault fault = placed.split_by(layout, graph.mesh());
  if (fault == LayoutFault::unknown_axis) refuse("weft: with_layout names an axis that the mesh does not have");
  if (fault == LayoutFault::repeated_axis) refuse("weft: with_layout names one mesh axis twice");
  if (fault != LayoutFault::none || placed.sharding.has_shards())
    refuse("weft: with_layout needs mesh axes with sizes, which divide those of the tensor's axes");
  if ((placed.sharding.mesh_axes() & x.varying()) != 0)
    refuse("weft: with_layout cannot split a value along a mesh axis along which the replicas have different ones");
  use_layouts(graph);
  return build::pin(x, placed.sharding);
}

template <Name... Axes>
struct PinRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return pinned(x, {{Axes.characters...}}); }
};

}  // namespace detail

/// `x`, laid out as a rule of a `LayoutMap` would say: `with_layout<"", "model">(x)` splits its second axis, and
/// `with_layout<>(x)` makes it whole on every replica. Its gradient is laid out alike. With no mesh, it does nothing.
template <Name... Axes, Expression X>
constexpr auto with_layout(const X& x) {
  static_assert(sizeof...(Axes) <= X::rank, "weft: this layout splits an axis that its tensor does not have");
  return detail::make_expression<detail::PinRule<Axes...>, typename X::value_type, X::shape>(x);
}

}  // namespace weft
