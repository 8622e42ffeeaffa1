// `pipelined`: a loss whose layers run as the stages of a pipeline, on micro-batches.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "weft/bodies/pipeline_schedule.hpp"
#include "weft/bodies/stage_cut.hpp"
#include "weft/collectives/block_collectives.hpp"
#include "weft/partition/program.hpp"
#include "weft/tensor/grad.hpp"
#include "weft/tensor/stacked.hpp"

namespace weft {
namespace detail {

template <class F, class MicroBatch>
constexpr auto loss_of_micro_batch(const F& f, const MicroBatch& micro_batch,
                                   [[maybe_unused]] const Tensor<std::int32_t>& number) {
  if constexpr (std::is_invocable_v<const F&, const MicroBatch&, const Tensor<std::int32_t>&>) {
    return as_traced(f(micro_batch, number));
  } else if constexpr (check_invocable<F, const MicroBatch>()) {
    return as_traced(f(micro_batch));
  } else {
    return Tensor<float>();
  }
}

template <class Loss, class Stages, class F, class Stack>
constexpr Loss trace_pipeline(const F& f, const Stack& micro_batches) {
  Graph& graph = graph_for_collective(micro_batches);
  const int mesh_axis = std::countr_zero(SizedGroup<Stages>::in(graph.mesh()));
  if (graph.stage_cut != nullptr) refuse("weft: a pipeline cannot be inside another");
  use_layouts(graph);

  BodyTracer tracer(graph);
  StageCut cut(tracer, mesh_axis, Stages::size);
  const Var number = tracer.parameter(DType::i32, {}, 0);
  Vars slices;
  for (const TracedLeaf& leaf : leaves_of(micro_batches)) slices.push(build::take(leaf.in(graph), number, 0));
  MemberOf<Stack> micro_batch{};
  assign_each(leaves_of(micro_batch), slices);

  graph.stage_cut = &cut;
  const Loss loss = loss_of_micro_batch(f, micro_batch, Internals::make<Tensor<std::int32_t>>(number));
  graph.stage_cut = nullptr;
  if (!cut.sent.exists()) refuse("weft: the function of a pipeline must pass its layers to nn::through");
  const Closure stage = tracer.finish({cut.sent, Internals::var(loss, graph)});
  const PipelineSchedule schedule(graph, stage, Unstacking<Stack>::members, mesh_axis);
  return Internals::make<Loss>(schedule.mean_loss());
}

}  // namespace detail

/// The mean of the scalar `f(micro_batch)` over the first axis of `micro_batches`, which is as for `scan`. `f` calls
/// `nn::through` once, and the replicas along `Stages`, a sized `Axis`, each run an equal share of those layers. `f`
/// may take the number of the micro-batch too, as a `Tensor<std::int32_t>`. It works under `compile`, and has a
/// gradient.
template <class Stages, class F, class MicroBatches>
constexpr auto pipelined(const F& f, const MicroBatches& micro_batches) {
  using Stack = detail::Evaluated<MicroBatches>;
  static_assert(Stages::size > 1, "weft: a pipeline needs a mesh axis with a size of 2 or more");
  static_assert(detail::Unstacking<Stack>::members > 0, "weft: a pipeline needs a tensor of micro-batches");
  using Loss = decltype(detail::loss_of_micro_batch(f, std::declval<const detail::MemberOf<Stack>&>(), {}));
  detail::check_loss<Loss>();
  detail::require_tracing(f);
  const auto trace = [&] { return detail::trace_pipeline<Loss, Stages, F, Stack>(f, micro_batches); };
  return detail::with_stack_room(trace);
}

}  // namespace weft
