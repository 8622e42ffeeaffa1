// Changes how a value is laid out on the mesh, with the collectives that this takes.
#pragma once

#include "weft/ops/blocks.hpp"

namespace weft::detail {

/// A value of the traced function, as a node of the program that each replica runs.
struct Distributed {
  Var local;
  Sharding sharding = {};
  bool is_stored = false;  ///< Whether it is an argument, or only a view or a cast of one.

  /// The mesh axes along which the traced value itself varies. It cannot be split along those.
  constexpr AxisSet varies() const { return local.varying() & ~sharding.mesh_axes(); }
};

/// Whether going from one layout to the other brings together what some replicas hold apart.
constexpr bool gathers(Sharding now, Sharding wanted) {
  return (now.with_pending(0).mesh_axes() & ~wanted.mesh_axes()) != 0;
}

namespace build {

/// `x`, marked as a shard. A node that computes is then computed only for the shard's rows. Any other is copied.
constexpr Var as_shard(const Var& x) {
  Node node = x.node();
  if (node.attributes.is_shard) return x;
  if (node.is_view() || node.arity == 0) node = {NodeKind::cast, node.type, node.shape, 1, {x.id}};
  node.attributes.is_shard = true;
  return x.graph->add(node);
}

/// `x`, marked as a shard if `original` is one.
constexpr Var shard_like(const Var& original, const Var& x) {
  return original.node().attributes.is_shard ? as_shard(x) : x;
}

/// The rows of each shard of a block that has `rows`, and the first of this replica's, as integers at run time.
constexpr Var shard_rows(Graph& graph, Index rows, int mesh_axis) {
  const Var shards = cast(replica_count(graph, 1U << mesh_axis), counter_type(2 * rows));
  return floor_divide(shards + (rows - 1), shards);
}
constexpr Var shard_start(Graph& graph, Index rows, int mesh_axis) {
  return cast(replica_index(graph, 1U << mesh_axis), counter_type(2 * rows)) * shard_rows(graph, rows, mesh_axis);
}

}  // namespace build

class Resharder {
 public:
  /// Its collectives have this `cause`.
  constexpr Resharder(const Distributed& x, NodeOrigin cause) : graph_(*x.local.graph), x_(x), cause_(cause) {}

  /// The value under `wanted`, as far as it does not vary along those mesh axes. The steps come in the order that sends
  /// the least: what shrinks the value goes before what sums it.
  constexpr Distributed to(Sharding wanted) {
    const Scoped<NodeOrigin> origin(graph_.origin, cause_);
    wanted = wanted.replicated_along(x_.varies());
    Sharding& now = x_.sharding;
    if (now.is_staged() && now.on_stage_of(wanted) != now) leave_stage();
    if (now.has_shards() && (now.shard_axis() != wanted.shard_axis() || now.only_splits() != wanted.only_splits()))
      gather_shards();
    for (int axis = 0; axis < graph_.mesh().count; ++axis) {
      if (now.split(axis) != Sharding::none && now.split(axis) != wanted.split(axis)) gather_blocks(axis);
    }
    for (int axis = 0; axis < graph_.mesh().count; ++axis) {
      if (now.split(axis) != wanted.split(axis)) keep_block(axis, wanted.split(axis));
    }
    if (wanted.has_shards() && !now.has_shards()) keep_shard(wanted.shard_axis());
    if (const AxisSet summed = now.pending() & ~wanted.pending(); summed != 0) {
      x_.local = collective({Operation::all_reduce, summed}, now.has_shards());
    }
    for (int axis = 0; axis < graph_.mesh().count; ++axis) {
      if (contains(wanted.pending() & ~now.pending(), axis)) keep_only_on(axis, 0);
    }
    return {x_.local, wanted, x_.is_stored};
  }

  /// A scalar that is on one stage, as a sum to which the other stages add nothing.
  constexpr Distributed stage_as_sum() {
    const Sharding now = x_.sharding;
    keep_only_on(now.stage_axis(), now.stage());
    return {x_.local, now.on_every_stage().with_pending(now.pending() | 1U << now.stage_axis())};
  }

