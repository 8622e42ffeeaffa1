// `vmap` as a graph transform. A function is traced on stand-ins for one member of each stack, and whatever its
// results owe to those is then built again for the whole stacks.
#pragma once

#include <utility>

#include "weft/transforms/batching_rules.hpp"

namespace weft::detail {

class Batching {
 public:
  constexpr Batching(Graph& graph, Index members) : graph_(graph), members_(members), first_(graph.size()) {}

  /// A stand-in for one member of `stack`. It does not seem to vary along the `hidden` mesh axes.
  constexpr Var member_of(const Var& stack, AxisSet hidden = 0) const {
    const Shape shape = stack.shape();
    const int member = graph_.intern(shape.axes(1, shape.rank));
    return graph_.add({NodeKind::mapped, stack.type(), member, 0, {}, stack.id, first_, 0, stack.varying() & ~hidden});
  }

  constexpr bool stands_for(const Var& member, const Var& stack) const {
    const Var held = member.relocated();
    const Node& node = held.node().is_frozen() ? (*held.graph)[held.node().inputs[0]] : held.node();
    return node.kind == NodeKind::mapped && node.a == stack.relocated().id && node.b == relocated().first_;
  }

  /// `each_result(f)` calls `f` on every result, and is called twice. The second time, `f` returns that result's stack.
  template <class EachResult>
  constexpr void build(const EachResult& each_result) const {
    List<Var> wanted;
    each_result([&](const Var& result) {
      wanted.push(result);
      return Var{};
    });
    relocated().build(wanted, each_result);
  }

 private:
  constexpr Batching(const Var& first, Index members) : graph_(*first.graph), members_(members), first_(first.id) {}

  /// The same, in the graph that has absorbed this one while the mapped function ran, if any: see `Graph::absorb`.
  constexpr Batching relocated() const { return {graph_.var(first_).relocated(), members_}; }

  template <class EachResult>
  constexpr void build(const List<Var>& wanted, const EachResult& each_result) const {
    const List<bool> live = find_live(wanted);
    List<int> images;
    for (int id = first_; id < first_ + live.size(); ++id) images.push(live[id - first_] ? rebuild(id, images) : id);
    // A result that is the same for every member is repeated.
    each_result([&](const Var& result) {
      const Shape shape = result.shape();
      return build::broadcast(image(result.id, images), Shape{1, {members_}}.then(shape, 0, shape.rank));
    });
  }

  constexpr List<bool> find_live(const List<Var>& wanted) const {
    List<bool> live(graph_.size() - first_);
    const auto mark = [&](int id) {
      if (id >= first_) live[id - first_] = true;
    };
    for (const Var& result : wanted) mark(result.relocated().id);
    for (int id = graph_.size() - 1; id >= first_; --id) {
      for (int i = 0; live[id - first_] && i < graph_[id].arity; ++i) mark(graph_[id].inputs[i]);
    }
    return live;
  }

  /// A node's stack, or the node itself if the members share it.
  constexpr Var image(int id, const List<int>& images) const {
    return graph_.var(id < first_ ? id : images[id - first_]);
  }

  constexpr int rebuild(int id, const List<int>& images) const {
    const Node node = graph_[id];
    if (node.kind == NodeKind::mapped) return node.b == first_ ? static_cast<int>(node.a) : id;
    Var inputs[max_inputs];
    bool shared = true;
    for (int i = 0; i < node.arity; ++i) {
      inputs[i] = image(node.inputs[i], images);
      shared = shared && inputs[i].id == node.inputs[i];
    }
    if (shared) return id;
    const int open = std::exchange(graph_.open_checkpoints, node.checkpoints);
    const int stack = BatchingRule(graph_.var(id), inputs, members_).stack().id;
    graph_.open_checkpoints = open;
    return stack;
  }

  Graph& graph_;
  Index members_;
  int first_;
};

/// The pullback of a composite, on operands to which `vmap` has added `levels` leading axes.
constexpr void pull_back_stacked(const Node& composite, std::int64_t levels, const Var& g, const Var& y, const Var* x,
                                 Var* cotangents) {
  if (levels == 0) return composite.pullback(g, y, x, cotangents);
  const int operands = composite.arity - 1;
  const Batching batching(*g.graph, g.shape()[0]);
  Var members[max_inputs];
  for (int i = 0; i < operands; ++i) members[i] = batching.member_of(x[i]);
  pull_back_stacked(composite, levels - 1, batching.member_of(g), batching.member_of(y), members, cotangents);
  batching.build([&](const auto& stack_of) {
    for (int i = 0; i < operands; ++i) {
      if (!cotangents[i].exists()) continue;
      if (const Var stack = stack_of(cotangents[i]); stack.exists()) cotangents[i] = stack;
    }
  });
}

}  // namespace weft::detail
