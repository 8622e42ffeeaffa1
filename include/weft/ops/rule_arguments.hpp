// What `grad`, `jvp` and `vmap` pass to the rules of an operation.
#pragma once

#include <utility>

#include "weft/ops/cotangent.hpp"

namespace weft::detail {

/// What the backward pass gives an operation's rule, and takes from it.
struct Pullback {
  /// A term of the cotangent of an operand, from a use of it that varies along these mesh axes.
  struct Share {
    int operand = 0;
    Cotangent cotangent;
    AxisSet varies = 0;
  };

  Var node;
  Vars operands;
  List<bool> wanted;           ///< For each operand.
  List<Cotangent> cotangents;  ///< For each result, up to the last that has one.
  AxisSet loss_varies = 0;
  List<Share> shares = {};

  constexpr void give(int operand, const Cotangent& cotangent) { shares.push({operand, cotangent, node.varying()}); }

  /// Gives each operand its entry of `values`, if it has one.
  constexpr void give_each(const Vars& values) {
    for (int i = 0; i < values.size(); ++i) {
      if (!values[i].exists()) continue;
      if (i >= operands.size() || values[i].type() != operands[i].type() || values[i].shape() != operands[i].shape())
        refuse("weft: an operation's `derivative` must give each operand a cotangent of its shape and element type");
      give(i, {values[i], {}});
    }
  }

  /// A plain cotangent for each of the `results`, with zeros where there is none.
  constexpr Vars dense(const Vars& results) const {
    Vars values;
    for (int i = 0; i < results.size(); ++i) {
      const bool exists = i < cotangents.size() && cotangents[i].value.exists();
      values.push(exists ? cotangents[i].resolved() : build::zeros_like(results[i]));
    }
    return values;
  }
};

/// Values with their tangents. A tangent that does not exist is zero.
struct Duals {
  Vars values;
  Vars tangents;
};

/// The operands of a node under `vmap`. Each is a stack, with a first axis for the members, or is shared by them all.
class Stacks {
 public:
  constexpr Stacks(Vars values, List<bool> stacked, Index members)
      : values_(std::move(values)), stacked_(std::move(stacked)), members_(members) {}

  constexpr int size() const { return values_.size(); }
  constexpr Index members() const { return members_; }
  constexpr const Var& operator[](int operand) const { return values_[operand]; }
  constexpr bool is_stack(int operand) const { return stacked_[operand]; }

  constexpr Shape member_shape(int operand) const {
    const Shape shape = values_[operand].shape();
    return is_stack(operand) ? shape.axes(1, shape.rank) : shape;
  }
  constexpr Shape stack_shape(const Shape& member) const { return Shape{1, {members_}}.then(member, 0, member.rank); }

  /// An operand as a stack, even if it is shared.
  constexpr Var stack(int operand) const {
    return build::broadcast(values_[operand], stack_shape(member_shape(operand)));
  }
  constexpr Vars stacks() const {
    Vars all;
    for (int operand = 0; operand < size(); ++operand) all.push(stack(operand));
    return all;
  }

 private:
  Vars values_;
  List<bool> stacked_;
  Index members_;
};

}  // namespace weft::detail
