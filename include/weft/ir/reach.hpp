// Walks over a graph that find which nodes some others need, or are needed by.
#pragma once

#include "weft/ir/graph.hpp"

namespace weft::detail {

/// A flag for each node of a graph from `first` on. Earlier ones count as unmarked.
class Marks {
 public:
  constexpr explicit Marks(const Graph& graph, int first = 0) : first_(first), flags_(graph.size() - first) {}

  constexpr int first() const { return first_; }
  constexpr int end() const { return first_ + flags_.size(); }
  constexpr bool operator[](int id) const { return id >= first_ && flags_.begin()[id - first_]; }
  constexpr void mark(int id) {
    if (id >= first_) flags_.begin()[id - first_] = true;
  }

 private:
  int first_;
  List<bool> flags_;
};

/// Marks what the marked nodes need. It visits them from last to first, and `inputs_needed(id, node)` says how many of
/// the first inputs of each to follow.
template <class InputsNeeded>
constexpr void mark_live(const Graph& graph, Marks& live, const InputsNeeded& inputs_needed) {
  const Node* const nodes = graph.nodes();
  for (int id = live.end() - 1, first = live.first(); id >= first; --id) {
    if (!live[id]) continue;
    const Node& node = nodes[id];
    const int count = inputs_needed(id, node);
    const int* const inputs = node.arity > max_inputs ? graph.inputs_of(node) : node.inputs;
    for (int i = 0; i < count; ++i) live.mark(inputs[i]);
  }
}

/// The same through every input, so that what is live can still be differentiated.
constexpr void mark_live(const Graph& graph, Marks& live) {
  mark_live(graph, live, [](int /*id*/, const Node& node) { return node.arity; });
}

/// Marks what depends on the marked nodes. With `by_derivative`, that is only what a gradient can flow back from.
constexpr void mark_dependent(const Graph& graph, Marks& dependent, bool by_derivative = false) {
  for (int id = dependent.first(), end = dependent.end(); id < end; ++id) {
    const Node& node = graph[id];
    if (by_derivative && node.kind != NodeKind::operation &&
        (node.kind == NodeKind::stop_gradient || !is_float(node.type)))
      continue;
    const int* const inputs = graph.inputs_of(node);
    for (int i = 0; i < node.arity; ++i) {
      if (dependent[inputs[i]]) dependent.mark(id);
    }
  }
}

}  // namespace weft::detail
