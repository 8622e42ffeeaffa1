// What the partitioner must know of a graph beforehand: how often each node is used, and which can be computed again.
#pragma once

#include "weft/ir/reach.hpp"
#include "weft/ops/blocks.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/scatter.hpp"

namespace weft::detail {

class Usage {
 public:
  constexpr Usage(const Graph& graph, const List<int>& roots)
      : graph_(graph), live_(graph), uses_(graph.size()), is_generated_(graph.size()) {
    for (const int root : roots) {
      live_.mark(root);
      ++uses_[root];
    }
    mark_live(graph, live_, [&](int /*id*/, const Node& node) { return count_uses(node); });
    for (int id = 0; id < graph.size(); ++id) is_generated_[id] = live_[id] && is_generated(graph[id]);
  }

  constexpr bool is_live(int id) const { return live_[id]; }
  constexpr int uses(int id) const { return uses_[id]; }

  /// Whether a node is best computed again for the block that a reader wants: it is cheap, or has no other reader.
  constexpr bool can_make_blocks(int id) const {
    const Node& node = graph_[id];
    if (is_generated_[id]) return true;
    if (node.kind == NodeKind::operation) return uses_[id] == 1 && (is<Matmul>(node) || is<Scatter>(node));
    return uses_[id] == 1 && node.kind != NodeKind::result && node.kind != NodeKind::argument &&
           node.kind != NodeKind::pin;
  }

  /// The same for a shard, on which only element-wise kernels run.
  constexpr bool can_make_shards(int id) const {
    return is_generated_[id] && (graph_[id].is_elementwise() || graph_[id].kind == NodeKind::iota);
  }

 private:
  /// The stages each take their gradient from the same node, which is one use on any replica.
  constexpr int count_uses(const Node& node) {
    const bool counts = !is<FromStage>(node) || unpack<FromStage>(graph_.instance(node).attributes).stage == 0;
    for (int i = 0; counts && i < node.sources(); ++i) ++uses_[graph_.inputs_of(node)[i]];
    return node.sources();
  }

  /// Whether it is made from positions and from smaller values alone, as a mask or a random draw is.
  constexpr bool is_generated(const Node& node) const {
    if (node.kind == NodeKind::iota || node.kind == NodeKind::constant || node.kind == NodeKind::broadcast) return true;
    if (node.kind == NodeKind::reshape) return is_generated_[node.inputs[0]];
    if (node.kind == NodeKind::pin || !node.is_elementwise()) return false;
    for (int i = 0; i < node.sources(); ++i) {
      if (!is_generated_[node.inputs[i]] && graph_[node.inputs[i]].shape == node.shape) return false;
    }
    return true;
  }

  const Graph& graph_;
  Marks live_;
  List<int> uses_;
  List<bool> is_generated_;
};

}  // namespace weft::detail
