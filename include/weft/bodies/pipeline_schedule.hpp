// The loop of a pipeline, in which every stage alternates one forward and one backward pass (Narayanan et al., 2021).
//
// In tick `t`, stage `s` of `S` runs micro-batch `t - s` forwards, and micro-batch `t - 2 (S - 1) + s` backwards. In
// between it keeps only the input of its layers, and computes their values again from that. So it holds `2 S - 1`
// inputs and the activations of one micro-batch, however many there are. The loop finds the loss and its gradient
// together; if nothing asks for the gradient, the planner drops that part.
#pragma once

#include "weft/bodies/linearize.hpp"
#include "weft/bodies/scan_batching.hpp"
#include "weft/bodies/scan_pullback.hpp"
#include "weft/bodies/scan_tangents.hpp"
#include "weft/ops/blocks.hpp"

namespace weft::detail {

class PipelineSchedule {
 public:
  /// The parameters of `stage` are the number of a micro-batch, what the stage before sent for it, and whether it did.
  /// Its results are what it sends on, and the loss.
  constexpr PipelineSchedule(Graph& graph, const Closure& stage, Index micro_batches, int mesh_axis)
      : graph_(graph),
        body_(*stage.body),
        captured_(stage.captured),
        micro_batches_(micro_batches),
        axes_(1U << mesh_axis),
        stages_(graph.mesh().sizes[mesh_axis]),
        scale_(graph.loss_scale >= 0 ? graph.var(graph.loss_scale) : graph.constant(DType::f32, 1)) {
    for (const Var& value : captured_) {
      if ((value.varying() & axes_) != 0)
        refuse("weft: every stage needs the same micro-batches; distribute them along other mesh axes only");
    }
    const auto crosses_stages = [&](const Traits& traits) { return (traits.communicates & axes_) != 0; };
    if (any_operation({nullptr, {}, {}, &body_}, crosses_stages))
      refuse("weft: a collective in a pipeline would mix the stages; name the mesh axes that it is meant for");
    List<bool> wanted(body_.parameters, true);
    const List<CotangentType> types{{true, false, result(sent).varying}, {true, true, result(loss).varying}};
    backward_ = backward_of(body_, wanted, types, result(loss).varying, 0);
  }

  /// The mean loss of the micro-batches, as a value that `grad` can differentiate.
  constexpr Var mean_loss() const {
    const Vars first = first_carries();
    const Scan loop{micro_batches_ + 2 * (stages_ - 1), first.size()};
    const Vars last = loop(first, [&](const Vars& carries) { return tick(carries); });

    const Scoped<NodeOrigin> origin(graph_.origin, NodeOrigin::pipeline);
    const Var total = build::all_reduce(last[loss_total], Reduction::sum, axes_);
    Var mean = build::stop_gradient(build::cast(total / micro_batches_, result(loss).type));
    int next = gradient_totals;
    for (const Body::Term& term : backward_.terms) {
      if (term.parameter < declared) continue;
      const Var& weight = captured_[term.parameter - declared];
      const Var sum =
          build::all_reduce(last[next++], Reduction::sum, term.pending | (is<OwnStage>(weight) ? 0 : axes_));
      mean = with_slope(mean, weight, build::overlook(sum, axes_) / build::cast(scale_, sum.type()));
    }
    return mean;
  }

 private:
  // The parameters and the results of the body.
  static constexpr int received = 1;
  static constexpr int declared = 3;
  static constexpr int sent = 0;
  static constexpr int loss = 1;

  // The carries of the loop.
  enum Carry : std::uint8_t { ticks, from_previous, from_next, kept_inputs, loss_total, gradient_totals };

  constexpr const Node& result(int number) const { return body_.graph[body_.results[number]]; }
  constexpr Index most_kept() const { return 2 * stages_ - 1; }

  /// `value`, whose derivative by `weight` also has the term `slope`.
  static constexpr Var with_slope(const Var& value, const Var& weight, const Var& slope) {
    const Derivative derivative = [](const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
      cotangents[0] = g;
      cotangents[1] = build::cast(x[2] * build::cast(g, x[2].type()), x[1].type());
    };
    Node node{NodeKind::custom, value.type(), 0, 4, {value.id, value.id, weight.id, slope.id}};
    node.attributes = {.id = hash_of("pipeline"), .equalized = ~value.varying()};
    node.derivative = derivative;
    return value.graph->add(node);
  }

