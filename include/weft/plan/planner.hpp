// Runs the planner's passes on a traced program, and on each body in it.
#pragma once

#include "weft/plan/cluster.hpp"
#include "weft/plan/decompose.hpp"
#include "weft/plan/memory.hpp"
#include "weft/plan/rewriter.hpp"

namespace weft::detail {

class Planner {
 public:
  constexpr Planner(Plan& plan, Target target) : plan_(plan), target_(target) {}

  /// Appends the launches of a function to the plan, after those of its bodies.
  constexpr Routine add(const Graph& graph, const Signature& signature) {
    if (needs_decomposing(graph, target_)) return add_decomposed(graph, signature);
    const bool is_cluster = signature.may_be_serial && !signature.loops;
    if (!is_cluster && Clustering::is_wanted(graph, target_)) return add_clustered(graph, signature);
    return add_as_it_is(graph, signature);
  }

 private:
  static constexpr Marks roots_of(const Graph& graph, const Signature& signature) {
    Marks roots(graph);
    for (const Output& output : signature.outputs) roots.mark(output.node);
    return roots;
  }

  constexpr Routine add_as_it_is(const Graph& graph, const Signature& signature) {
    const Liveness liveness(graph, roots_of(graph, signature));
    List<Routine> bodies;
    for (const Variant& variant : liveness.variants)
      bodies.push(with_stack_room([&] { return add(variant.body->graph, signature_of(variant, liveness.flags)); }));

    Dataflow flow(graph, signature, liveness, bodies);
    Rewriter(flow).run(target_);
    const Fusion fusion(flow);
    Emitter emitter(flow, fusion, plan_);
    return MemoryPlanner(flow, emitter, plan_, serial_limit(target_)).routine;
  }

  constexpr Routine add_clustered(const Graph& source, Signature signature) {
    Graph graph(source.size(), source.mesh());
    const Marks roots = roots_of(source, signature);
    const Clustering clustering(graph, source, roots, target_);
    for (Output& output : signature.outputs) output.node = clustering.copies[output.node];
    return with_stack_room([&] { return add_as_it_is(graph, signature); });
  }

  constexpr Routine add_decomposed(const Graph& source, Signature signature) {
    Graph graph(source.size(), source.mesh());
    const List<int> copies = decompose_into(graph, source, target_);
    for (Output& output : signature.outputs) output.node = copies[output.node];
    return add(graph, signature);
  }

  /// A body's bindings are the slots of its launch: the operands that it only reads, the carries, and its other
  /// results.
  static constexpr Signature signature_of(const Variant& variant, const List<bool>& flags) {
    const Body& body = *variant.body;
    Signature signature{.bindings = List<int>(body.parameters),
                        .is_body = true,
                        .loops = variant.loops,
                        .may_be_serial = variant.may_be_serial};
    int slot = 0;
    for (int i = variant.carries; i < body.parameters; ++i) {
      if (flags[variant.passed + i]) signature.bindings[i] = slot++;
    }
    signature.arguments = slot;
    for (int i = 0; i < body.results.size(); ++i) {
      if (!flags[variant.computed + i]) continue;
      if (i < variant.carries) signature.bindings[i] = signature.arguments++;
      signature.outputs.push({body.results[i], slot++});
    }
    return signature;
  }

  Plan& plan_;
  Target target_;
};

/// What tracing a program gives. Its arguments take the first bindings, and its results the next ones.
struct Traced {
  Graph graph;
  Signature signature = {};
  int results = 0;
  AxisSet results_vary = 0;
  int drifting_binding = -1;  ///< An argument given a value that varies along more mesh axes than it may.
  AxisSet shard_axis = 0;     ///< The mesh axis along which values are cut into shards, if any are.
};

constexpr void mark_launched(Plan& plan, int first_launch, int launch_count) {
  for (int launch = first_launch; launch < first_launch + launch_count; ++launch) {
    Kernel& kernel = plan.kernels[plan.launches[launch].kernel];
    if (!std::exchange(kernel.is_launched, true) && kernel.is_walked())
      mark_launched(plan, kernel.first_launch, kernel.launch_count);
  }
}

constexpr Plan make_plan(const Traced& traced, Target target) {
  Plan plan;
  plan.main = Planner(plan, target).add(traced.graph, traced.signature);
  mark_launched(plan, plan.main.first_launch, plan.main.launch_count);
  return plan;
}

}  // namespace weft::detail
