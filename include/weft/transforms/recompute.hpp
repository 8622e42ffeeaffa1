// Builds the nodes of a checkpointed function a second time, so that the backward pass need not keep the first.
#pragma once

#include "weft/ir/graph.hpp"

namespace weft::detail {

class Recomputation {
 public:
  /// It serves the nodes that exist now. Checkpoints that are still open enclose the caller, and do not count.
  constexpr explicit Recomputation(Graph& graph)
      : graph_(graph), open_(graph.open_checkpoints), copies_(graph.has_checkpoints ? graph.size() : 0, -1) {}

  /// What talks to other replicas or can fail happens once, and its result is kept.
  constexpr bool applies_to(const Node& node) const {
    return node.checkpoints > open_ && node.arity > 0 && node.kind != NodeKind::collective &&
           node.kind != NodeKind::check && node.kind != NodeKind::own_block && node.kind != NodeKind::all_blocks;
  }

  /// A node with the value of `id`, which depends on nothing inside the checkpoint.
  constexpr Var again(int id) {
    List<int> wanted;
    wanted.push(id);
    while (wanted.size() > 0) {
      const int last = wanted.size() - 1;
      if (copies_[wanted[last]] >= 0 || try_copy(wanted[last], wanted)) wanted.truncate(last);
    }
    return graph_.var(copies_[id]);
  }

 private:
  /// If an input has no copy yet, this asks for that instead.
  constexpr bool try_copy(int id, List<int>& wanted) {
    Node node = graph_[id];
    if (!applies_to(node)) {  // Without the opaque node, what follows would be merged with the original.
      copies_[id] = node.kind == NodeKind::constant ? id : build::opaque(graph_.var(id)).id;
      return true;
    }
    for (int i = 0; i < node.arity; ++i) {
      if (copies_[node.inputs[i]] < 0) {
        wanted.push(node.inputs[i]);
        return false;
      }
      node.inputs[i] = copies_[node.inputs[i]];
    }
    copies_[id] = graph_.add(node).id;
    return true;
  }

  Graph& graph_;
  int open_;
  List<int> copies_;
};

}  // namespace weft::detail
