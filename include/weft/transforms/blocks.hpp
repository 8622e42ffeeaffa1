// Values that are split into equal blocks along a sized mesh axis.
//
// A sharded argument is traced as its whole value, `all_blocks` of what each replica stores, and is stored again as
// `own_block` of its new value. So a step means the same however it is sharded. `own_block` is built by moving it
// back through the graph until it cancels a gather or halves an all-reduce, and what is then not needed whole is dead.
#pragma once

#include "weft/ops/collective.hpp"
#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/ops/reduce.hpp"

namespace weft::detail {

/// An axis of a tensor, and the mesh axis along which it is split.
struct Split {
  int axis = 0;
  int mesh_axis = 0;

  static constexpr Split of(const Node& node) { return {node.attributes.axis, node.attributes.mesh_axis}; }
  constexpr AxisSet mesh_axes() const { return 1U << mesh_axis; }
  constexpr Index parts(const Graph& graph) const { return graph.mesh().sizes[mesh_axis]; }
};

namespace build {

constexpr Var labelled(NodeKind kind, const Var& value, const Var& origin, Split split) {
  return value.graph->add({kind,
                           value.type(),
                           value.node().shape,
                           2,
                           {value.id, origin.id},
                           {.axis = split.axis, .mesh_axis = split.mesh_axis}});
}

/// [what precedes the split axis, the blocks, the rest of each].
constexpr Shape cut_shape(const Shape& block, Split split, Index parts) {
  return {3, {block.size(0, split.axis), parts, block.size(split.axis, block.rank)}};
}

constexpr Var all_blocks(const Var& block, Split split) {
  Graph& graph = *block.graph;
  graph.has_blocks = true;
  const Shape own = block.shape();
  const Shape cut = cut_shape(own, split, split.parts(graph));
  const Var rows = CollectiveOp{Operation::all_gather, split.mesh_axes()}(block, {3, {cut[1], cut[0], cut[2]}});
  const Var whole = reshape(move_axis(rows, 0, 1), own.with(split.axis, own[split.axis] * cut[1]));
  return labelled(NodeKind::all_blocks, whole, block, split);
}

/// The whole in which this replica's block is `block`, and the others are zero.
constexpr Var among_zeros(const Var& block, Split split) {
  const Shape own = block.shape();
  const Shape cut = cut_shape(own, split, split.parts(*block.graph));
  const Var is_own = coordinate(*block.graph, cut, 1) == replica_index(*block.graph, split.mesh_axes());
  return reshape(where(is_own, reshape(block, cut.with(1, 1)), 0), own.with(split.axis, own[split.axis] * cut[1]));
}

}  // namespace build

/// Finds the cheapest way to one replica's block of a value.
class BlockFinder {
 public:
  constexpr BlockFinder(Graph& graph, int mesh_axis) : graph_(graph), mesh_axis_(mesh_axis) {}

  constexpr Var block_of(const Var& x, int axis) {
    for (const Found& found : found_) {
      if (found.whole == x.id && found.axis == axis) return graph_.var(found.block);
    }
    const Var block = derive(x, {axis, mesh_axis_});
    found_.push({x.id, axis, block.id});
    return block;
  }

 private:
  struct Found {
    int whole = 0;
    int axis = 0;
    int block = 0;
  };

  constexpr Var derive(const Var& x, Split split) {
    const Node node = x.node();
    const Shape whole = x.shape();
    const Shape block = whole.with(split.axis, whole[split.axis] / split.parts(graph_));
    const Var input = graph_.var(node.inputs[0]);
    switch (node.kind) {
      case NodeKind::apply:
      case NodeKind::cast:
      case NodeKind::broadcast:
      case NodeKind::vary:
        return of_elementwise(node, split, block);
      case NodeKind::opaque:
      case NodeKind::stop_gradient:
      case NodeKind::custom:
      case NodeKind::own_block:
        return block_of(input, split.axis);
      case NodeKind::transpose:
        return build::transpose(block_of(input, node.attributes.order[split.axis]), node.attributes.order);
      case NodeKind::reshape:
        return of_reshape(x, input, split, block);
      case NodeKind::all_blocks:
        return of_gathered(x, Split::of(node), graph_.var(node.inputs[1]), split, block);
      case NodeKind::iota:
        return of_iota(node.type, split, block);
      case NodeKind::argument:
      case NodeKind::constant:
      case NodeKind::placeholder:
      case NodeKind::slice:
      case NodeKind::pad:
      case NodeKind::window:
      case NodeKind::take:
      case NodeKind::reduce:
      case NodeKind::operation:
      case NodeKind::result:
        break;
    }
    return take_block(x, split, block);
  }

