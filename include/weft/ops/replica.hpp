// What a replica knows of its place in the mesh.
#pragma once

#include <string_view>

#include "weft/ops/operation.hpp"

namespace weft::detail {

/// The number of replicas that differ from this one only along `axes`, or its position among them.
struct ReplicaFact {
  static constexpr std::string_view name = "replica fact";

  AxisSet axes = 0;
  bool counts = false;

  static constexpr TensorTypes results(const TensorTypes& /*x*/) { return {{DType::i32, {}}}; }
  constexpr Traits traits(const TensorTypes& /*x*/) const {
    return {.label = counts ? "replica count" : "replica index", .varies = counts ? 0 : axes};
  }
};

namespace build {

constexpr Var replica_index(Graph& graph, AxisSet axes) {
  return axes == 0 ? graph.constant(DType::i32, 0) : result_of(graph, ReplicaFact{axes, false}, {});
}

constexpr Var replica_count(Graph& graph, AxisSet axes) {
  return axes == 0 ? graph.constant(DType::i32, 1) : result_of(graph, ReplicaFact{axes, true}, {});
}

}  // namespace build

/// Which block of its operands an operation has been given.
struct BlockPosition {
  Graph* graph = nullptr;
  char letters[max_mesh_axes] = {};  ///< For each mesh axis, the letter in `Splits` that it splits, if any.

  /// The mesh axis that splits `letter`, or -1.
  constexpr int mesh_axis_of(char letter) const {
    for (int axis = 0; axis < max_mesh_axes; ++axis) {
      if (letters[axis] == letter) return axis;
    }
    return -1;
  }
  constexpr bool is_split(char letter) const { return mesh_axis_of(letter) >= 0; }

  /// For a letter that is split: the number of blocks, and which of them this replica has.
  constexpr Index count(char letter) const { return graph->mesh().sizes[mesh_axis_of(letter)]; }
  constexpr Var index(char letter) const { return build::replica_index(*graph, 1U << mesh_axis_of(letter)); }
};

/// Indices into an axis that is split into blocks of `length`, as the replica with block `number` sees them.
struct LocalIndices {
  Var is_here;
  Var indices;  ///< Within the block, and 0 for those that lie in another.

  constexpr LocalIndices(const Var& whole, const Var& number, Index length) {
    const Var at = whole - build::cast(number, whole.type()) * length;
    is_here = (at >= 0) & (at < length);
    indices = where(is_here, at, 0);
  }

  /// `taken` has an element for each index, and then `trailing` more axes. Those of the other blocks become 0.
  constexpr Var only_own(const Var& taken, int trailing) const {
    Shape aligned = is_here.shape();
    while (trailing-- > 0) aligned = aligned.then(1);
    return where(build::reshape(is_here, aligned), taken, 0);
  }
};

}  // namespace weft::detail
