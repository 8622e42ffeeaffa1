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

  /// The input of this stage's layers. What the stage before sent, and whether it sent anything, become parameters of
  /// the body. A stage that is idle thus computes on ordinary values, and not on zeros that could fail a check.
  constexpr Var enter(const Var& x) {
    if (received.exists()) refuse("weft: the function of a pipeline can call nn::through only once");
    if (!is_float(x.type())) refuse("weft: the layers of a pipeline must pass floats to each other");
    received = tracer_.parameter(x.type(), x.shape(), x.varying());
    return where(tracer_.parameter(DType::boolean, {}, 0), received, x);
  }

  constexpr Var own(const Vars& leaf_of_each_stage) const {
    const Vars chosen = build::operation(*received.graph, OwnStage{mesh_axis_}, leaf_of_each_stage);
    return chosen[0];
  }

  /// The output of the layers. Only the pipeline's own backward pass, which comes once the function has been traced,
  /// can follow it back through the earlier stages.
  constexpr Var leave(const Var& y) {
    if (y.varying() != received.varying())
      refuse(
          "weft: the layers of a pipeline make their values vary along a mesh axis along which their input does not");
    sent = y;
    const Derivative derivative = [](const Var& g, const Var& /*y*/, const Var* /*x*/, Var* cotangents) {
      if (g.graph->stage_cut != nullptr)
        refuse("weft: the function of a pipeline cannot differentiate its own layers; apply grad around pipelined");
      cotangents[0] = g;
    };
    return build::with_derivative("end of the stages", derivative, y, y);
  }

  Var received;
  Var sent;

 private:
  BodyTracer& tracer_;
  int mesh_axis_;
  int stages_;
};

}  // namespace weft::detail