  constexpr Var of_elementwise(Node node, Split split, const Shape& block) {
    node.shape = graph_.intern(block);
    for (int i = 0; i < node.arity; ++i) {
      const Var input = graph_.var(node.inputs[i]);
      const int axis = split.axis - block.rank + input.shape().rank;
      if (axis >= 0 && input.shape()[axis] > 1) node.inputs[i] = block_of(input, axis).id;
    }
    return graph_.add(node);
  }

  constexpr Var of_reshape(const Var& x, const Var& input, Split split, const Shape& block) {
    const Shape from = input.shape();
    for (int axis = 0; axis < from.rank; ++axis) {
      if (from.size(0, axis) == block.size(0, split.axis) && from[axis] > 1 && from[axis] % split.parts(graph_) == 0)
        return build::reshape(block_of(input, axis), block);
    }
    return take_block(x, split, block);
  }

  constexpr Var of_gathered(const Var& x, Split held_by, const Var& held, Split split, const Shape& block) {
    const bool same_axis = held_by.axis == split.axis;
    if (same_axis != (held_by.mesh_axis == split.mesh_axis)) return take_block(x, split, block);
    return same_axis ? held : build::all_blocks(block_of(held, split.axis), held_by);
  }

  constexpr Var of_iota(DType type, Split split, const Shape& block) const {
    const Shape cut = build::cut_shape(block, split, split.parts(graph_));
    const Var index = build::cast(build::replica_index(graph_, split.mesh_axes()), type);
    const Var starts = (build::iota(graph_, type, {2, {cut[0], 1}}) * cut[1] + index) * cut[2];
    return build::reshape(starts + build::iota(graph_, type, {1, {cut[2]}}), block);
  }

  /// Takes the block out of the whole value. If that is an all-reduced sum, a reduce-scatter forms only the block.
  constexpr Var take_block(const Var& x, Split split, const Shape& block) const {
    const Shape cut = build::cut_shape(block, split, split.parts(graph_));
    const AxisSet summed = summed_axes(x);
    if (!contains(summed, split.mesh_axis)) {
      return build::reshape(build::take(build::reshape(x, cut), build::replica_index(graph_, split.mesh_axes()), 1),
                            block);
    }
    const Var rows = build::move_axis(build::reshape(x.input(0), cut), 1, 0);
    const Var part = CollectiveOp{Operation::reduce_scatter, split.mesh_axes()}(rows, block);
    return build::all_reduce(part, Reduction::sum, summed & ~split.mesh_axes());
  }

  Graph& graph_;
  int mesh_axis_;
  List<Found> found_;
};

/// An `all_blocks` of the same shape from which `x` is computed element by element, if there is one nearby.
constexpr Var gathered_source(const Var& x, int depth = 8) {
  const Node node = x.node();
  if (node.kind == NodeKind::all_blocks) return x;
  for (int i = 0; node.is_elementwise() && depth > 0 && i < node.arity; ++i) {
    const Var input = x.graph->var(node.inputs[i]);
    if (input.node().shape != node.shape) continue;
    if (const Var source = gathered_source(input, depth - 1); source.exists()) return source;
  }
  return {};
}

namespace build {

constexpr Var own_block(const Var& whole, Split split) {
  const Var block =
      with_stack_room([&] { return BlockFinder(*whole.graph, split.mesh_axis).block_of(whole, split.axis); });
  return labelled(NodeKind::own_block, vary(block, split.mesh_axes()), whole, split);
}

/// `x` as the gather of its blocks, split in the way that `model` is.
constexpr Var in_blocks_like(const Var& x, const Var& model) {
  const Var source = gathered_source(model);
  if (!source.exists() || contains(x.varying(), Split::of(source.node()).mesh_axis)) return x;
  const Split split = Split::of(source.node());
  return all_blocks(in_blocks_like(own_block(x, split), x.graph->var(source.node().inputs[1])), split);
}

/// Like `reduce`, but a value in blocks is reduced to a number without being gathered.
constexpr Var reduce_by_blocks(const Var& x, Reduction reduction, AxisSet axes) {
  const bool to_number = x.graph->has_blocks && axes == first_axes(x.shape().rank);
  const Var source = to_number ? gathered_source(x) : Var{};
  if (!source.exists() || contains(x.varying(), Split::of(source.node()).mesh_axis)) return reduce(x, reduction, axes);
  const Split split = Split::of(source.node());
  return all_reduce(reduce_by_blocks(own_block(x, split), reduction, axes), reduction, split.mesh_axes());
}

}  // namespace build
}  // namespace weft::detail
