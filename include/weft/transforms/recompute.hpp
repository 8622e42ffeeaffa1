// Builds the nodes of a checkpointed function a second time, so that the backward pass need not keep the first.
#pragma once

#include "weft/ir/build.hpp"

namespace weft::detail {

class Recomputation {
 public:
  /// It serves the nodes that exist now. Checkpoints that are still open enclose the caller, and do not count.
  constexpr explicit Recomputation(Graph& graph)
      : graph_(graph), open_(graph.open_checkpoints), copies_(graph.has_checkpoints ? graph.size() : 0, -1) {}

  /// A collective or a check happens once, and its result is kept. A body runs again whatever it holds.
  constexpr bool applies_to(const Node& node) const {
    if (node.kind == NodeKind::result) return applies_to(graph_[node.inputs[0]]);
    if (node.checkpoints <= open_ || node.arity == 0) return false;
    return node.kind != NodeKind::operation || !graph_.instance(node).traits.can_fail;
  }

  /// A node with the value of `id`, which depends on nothing inside the checkpoint.
  constexpr Var again(int id) {
    List<int> wanted{id};
    while (wanted.size() > 0) {
      const int last = wanted.size() - 1;
      if (copies_[wanted[last]] >= 0 || try_copy(wanted[last], wanted)) wanted.truncate(last);
    }
    return graph_.var(copies_[id]);
  }

 private:
  /// If some inputs have no copy yet, this asks for those instead, so that the first is copied first.
  constexpr bool try_copy(int id, List<int>& wanted) {
    const Node& node = graph_[id];
    if (!applies_to(node)) {  // Without the opaque node, what follows would be merged with the original.
      copies_[id] = node.kind == NodeKind::constant ? id : build::opaque(graph_.var(id)).id;
      return true;
    }
    const int waiting = wanted.size();
    const int* const inputs = graph_.inputs_of(node);
    for (int i = node.arity - 1; i >= 0; --i) {
      if (copies_[inputs[i]] < 0) wanted.push(inputs[i]);
    }
    if (wanted.size() > waiting) return false;
    copies_[id] = graph_.add_copy(graph_, id, copies_).id;
    return true;
  }

  Graph& graph_;
  int open_;
  List<int> copies_;
};

}  // namespace weft::detail
