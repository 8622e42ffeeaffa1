// What one replica computes for a node, once its operands are laid out as was chosen.
#pragma once

#include "weft/partition/resharder.hpp"

namespace weft::detail::build {

/// A replica's part of an iota of the shape `whole`.
constexpr Var local_iota(Graph& graph, DType type, const Shape& whole, Sharding sharding) {
  const Shape block = sharding.block_of(whole, graph.mesh());
  Var total;
  for (int axis = whole.rank - 1; axis >= 0; --axis) {
    if (whole[axis] == 1) continue;
    Var at = cast(coordinate(graph, block, axis), type);
    for (int mesh_axis = 0; mesh_axis < graph.mesh().count; ++mesh_axis) {
      if (sharding.split(mesh_axis) == axis) at = at + cast(replica_index(graph, 1U << mesh_axis), type) * block[axis];
    }
    if (axis == 0 && sharding.has_shards()) at = at + cast(shard_start(graph, block[0], sharding.shard_axis()), type);
    total = total.exists() ? at * whole.size(axis + 1, whole.rank) + total : at;
  }
  return sharding.has_shards() ? as_shard(total) : total;
}

/// Where the axis of a table is split, each replica takes its own rows, and zeros in place of the others.
constexpr Var local_take(const Var& table, const Var& indices, const Attributes& at, const BlockPosition& position) {
  if (!position.is_split(TakeLetters::index_letter)) return take(table, indices, at.axis, at.span);
  const LocalIndices local(indices, position.index(TakeLetters::index_letter), table.shape()[at.axis]);
  return local.only_own(take(table, local.indices, at.axis), table.shape().rank - 1 - at.axis);
}

/// The reduction of a block, or of a shard without its padding. A reduction's kernel has a fixed size, so for a shard
/// it passes over the room of the whole block.
constexpr Var local_reduction(const Distributed& x, const Attributes& at) {
  Var terms = x.local;
  if (x.sharding.has_shards()) {
    Graph& graph = *terms.graph;
    const Index rows = terms.shape()[0];
    const int mesh_axis = x.sharding.shard_axis();
    const Var count = minimum(shard_rows(graph, rows, mesh_axis), rows - shard_start(graph, rows, mesh_axis));
    const Var is_real = cast(coordinate(graph, terms.shape(), 0), count.type()) < count;
    terms = where(is_real, terms, identity(graph, terms.type(), at.reduction));
  }
  return reduce_run(terms, at.reduction, at.axis, at.end_axis);
}

/// Computes on each stage the one of `values` that has its number. Where they are the same function of different
/// inputs, as the updates of equal layers are, it chooses among those inputs and computes the function once.
class StageMerger {
 public:
  constexpr explicit StageMerger(int mesh_axis) : mesh_axis_(mesh_axis) {}

  constexpr Var operator()(const Vars& values, int depth = 0) {
    bool are_one = true;
    for (const Var& value : values) are_one = are_one && value.id == values[0].id;
    if (are_one) return values[0];
    for (int at = 0; at < known_.size(); at += values.size() + 1) {
      int same = 0;
      while (same < values.size() && known_[at + same].id == values[same].id) ++same;
      if (same == values.size()) return known_[at + same];
    }
    const Var merged = with_stack_room(
        [&] { return depth < deepest && are_alike(values) ? by_inputs(values, depth) : by_choice(values); });
    known_.append(values);
    known_.push(merged);
    return merged;
  }

 private:
  static constexpr int deepest = 64;

  static constexpr bool are_alike(const Vars& values) {
    const Node& first = values[0].node();
    if (!first.is_elementwise() && !first.is_view()) return false;
    for (const Var& value : values) {
      const Node& own = value.node();
      if (own.kind != first.kind || own.attributes != first.attributes) return false;
      for (int i = 0; i < first.arity; ++i) {
        const Node& input = value.input(i).node();
        const Node& other = values[0].input(i).node();
        if (input.shape != other.shape || input.type != other.type) return false;
        if (input.attributes.is_shard != other.attributes.is_shard) return false;
      }
    }
    return true;
  }

  constexpr Var by_inputs(const Vars& values, int depth) {
    Node node = values[0].node();
    for (int i = 0; i < node.arity; ++i) {
      Vars inputs;
      for (const Var& value : values) inputs.push(value.input(i));
      node.inputs[i] = (*this)(inputs, depth + 1).id;
    }
    return values[0].graph->add(node);
  }

  constexpr Var by_choice(const Vars& values) const {
    const Var stage = replica_index(*values[0].graph, 1U << mesh_axis_);
    Var chosen = values[0];
    for (int i = 1; i < values.size(); ++i) chosen = shard_like(values[0], where(stage == i, values[i], chosen));
    return chosen;
  }

  int mesh_axis_;
  Vars known_;  ///< Each list of values that has been merged, followed by its result.
};

}  // namespace weft::detail::build
