// Where the function of a pipeline is cut into stages: around its array of layers.
#pragma once

#include "weft/ir/body.hpp"
#include "weft/ops/blocks.hpp"

namespace weft::detail {

/// Every stage runs the whole function, with its own share of the layers. Only on the first do the layers get their
/// input from what precedes them, and only on the last does what follows them count.
class StageCut {
 public:
  constexpr StageCut(BodyTracer& tracer, int mesh_axis, int stages)
      : tracer_(tracer), mesh_axis_(mesh_axis), stages_(stages) {}

  constexpr int stages() const { return stages_; }

  /// The number of this replica's stage. As for `OwnStage`, it does not count as varying.
  constexpr Var stage(Graph& graph) const {
    return build::overlook(build::replica_index(graph, 1U << mesh_axis_), 1U << mesh_axis_);
  }

  /// The input of this stage's layers. That of the later stages becomes a parameter of the body.
  constexpr Var enter(const Var& x) {
    if (received.exists()) refuse("weft: the function of a pipeline can call nn::through only once");
    if (!is_float(x.type())) refuse("weft: the layers of a pipeline must pass floats to each other");
    received = tracer_.parameter(x.type(), x.shape(), x.varying());
    return where(stage(*x.graph) == 0, x, received);
  }

  constexpr Var own(const Vars& leaf_of_each_stage) const {
    const Vars chosen = build::operation(*received.graph, OwnStage{mesh_axis_}, leaf_of_each_stage);
    return chosen[0];
  }

  constexpr void leave(const Var& y) {
    if (y.varying() != received.varying())
      refuse(
          "weft: the layers of a pipeline make their values vary along a mesh axis along which their input does not");
    sent = y;
  }

  Var received;
  Var sent;

 private:
  BodyTracer& tracer_;
  int mesh_axis_;
  int stages_;
};

}  // namespace weft::detail
