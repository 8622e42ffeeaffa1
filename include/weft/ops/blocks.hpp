// The operations that cross between a value that is seen whole and the parts that each replica works on by itself.
// They have no kernels: the partitioner replaces them, and they cost nothing if their operands are laid out to suit.
#pragma once

#include <string_view>

#include "weft/ops/collective.hpp"

namespace weft::detail {

/// An axis of a tensor, and the sized mesh axis along which it is split.
struct Split {
  int axis = 0;
  int mesh_axis = 0;
  Index parts = 1;

  constexpr AxisSet mesh_axes() const { return 1U << mesh_axis; }
  constexpr Split after_first_axis() const { return {axis + 1, mesh_axis, parts}; }
  constexpr Shape block_of(const Shape& whole) const { return whole.with(axis, whole[axis] / parts); }
  constexpr Shape whole_of(const Shape& block) const { return block.with(axis, block[axis] * parts); }

  /// A whole as [what precedes the split axis, the blocks, the rest of each].
  constexpr Shape cut(const Shape& block) const {
    return {3, {block.size(0, axis), parts, block.size(axis, block.rank)}};
  }
};

/// This replica's block of a value.
struct OwnBlock {
  static constexpr std::string_view name = "own block";

  Split split;

  constexpr TensorTypes results(const TensorTypes& x) const { return {{x[0].type, split.block_of(x[0].shape)}}; }
  constexpr Traits traits(const TensorTypes& /*x*/) const { return {.is_free = true, .varies = split.mesh_axes()}; }
  constexpr Var operator()(const Var& whole) const { return build::result_of(*whole.graph, *this, {whole}); }
  constexpr Vars batched(const Stacks& x) const { return {OwnBlock{split.after_first_axis()}(x[0])}; }
  constexpr void pull_back(Pullback& pullback) const;
};

/// The whole that the replicas' blocks make up.
struct AllBlocks {
  static constexpr std::string_view name = "all blocks";

  Split split;

  constexpr TensorTypes results(const TensorTypes& x) const { return {{x[0].type, split.whole_of(x[0].shape)}}; }
  constexpr Traits traits(const TensorTypes& /*x*/) const { return {.is_free = true, .equalizes = split.mesh_axes()}; }
  constexpr Var operator()(const Var& block) const { return build::result_of(*block.graph, *this, {block}); }
  constexpr Vars batched(const Stacks& x) const { return {AllBlocks{split.after_first_axis()}(x[0])}; }

  constexpr void pull_back(Pullback& pullback) const {
    const Cotangent g = across_replicas(pullback.cotangents[0], split.mesh_axes() & pullback.loss_varies);
    pullback.give(0, {OwnBlock{split}(g.resolved()), {}});
  }
};

/// Along an axis where nothing else varies, the replicas' cotangents are the blocks of one. Otherwise each replica has
/// a whole of its own, in which the other blocks are zero.
constexpr void OwnBlock::pull_back(Pullback& pullback) const {
  const Var g = pullback.cotangents[0].resolved();
  if (!contains(pullback.operands[0].varying() | pullback.loss_varies, split.mesh_axis)) {
    pullback.shares.push({0, {AllBlocks{split}(g), {}}, pullback.node.varying() & ~split.mesh_axes()});
    return;
  }
  const Shape cut = split.cut(g.shape());
  const Var is_own = build::coordinate(*g.graph, cut, 1) == build::replica_index(*g.graph, split.mesh_axes());
  pullback.give(0,
                {build::reshape(where(is_own, build::reshape(g, cut.with(1, 1)), 0), split.whole_of(g.shape())), {}});
}

/// The value that its operand has on one stage of a pipeline.
struct FromStage {
  static constexpr std::string_view name = "from stage";

  int mesh_axis = 0;
  int stage = 0;

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  constexpr Traits traits(const TensorTypes& /*x*/) const { return {.equalizes = 1U << mesh_axis}; }
};

/// Each stage of a pipeline takes the operand of its own number. The result does not count as varying along the stages,
/// so that the function of a pipeline reads as that of one replica.
struct OwnStage {
  static constexpr std::string_view name = "own stage";

  int mesh_axis = 0;

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }

  constexpr void pull_back(Pullback& pullback) const {
    const Var g = pullback.cotangents[0].resolved();
    for (int stage = 0; stage < pullback.operands.size(); ++stage)
      pullback.give(stage, {build::result_of(*g.graph, FromStage{mesh_axis, stage}, {g}), {}});
  }
};

}  // namespace weft::detail
