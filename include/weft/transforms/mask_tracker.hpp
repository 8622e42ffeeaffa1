// Carries a cotangent's mask through a composite's own derivative, which the backward pass did not write.
#pragma once

#include "weft/ops/cotangent.hpp"

namespace weft::detail {

/// Finds which elements of each node owe anything to the unmasked elements of a cotangent.
class MaskTracker {
 public:
  /// The nodes that follow `source` are the derivative, and `mask` is the source's, if it has one.
  constexpr MaskTracker(const Var& source, const Var& mask) : graph_(*source.graph), first_(source.id) {
    if (!mask.exists()) return;
    debts_.push({true, mask});
    for (int id = first_ + 1, end = graph_.size(); id < end; ++id) debts_.push(debt_of_node(id));
  }

  /// What owes nothing would be zero, but for a NaN that it was multiplied by. A derivative that adds a term of its
  /// own keeps it.
  constexpr Cotangent masked(const Var& share) const {
    const Var mask = debt(share.id).mask;
    return {share, mask.exists() ? mask | (abs(share) > 0) : mask};
  }

 private:
  struct Debt {
    bool exists = false;
    Var mask = {};  ///< The elements that owe something. Without it, all may.
  };

  constexpr Debt debt(int id) const {
    return id >= first_ && id < first_ + debts_.size() ? debts_[id - first_] : Debt{};
  }

  constexpr Debt debt_of_node(int id) const {
    const Node node = graph_[id];
    Debt total;
    for (int i = 0; i < node.sources(); ++i) {
      const Debt own = debt(node.inputs[i]);
      if (!own.exists) continue;
      if (!own.mask.exists()) return own;
      total = {true, total.exists && total.mask.id != own.mask.id ? total.mask | own.mask : own.mask};
    }
    return {total.exists, total.exists ? through(node, total.mask) : Var{}};
  }

  /// The mask of `node`, given that of its inputs.
  constexpr Var through(const Node& node, const Var& mask) const {
    const Shape from = graph_.var(node.inputs[0]).shape();
    const Shape to = graph_.shape(node.shape);
    switch (node.kind) {
      case NodeKind::reduce:
        return mask_of_reduction(mask, from, to);
      case NodeKind::reshape:
      case NodeKind::transpose:
      case NodeKind::slice:
      case NodeKind::pad:
      case NodeKind::window:
        return build::unary(node.kind, build::broadcast(mask, from), to, node.a, node.b);
      default:
        return keeps_places(node.kind) || node.kind == NodeKind::broadcast ? mask : Var{};
    }
  }

  Graph& graph_;
  int first_;
  List<Debt> debts_;  ///< For each node from the source on.
};

}  // namespace weft::detail
