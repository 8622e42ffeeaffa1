// What each kind of node becomes under `vmap`, where some of its inputs are stacks: they have one more axis, the first.
#pragma once

#include <cstdint>

#include "weft/ops/collectives.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/ops/reduce.hpp"

namespace weft::detail {

class BatchingRule {
 public:
  /// `inputs` are those of `original`, each replaced by its stack of `members` if it has one.
  constexpr BatchingRule(const Var& original, const Var* inputs, Index members)
      : graph_(*original.graph), node_(original.node()), own_(original.shape()), x_(inputs), members_(members) {}

  constexpr Var stack() const {
    const auto axis = static_cast<int>(node_.a);
    switch (node_.kind) {
      case NodeKind::reshape:
        return build::reshape(x_[0], stacked(own_));
      case NodeKind::transpose:
        return build::transpose(x_[0], after_first_axis({node_.a}));
      case NodeKind::slice:
      case NodeKind::pad:
      case NodeKind::window:
        return build::unary(node_.kind, x_[0], stacked(own_), axis + 1, node_.b);
      case NodeKind::reduce:
        return build::unary(node_.kind, x_[0], stacked(own_), axis + 1, node_.b + 1, node_.c);
      case NodeKind::matmul:
        return product();
      case NodeKind::take:
        return take(axis);
      case NodeKind::scatter:
        return scatter(axis);
      case NodeKind::collective:
        return collective();
      case NodeKind::custom:  // Its pullback knows only one member's shapes, so it is told how many axes to look past.
        return with_stacked_inputs(node_.a, node_.b + 1);
      case NodeKind::own_block:
      case NodeKind::all_blocks:
        return with_stacked_inputs(axis + 1, node_.b);
      default:
        return elementwise();
    }
  }

 private:
  constexpr bool is_stack(int input) const { return x_[input].id != node_.inputs[input]; }
  constexpr Shape member_shape(int input) const { return graph_.var(node_.inputs[input]).shape(); }
  constexpr Shape stacked(const Shape& shape) const { return Shape{1, {members_}}.then(shape, 0, shape.rank); }
  constexpr Var as_stack(int input) const { return build::broadcast(x_[input], stacked(member_shape(input))); }

  constexpr Permutation after_first_axis(Permutation order) const {
    Permutation shifted;
    for (int axis = 0; axis < own_.rank; ++axis) shifted.set(axis + 1, order[axis] + 1);
    return shifted;
  }

  /// Broadcasting aligns the last axes, so a stack's own axis must be set apart from those of its members.
  constexpr Var elementwise() const {
    Node node = node_;
    node.shape = graph_.intern(stacked(own_));
    for (int i = 0; i < node.arity; ++i) {
      if (!is_stack(i)) continue;
      const Shape member = member_shape(i);
      Shape aligned{1, {members_}};
      while (aligned.rank + member.rank <= own_.rank) aligned = aligned.then(1);
      node.inputs[i] = build::reshape(x_[i], aligned.then(member, 0, member.rank)).id;
    }
    return graph_.add(node);
  }

  constexpr Var with_stacked_inputs(std::int64_t a, std::int64_t b) const {
    Node node = node_;
    node.shape = graph_.intern(stacked(own_));
    for (int i = 0; i < node.arity; ++i) node.inputs[i] = as_stack(i).id;
    node.a = a;
    node.b = b;
    return graph_.add(node);
  }

  /// A shared matrix on the right makes one large product as it is. One on the left does once the stack has been laid
  /// side by side, and that copy pays unless the shared matrix is small.
  constexpr Var product() const {
    const Shape left = member_shape(0);
    const Index columns = own_[own_.rank - 1];
    if (is_stack(0) || own_.rank > 2 || (columns > 1 && (left[0] < 32 || left[1] < 32)))
      return build::matmul(x_[0], x_[1]);
    const Var rows = build::matmul(build::transpose_matrices(x_[1]), build::transpose_matrices(x_[0]));
    return build::transpose_matrices(rows);
  }

  /// Each member's indices, into the members' tables laid end to end.
  constexpr Var joined_indices(Index length) const {
    const DType type = counter_type(members_ * length);
    return build::cast(x_[1], type) + build::cast(build::coordinate(graph_, x_[1].shape(), 0), type) * length;
  }

  constexpr Var take(int axis) const {
    if (!is_stack(1)) return build::take(x_[0], x_[1], axis + 1);
    if (!is_stack(0)) return build::move_axis(build::take(x_[0], x_[1], axis), axis, 0);
    const Shape table = member_shape(0);
    const Var joined = build::reshape(build::move_axis(x_[0], 0, axis), table.with(axis, members_ * table[axis]));
    return build::move_axis(build::take(joined, joined_indices(table[axis]), axis), axis, 0);
  }

  constexpr Var scatter(int axis) const {
    if (!is_stack(1)) return build::scatter(x_[0], x_[1], axis + 1, stacked(own_));
    const Var joined = build::scatter(build::move_axis(as_stack(0), 0, axis), joined_indices(own_[axis]), axis,
                                      own_.with(axis, members_ * own_[axis]));
    return build::move_axis(build::reshape(joined, own_.axes(0, axis).then(members_).then(own_, axis, own_.rank)), axis,
                            0);
  }

  /// The blocks for each replica must stay on the first axis, so the members go inside them.
  constexpr Var collective() const {
    const auto operation = static_cast<Operation>(node_.c);
    if (!reads_all_blocks(operation) && !writes_all_blocks(operation)) return elementwise();
    const Shape given = member_shape(0);
    const Index sent = reads_all_blocks(operation) ? given[0] : 1;
    const Index block = given.size() / sent;
    const Var input = build::move_axis(build::reshape(x_[0], {3, {members_, sent, block}}), 0, 1);
    const Var output = build::collective(operation, input, static_cast<AxisSet>(node_.a),
                                         {3, {own_.size() / block, members_, block}}, node_.b);
    return build::reshape(build::move_axis(output, 1, 0), stacked(own_));
  }

  Graph& graph_;
  Node node_;
  Shape own_;
  const Var* x_;
  Index members_;
};

}  // namespace weft::detail