  constexpr Var zeros(DType type, const Shape& shape, AxisSet varying) const {
    return build::vary(build::full(graph_, type, shape, 0), varying | axes_);
  }

  constexpr Vars first_carries() const {
    const Node& y = result(sent);
    const Shape shape = body_.graph.shape(y.shape);
    Vars carries{graph_.constant(DType::i32, 0), zeros(y.type, shape, y.varying),
                 zeros(y.type, shape, y.varying | result(loss).varying),
                 zeros(y.type, Shape{1, {most_kept()}}.then(shape, 0, shape.rank), y.varying),
                 zeros(compute_type(result(loss).type), {}, result(loss).varying)};
    for (const Body::Term& term : backward_.terms) {
      if (term.parameter < declared) continue;
      const Var& weight = captured_[term.parameter - declared];
      const AxisSet varying = backward_.body->graph[backward_.body->results[term.value]].varying;
      carries.push(zeros(compute_type(weight.type()), weight.shape(), varying));
    }
    return carries;
  }

  constexpr Var exists(const Var& micro_batch) const { return (micro_batch >= 0) & (micro_batch < micro_batches_); }

  /// A stage that has no micro-batch in some tick works on the nearest, and discards the outcome.
  constexpr Vars operands_for(const Var& micro_batch, const Var& input) const {
    const Var has_input = exists(micro_batch) & (build::replica_index(graph_, axes_) > 0);
    Vars operands{minimum(maximum(micro_batch, 0), micro_batches_ - 1), input, has_input};
    operands.append(captured_);
    return operands;
  }

  constexpr Var shifted(const Var& x, int steps) const {
    const Scoped<NodeOrigin> origin(graph_.origin, NodeOrigin::pipeline);
    return CollectiveOp{.operation = Operation::permute, .axes = axes_, .route = Route::shift(steps).code()}(x,
                                                                                                             x.shape());
  }

  constexpr Vars tick(const Vars& carries) const {
    const Var& now = carries[ticks];
    const Var stage = build::replica_index(graph_, axes_);
    const Var is_last = stage == stages_ - 1;
    Vars next = carries;
    next[ticks] = now + 1;

    const Var& input = carries[from_previous];
    const Vars ahead = instantiate(body_, graph_, operands_for(now - stage, input));
    next[from_previous] = shifted(ahead[sent], 1);
    const Var row = build::reshape(input, carries[kept_inputs].shape().with(0, 1));
    next[kept_inputs] = build::update_slice(carries[kept_inputs], row, now % most_kept(), 0);

    const Var age = (stages_ - 1 - stage) * 2;
    const Var micro_batch = now - stage - age;
    const Var is_real = exists(micro_batch);
    const Vars operands = operands_for(micro_batch, build::take(next[kept_inputs], (now - age) % most_kept(), 0));
    const Vars values = instantiate(body_, graph_, operands);
    next[loss_total] = carries[loss_total] + where(is_real & is_last, build::widen(values[loss]), 0);

    const Var seed = build::cast(scale_ / micro_batches_, values[loss].type());
    Vars cotangents{where(is_last, 0, carries[from_next]), where(is_last, seed, 0), is_last};
    for (const int residual : backward_.residuals)
      cotangents.push(residual < 0 ? operands[~residual] : values[residual]);
    const Scoped<NodeOrigin> origin(graph_.origin, NodeOrigin::gradient);
    add_shares(instantiate(*backward_.body, graph_, cotangents), is_real, next);
    return next;
  }

  constexpr void add_shares(const Vars& shares, const Var& is_real, Vars& carries) const {
    Cotangent of_input;
    Var* total = &carries[gradient_totals];
    for (const Body::Term& term : backward_.terms) {
      if (term.parameter == received) of_input = of_input.plus(across_replicas({shares[term.value], {}}, term.pending));
      if (term.parameter < declared) continue;
      *total = *total + where(is_real, build::widen(shares[term.value]), 0);
      ++total;
    }
    if (of_input.value.exists()) carries[from_next] = shifted(of_input.value, -1);
  }

  Graph& graph_;
  Body& body_;
  const Vars& captured_;
  Index micro_batches_;
  AxisSet axes_;
  int stages_;
  Var scale_;  ///< Of the backward pass, which keeps the gradients of half-precision products from vanishing.
  Body::Backward backward_;
};

}  // namespace weft::detail