 private:
  constexpr Var index_along(int mesh_axis) const { return build::replica_index(graph_, 1U << mesh_axis); }
  constexpr bool is_pending(int mesh_axis) const { return contains(x_.sharding.pending(), mesh_axis); }
  constexpr Split split_of(int mesh_axis, int axis) const { return {axis, mesh_axis, graph_.mesh().sizes[mesh_axis]}; }

  constexpr void keep_only_on(int mesh_axis, int index) {
    x_.local = where(index_along(mesh_axis) == index, x_.local, 0);
  }

  /// One that keeps the shape of the block, as gathering and scattering its shards do. Halves are summed in float.
  constexpr Var collective(const CollectiveOp& op, bool gives_shard) const {
    const auto cast = [](const Var& x, DType type) { return build::shard_like(x, build::cast(x, type)); };
    const Var input = cast(x_.local, reduces(op.operation) ? reduction_type(x_.local.type()) : x_.local.type());
    const TensorType type{input.type(), input.shape()};
    Instance instance{&RulesOf<CollectiveOp>::rules, pack(op), op.traits({})};
    const Var output = build::operation_node(graph_, instance, {input}, &type);
    return cast(gives_shard ? build::as_shard(output) : output, x_.local.type());
  }

  constexpr void leave_stage() {
    const Sharding now = x_.sharding;
    x_.local = collective({.operation = Operation::broadcast, .axes = 1U << now.stage_axis(), .root = now.stage()},
                          now.has_shards());
    x_.sharding = now.on_every_stage();
  }

  constexpr void gather_shards() {
    x_.local = collective({Operation::all_gather, 1U << x_.sharding.shard_axis()}, false);
    x_.sharding = x_.sharding.with_shards(Sharding::none);
  }

  constexpr void gather_blocks(int mesh_axis) {
    const Split split = split_of(mesh_axis, x_.sharding.split(mesh_axis));
    const Shape cut = split.cut(x_.local.shape());
    const Var blocks = CollectiveOp{Operation::all_gather, split.mesh_axes()}(x_.local, {3, {cut[1], cut[0], cut[2]}});
    x_.local = build::reshape(build::move_axis(blocks, 0, 1), split.whole_of(x_.local.shape()));
    x_.sharding = x_.sharding.with_split(mesh_axis, Sharding::none);
  }

  /// Of a pending sum, a reduce-scatter forms only that block.
  constexpr void keep_block(int mesh_axis, int axis) {
    const Split split = split_of(mesh_axis, axis);
    const Shape block = split.block_of(x_.local.shape());
    const Var blocks = build::reshape(x_.local, split.cut(block));
    x_.local = is_pending(mesh_axis)
                   ? CollectiveOp{Operation::reduce_scatter, split.mesh_axes()}(build::move_axis(blocks, 1, 0), block)
                   : build::reshape(build::take(blocks, index_along(mesh_axis), 1), block);
    x_.sharding = x_.sharding.replicated_along(split.mesh_axes()).with_split(mesh_axis, axis);
  }

  static constexpr bool has_equal_rows(const Var& x) {
    return x.node().kind == NodeKind::broadcast && aligned_extent(x.input(0).shape(), 0, x.shape().rank) == 1;
  }

  /// Padding repeats the last row.
  constexpr void keep_shard(int mesh_axis) {
    if (is_pending(mesh_axis)) {
      x_.local = collective({Operation::reduce_scatter, 1U << mesh_axis}, true);
    } else if (has_equal_rows(x_.local)) {
      x_.local = build::as_shard(x_.local);
    } else {
      const Index rows = x_.local.shape()[0];
      const Var start = build::shard_start(graph_, rows, mesh_axis);
      const Var own = minimum(start + build::iota(graph_, start.type(), {1, {rows}}), rows - 1);
      x_.local = build::as_shard(build::take(x_.local, own, 0));
    }
    x_.sharding = x_.sharding.replicated_along(1U << mesh_axis).with_shards(mesh_axis);
  }

  Graph& graph_;
  Distributed x_;
  NodeOrigin cause_;
};

constexpr Distributed resharded(const Distributed& x, Sharding wanted, NodeOrigin cause) {
  return x.sharding == wanted ? x : with_stack_room([&] { return Resharder(x, cause).to(wanted); });
}

}  // namespace weft::detail
