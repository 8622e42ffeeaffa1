// What each kind of node becomes under `vmap`, where some of its inputs are stacks: they have one more axis, the first.
#pragma once

#include "weft/ops/operation.hpp"
#include "weft/ops/take.hpp"

namespace weft::detail {

/// For every node but an operation, which brings its own rule.
class BatchingRule {
 public:
  constexpr BatchingRule(const Var& original, const Stacks& inputs)
      : graph_(*original.graph), node_(original.node()), own_(original.shape()), x_(inputs) {}

  constexpr Var stack() const {
    const Attributes& old = node_.attributes;
    switch (node_.kind) {
      case NodeKind::apply:
      case NodeKind::cast:
      case NodeKind::broadcast:
      case NodeKind::opaque:
      case NodeKind::stop_gradient:
      case NodeKind::vary:
        return elementwise();
      case NodeKind::reshape:
        return build::reshape(x_[0], x_.stack_shape(own_));
      case NodeKind::transpose:
        return build::transpose(x_[0], after_first_axis(old.order));
      case NodeKind::slice:
      case NodeKind::pad:
        return on_stacks({.axis = old.axis + 1, .offset = old.offset});
      case NodeKind::window:
        return on_stacks({.axis = old.axis + 1, .stride = old.stride});
      case NodeKind::take:
        return take(old.axis, old.span);
      case NodeKind::reduce:
        return on_stacks({.axis = old.axis + 1, .end_axis = old.end_axis + 1, .reduction = old.reduction});
      case NodeKind::custom:  // Its derivative knows only one member's shapes, so it is told how many axes to skip.
        return on_stacks({.id = old.id, .levels = old.levels + 1});
      case NodeKind::pin:
        return on_stacks({.value = Sharding(old.value).with_leading_axes(1).code()});
      case NodeKind::argument:  // These have no inputs,
      case NodeKind::constant:
      case NodeKind::iota:
      case NodeKind::placeholder:
      case NodeKind::operation:  // and `Batching` sees to these.
      case NodeKind::result:
        break;
    }
    return {};
  }

 private:
  constexpr Permutation after_first_axis(Permutation order) const {
    Permutation shifted;
    for (int axis = 0; axis < own_.rank; ++axis) shifted.set(axis + 1, order[axis] + 1);
    return shifted;
  }

  /// Broadcasting aligns the last axes, so a stack's own axis must be set apart from those of its members.
  constexpr Var elementwise() const {
    Node node = node_;
    node.shape = graph_.intern(x_.stack_shape(own_));
    for (int i = 0; i < node.arity; ++i) {
      const Shape member = x_.member_shape(i);
      Shape aligned{1, {x_.members()}};
      while (aligned.rank + member.rank <= own_.rank) aligned = aligned.then(1);
      node.inputs[i] = x_.is_stack(i) ? build::reshape(x_[i], aligned.then(member, 0, member.rank)).id : x_[i].id;
    }
    return graph_.add(node);
  }

  /// The same kind of node with these attributes, and with every input as a stack.
  constexpr Var on_stacks(const Attributes& attributes) const {
    Node node = node_;
    node.shape = graph_.intern(x_.stack_shape(own_));
    node.attributes = attributes;
    for (int i = 0; i < node.arity; ++i) node.inputs[i] = x_.stack(i).id;
    return graph_.add(node);
  }

  /// If the members have both tables and indices of their own, the tables are laid end to end.
  constexpr Var take(int axis, Index span) const {
    if (!x_.is_stack(1)) return build::take(x_[0], x_[1], axis + 1, span);
    const Var indices = build::spell_out(x_[1], span);
    if (!x_.is_stack(0)) return build::move_axis(build::take(x_[0], indices, axis), axis, 0);
    const Var joined = build::joined_indices(indices, x_.member_shape(0)[axis]);
    return build::move_axis(build::take(build::joined_tables(x_[0], axis), joined, axis), axis, 0);
  }

  Graph& graph_;
  Node node_;
  Shape own_;
  const Stacks& x_;
};

}  // namespace weft::detail
