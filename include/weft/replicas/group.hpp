// Finds the replicas that a collective is among: in the graph being traced, or around the calling thread.
#pragma once

#include <algorithm>

#include "weft/comm/current.hpp"
#include "weft/core/name.hpp"
#include "weft/ops/collective.hpp"
#include "weft/tensor/traced_leaves.hpp"

namespace weft::detail {

/// The named axes of a mesh; with no names, all of them. A mesh of one has none, whatever is named.
template <Name... Names>
constexpr MeshAxes axes_named(const MeshNames& mesh) {
  if (sizeof...(Names) == 0 || mesh.count == 0) return first_axes(mesh.count);
  if (((mesh.find(Names.view()) < 0) || ...)) refuse("weft: a collective names an axis that the mesh does not have");
  return (0U | ... | (1U << mesh.find(Names.view())));
}

/// The calling replica's group, at run time. With no strategy there is no communicator.
struct HostGroup {
  Communicator* communicator = nullptr;
  MeshAxes axes = 0;

  int size() const { return communicator != nullptr ? communicator->topology().group_size(axes) : 1; }
  int index() const {
    return communicator != nullptr ? communicator->topology().index_in_group(communicator->rank(), axes) : 0;
  }
};

template <Name... Names>
HostGroup host_group() {
  const CurrentReplica* const replica = CurrentReplica::get();
  if (replica == nullptr) return {};
  MeshNames mesh{static_cast<int>(replica->axis_names.size())};
  std::copy(replica->axis_names.begin(), replica->axis_names.end(), mesh.names);
  return {&replica->communicator, axes_named<Names...>(mesh)};
}

/// The graph of a collective on these trees, which then counts as wanting replicas.
template <class... Trees>
constexpr Graph& graph_for_collective(const Trees&... trees) {
  const Trace* const trace = find_traced(trees...);
  if (trace == nullptr)
    refuse("weft: a collective on constants alone cannot find its mesh; it needs an argument's value");
  trace->graph().wants_replicas = true;
  return trace->graph();
}

/// While tracing: replaces each leaf `x` of `tree` by `f(x, axes)`.
template <Name... Names, class Tree, class F>
constexpr void trace_collective(Tree& tree, const F& f) {
  bool empty = true;
  for_each_leaf([&](const auto& /*leaf*/) { empty = false; }, tree);
  if (empty) return;
  Graph& graph = graph_for_collective(tree);
  const MeshAxes axes = axes_named<Names...>(graph.mesh());
  const auto replace = [&]<class Leaf>(Leaf& leaf) {
    if constexpr (is_tensor<Leaf>) {
      Internals::trace(leaf) = Trace(f(Internals::var(leaf, graph), axes));
    } else {
      refuse("weft: in a compiled function a collective takes only tensors");
    }
  };
  for_each_leaf(replace, tree);
}

}  // namespace weft::detail
