// Carries a cotangent's mask through a composite's own derivative, which the backward pass did not write.
#pragma once

#include "weft/ops/cotangent.hpp"

namespace weft::detail {

/// Finds which elements of each node depend on the unmasked elements of a cotangent.
class MaskTracker {
 public:
  /// The nodes that follow `source` are the derivative, and `mask` is the source's, if it has one.
  constexpr MaskTracker(const Var& source, const Var& mask) : graph_(*source.graph), first_(source.id) {
    if (!mask.exists()) return;
    dependences_.push({true, mask});
    for (int id = first_ + 1, end = graph_.size(); id < end; ++id) dependences_.push(derive(id));
  }

  /// An element that depends only on masked-out cotangents should be 0, but 0 * NaN is NaN. This returns a mask so that
  /// the caller can force it to 0. Where the derivative has added a term of its own, that is kept.
  constexpr Cotangent masked(const Var& share) const {
    const Var mask = dependence_of(share.id).mask;
    return {share, mask.exists() ? mask | (abs(share) > 0) : mask};
  }

 private:
  struct Dependence {
    bool exists = false;
    Var mask = {};  ///< The elements that depend on unmasked ones. Without it, all may.
  };

  constexpr Dependence dependence_of(int id) const {
    return id >= first_ && id < first_ + dependences_.size() ? dependences_[id - first_] : Dependence{};
  }

  constexpr Dependence derive(int id) const {
    const Node node = graph_[id];
    Dependence total;
    for (int i = 0; i < node.sources(); ++i) {
      const Dependence own = dependence_of(graph_.var(id).input(i).id);
      if (!own.exists) continue;
      if (!own.mask.exists() || node.kind == NodeKind::operation) return {true};
      total = {true, total.exists && total.mask.id != own.mask.id ? total.mask | own.mask : own.mask};
    }
    return {total.exists, total.exists ? through(node, total.mask) : Var{}};
  }

  /// The mask of `node`, given that of its inputs.
  constexpr Var through(const Node& node, const Var& mask) const {
    const Shape from = graph_.var(node.inputs[0]).shape();
    const Shape to = graph_.shape(node.shape);
    switch (node.kind) {
      case NodeKind::apply:
      case NodeKind::cast:
      case NodeKind::broadcast:
      case NodeKind::opaque:
      case NodeKind::stop_gradient:
      case NodeKind::vary:
      case NodeKind::pin:
      case NodeKind::custom:
        return mask;
      case NodeKind::reshape:
      case NodeKind::transpose:
      case NodeKind::slice:
      case NodeKind::pad:
      case NodeKind::window:
        return build::unary(node.kind, build::broadcast(mask, from), to, node.attributes);
      case NodeKind::reduce:
        return mask_of_reduction(mask, from, to);
      case NodeKind::argument:
      case NodeKind::constant:
      case NodeKind::iota:
      case NodeKind::placeholder:
      case NodeKind::take:
      case NodeKind::operation:
      case NodeKind::result:
        break;
    }
    return {};
  }

  Graph& graph_;
  int first_;
  List<Dependence> dependences_;  ///< For each node from the source on.
};

}  // namespace weft::detail
