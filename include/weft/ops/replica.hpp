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
}  // namespace weft::detail
