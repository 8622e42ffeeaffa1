// Updates that happen only if a condition holds, such as that the gradients are finite.
#pragma once

#include "weft/ops/collective.hpp"
#include "weft/optim/parameters.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/select.hpp"
#include "weft/tensor/traced_leaves.hpp"

namespace weft {
namespace detail {

/// Whether a flag holds on every replica on which it can differ.
struct UnanimousRule {
  static constexpr Var lower(Graph& graph, const Var& flag) {
    graph.wants_replicas = true;
    return build::all_reduce(flag, Reduction::min, flag.varying());
  }
};

constexpr void make_opaque(const TracedLeaves& leaves) {
  for (const TracedLeaf& leaf : leaves) {
    if (Graph* const graph = leaf.trace->open_graph()) leaf.trace->assign(build::opaque(leaf.in(*graph)));
  }
}

}  // namespace detail

namespace optim {

/// Whether every parameter of `tree` is finite; in a compiled step, on every replica.
template <class Tree>
constexpr Tensor<bool> all_finite(const Tree& tree) {
  Tensor<bool> finite = true;
  for_each_parameter([&](const auto& leaf) { finite = finite & all(isfinite(leaf)); }, tree);
  return detail::make_expression<detail::UnanimousRule, bool, Shape{}>(finite);
}

/// Has `optimizer` update `model` where `condition` holds. Otherwise neither changes.
template <Expression Condition, class Optimizer, class Model>
constexpr void update_if(const Condition& condition, Optimizer& optimizer, Model& model, const Model& gradients) {
  Optimizer advanced = optimizer;
  Model updated = model;
  // An update that was a call of a body could not fuse with the choice below, so hide the gradients' source.
  Model hidden = gradients;
  if (WEFT_TRACING) detail::with_stack_room([&] { detail::make_opaque(detail::leaves_of(hidden)); });
  advanced.update(updated, hidden);
  assign_where(condition, optimizer, advanced);
  assign_where(condition, model, updated);
}

}  // namespace optim
}  // namespace weft
