// Decides how one node is laid out, from the layouts that its operands have.
#pragma once

#include "weft/partition/rules.hpp"

namespace weft::detail {

class LayoutChoice {
 public:
  /// `operands` and `results` are the whole types. Along a mesh axis that splits no operand, it follows the `hint` for
  /// the first result. Nothing is split along the `barred` axes.
  constexpr LayoutChoice(Graph& target, const Node& node, Splits splits, const List<Distributed>& x,
                         const TensorTypes& operands, const TensorTypes& results, Sharding hint, AxisSet barred)
      : position{&target}, node_(node), splits_(std::move(splits)), x_(x), operands_(operands), results_(results) {
    for (const Distributed& operand : x) barred |= operand.varies();
    choose_stage(barred);
    choose_shards(hint, barred);
    barred |= common_.mesh_axes();
    for (int axis = 0; axis < target.mesh().count; ++axis) {
      if (!contains(barred, axis)) position.letters[axis] = choose_letter(axis, hint);
    }
  }

  /// What operand `i` must be changed to.
  constexpr Sharding of_operand(int i) const {
    const Shape& shape = operands_[i].shape;
    Sharding own = with_splits(letters_of(splits_.operands, i), shape);
    return has_rows(shape) ? own : own.with_shards(Sharding::none);
  }

  /// A result that lacks a letter which is split is a pending sum.
  constexpr Sharding of_result(int i) const {
    Sharding own = with_splits(letters_of(splits_.results, i), results_[i].shape);
    for (int axis = 0; axis < max_mesh_axes; ++axis) {
      if (position.letters[axis] != Letters::whole && own.split(axis) == Sharding::none)
        own = own.with_pending(own.pending() | 1U << axis);
    }
    return own;
  }

  BlockPosition position;

 private:
  static constexpr Letters letters_of(const List<Letters>& all, int i) { return i < all.size() ? all[i] : Letters{}; }

  constexpr Sharding with_splits(const Letters& letters, const Shape& shape) const {
    Sharding own = common_;
    for (int axis = 0; axis < max_mesh_axes; ++axis) {
      if (position.letters[axis] != Letters::whole)
        own = own.with_split(axis, letters.find(position.letters[axis], shape));
    }
    return own;
  }

  /// The stage that has the most of the operands computes the node, and the other operands are sent there.
  constexpr void choose_stage(AxisSet barred) {
    Index most = 0;
    for (int i = 0; i < x_.size(); ++i) {
      const Sharding own = x_[i].sharding;
      if (!own.is_staged() || contains(barred, own.stage_axis()) || operands_[i].shape.size() <= most) continue;
      most = operands_[i].shape.size();
      common_ = common_.on_stage_of(own);
    }
  }

  /// Whether the first axis of an operand is that of the node's own work.
  constexpr bool has_rows(const Shape& operand) const {
    const Shape& own = node_.kind == NodeKind::reduce ? operands_[0].shape : results_[0].shape;
    return operand.rank == own.rank && operand[0] == own[0];
  }

  /// Only element-wise work and reductions over the rows are done on shards. Anything else gathers them.
  constexpr void choose_shards(Sharding hint, AxisSet barred) {
    const bool reduces_rows = node_.kind == NodeKind::reduce && node_.attributes.axis == 0;
    if (!node_.is_elementwise() && !reduces_rows) return;
    int axis = hint.shard_axis();
    for (int i = 0; i < x_.size(); ++i) {
      if (x_[i].sharding.has_shards() && has_rows(operands_[i].shape)) axis = x_[i].sharding.shard_axis();
    }
    if (axis != Sharding::none && !contains(barred, axis)) common_ = common_.with_shards(axis);
  }

  constexpr bool can_split(char letter, int mesh_axis) const {
    if (letter == Letters::whole || position.is_split(letter)) return false;
    const auto divides = [&](const List<Letters>& letters, const TensorTypes& types) {
      for (int i = 0; i < types.size(); ++i) {
        const int axis = letters_of(letters, i).find(letter, types[i].shape);
        if (axis >= 0 && types[i].shape[axis] % position.graph->mesh().sizes[mesh_axis] != 0) return false;
      }
      return true;
    };
    return divides(splits_.operands, operands_) && divides(splits_.results, results_);
  }

  constexpr char letter_of(int operand, int mesh_axis) const {
    const int axis = x_[operand].sharding.split(mesh_axis);
    if (axis == Sharding::none) return Letters::whole;
    const char letter = letters_of(splits_.operands, operand).at(axis, operands_[operand].shape.rank);
    return can_split(letter, mesh_axis) ? letter : Letters::whole;
  }

  constexpr char choose_letter(int mesh_axis, Sharding hint) const {
    if (splits_.leader >= 0) return letter_of(splits_.leader, mesh_axis);
    int kept = -1;
    for (int i = 0; i < x_.size(); ++i) {
      const char letter = letter_of(i, mesh_axis);
      if (letter == Letters::whole) continue;
      if (kept < 0 || (letter != letter_of(kept, mesh_axis) && prevails(i, kept))) kept = i;
    }
    if (kept >= 0) return letter_of(kept, mesh_axis);
    if (hint.split(mesh_axis) == Sharding::none) return Letters::whole;
    const char letter = letters_of(splits_.results, 0).at(hint.split(mesh_axis), results_[0].shape.rank);
    return can_split(letter, mesh_axis) ? letter : Letters::whole;
  }

  /// For two operands that cannot both stay as they are split. A weight stays where it is. Nobody can pin a value of
  /// the backward pass, so there the larger one stays.
  constexpr bool prevails(int operand, int other) const {
    if (x_[operand].is_stored != x_[other].is_stored) return x_[operand].is_stored;
    if (node_.origin == NodeOrigin::written)
      refuse("weft: two operands are split in ways that conflict, and either could move; pin one with with_layout");
    return operands_[operand].shape.size() > operands_[other].shape.size();
  }

  const Node& node_;
  Splits splits_;
  const List<Distributed>& x_;
  const TensorTypes& operands_;
  const TensorTypes& results_;
  Sharding common_;  ///< The stage and the shards.
};

}  // namespace weft::detail
