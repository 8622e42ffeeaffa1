// Partitions a whole traced program.
#pragma once

#include "weft/partition/bodies.hpp"
#include "weft/plan/planner.hpp"

namespace weft::detail {

/// An argument's node has the whole shape of its leaf. Its `value` is the code of its `Sharding`. A leaf on a later
/// stage is stored in place of its match on the first, whose binding is smaller by `offset`.
constexpr Var sharded_argument(Graph& graph, int binding, DType type, const Shape& whole, Sharding sharding,
                               int offset) {
  return graph.argument({.value = sharding.code(), .index = binding, .offset = offset}, type, whole, 0);
}

class ProgramPartitioner {
 public:
  constexpr ProgramPartitioner(const Traced& whole, Traced& own) : whole_(whole), source_(whole.graph), own_(own) {
    own.graph.wants_replicas = source_.wants_replicas;
    List<Distributed> arguments;
    for (int binding = 0; binding < whole.signature.arguments; ++binding) {
      const Node& node = source_[binding];
      const Sharding sharding = sharding_of(binding);
      if (sharding.has_shards()) own.shard_axis |= 1U << sharding.shard_axis();
      const Shape block = sharding.block_of(source_.shape(node.shape), source_.mesh());
      const Var stored = storage_of(binding) < binding
                             ? arguments[storage_of(binding)].local
                             : own.graph.argument({.index = binding, .is_shard = sharding.has_shards()}, node.type,
                                                  block, node.varying | sharding.mesh_axes());
      arguments.push({stored, sharding, !sharding.is_replicated()});
    }
    if ((own.shard_axis & (own.shard_axis - 1)) != 0)
      refuse("weft: the arguments of one step must be fully sharded along the same mesh axis");

    List<int> roots;
    for (const Output& output : whole.signature.outputs) roots.push(output.node);
    PartitionedBodies bodies(own.graph);
    Partitioner partitioner(source_, own.graph, arguments, roots, bodies);
    deliver(partitioner);
  }

 private:
  constexpr Sharding sharding_of(int binding) const { return Sharding(source_[binding].attributes.value); }
  constexpr int storage_of(int binding) const { return binding - static_cast<int>(source_[binding].attributes.offset); }

  /// Results are whole, and the new value of an argument is laid out as the old.
  constexpr void deliver(Partitioner& partitioner) {
    const int arguments = whole_.signature.arguments;
    List<int> values(arguments);
    List<bool> is_written(arguments);
    for (int binding = 0; binding < arguments; ++binding) values[binding] = binding;
    for (const Output& output : whole_.signature.outputs) {
      if (output.binding >= arguments) {
        own_.signature.outputs.push({partitioner.fetch(output.node, {}, NodeOrigin::result).local.id, output.binding});
      } else {
        values[output.binding] = output.node;
        is_written[storage_of(output.binding)] = true;
      }
    }
    for (int binding = 0; binding < arguments; ++binding) {
      if (is_written[binding]) own_.signature.outputs.push({stored_value(partitioner, binding, values).id, binding});
    }
  }

  constexpr Var stored_value(Partitioner& partitioner, int binding, const List<int>& values) const {
    const Sharding sharding = sharding_of(binding);
    if (!sharding.is_staged()) return partitioner.fetch(values[binding], sharding, NodeOrigin::result).local;
    // The leaves that share storage are equally far apart.
    int next = binding + 1;
    while (storage_of(next) != binding) ++next;
    List<int> stages(source_.mesh().sizes[sharding.stage_axis()]);
    for (int stage = 0; stage < stages.size(); ++stage) stages[stage] = values[binding + stage * (next - binding)];
    return partitioner.on_each_stage(stages, sharding, sharding.stage_axis(), NodeOrigin::result);
  }

  const Traced& whole_;
  const Graph& source_;
  Traced& own_;
};

constexpr Traced partition(const Traced& whole) {
  Traced own{Graph(whole.graph.size(), whole.graph.mesh()),
             {.arguments = whole.signature.arguments},
             whole.results,
             whole.results_vary,
             whole.drifting_binding};
  const auto run = [&] { ProgramPartitioner(whole, own); };
  with_stack_room(run);
  return own;
}

/// Has the function that is being traced partitioned.
constexpr void use_layouts(Graph& graph) {
  graph.has_layouts = true;
  graph.partition = partition;
}

}  // namespace weft::detail
