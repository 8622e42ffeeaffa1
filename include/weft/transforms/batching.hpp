// `vmap` as a graph transform. A function is traced on placeholders for one member of each stack. Whatever its results
// compute from those is then built again for the whole stacks.
#pragma once

#include <utility>

#include "weft/ir/body.hpp"
#include "weft/transforms/batching_rules.hpp"

namespace weft::detail {

class Batching {
 public:
  constexpr Batching(Graph& graph, Index members) : start_(graph.var(graph.size())), members_(members) {}

  /// A placeholder for one member of `stack`. It does not seem to vary along the `hidden` mesh axes.
  constexpr Var member_of(const Var& stack, AxisSet hidden = 0) const {
    const Shape shape = stack.shape();
    Graph& graph = *start_.graph;
    const Attributes origin{.index = stack.id, .scope = start_.id};
    return graph.add({NodeKind::placeholder,
                      stack.type(),
                      graph.intern(shape.axes(1, shape.rank)),
                      0,
                      {},
                      origin,
                      stack.varying() & ~hidden});
  }

  /// One member of each operand that is a stack, and the others as they are.
  constexpr Vars members_of(const Stacks& operands) const {
    Vars members;
    for (int i = 0; i < operands.size(); ++i) members.push(operands.is_stack(i) ? member_of(operands[i]) : operands[i]);
    return members;
  }

  constexpr bool stands_for(const Var& member, const Var& stack) const {
    const Var held = member.relocated();
    const Node& node = held.node().attributes.frozen ? held.input(0).node() : held.node();
    return node.kind == NodeKind::placeholder && node.attributes.index == stack.relocated().id &&
           node.attributes.scope == start_.relocated().id;
  }

  /// The stack of each result, or one value if the members share it.
  constexpr Vars images_of(const Vars& results) const {
    Rebuilder rebuilder(start_.relocated(), members_, results);
    Vars images;
    for (const Var& result : results) images.push(rebuilder.image(result.relocated().id).value);
    return images;
  }

  /// The same, with what the members share repeated for each.
  constexpr Vars stacks_of(const Vars& results) const {
    Vars stacks = images_of(results);
    for (int i = 0; i < results.size(); ++i) {
      const Shape shape = results[i].shape();
      stacks[i] = build::broadcast(stacks[i], Shape{1, {members_}}.then(shape, 0, shape.rank));
    }
    return stacks;
  }

 private:
  /// Builds the live nodes from `start` on again, in their order.
  class Rebuilder {
   public:
    /// What a node has become. The results of a tuple are in `tuples_`, from `first_result` on.
    struct Image {
      Var value;
      bool is_stack = false;
      int first_result = -1;
    };

    constexpr Rebuilder(const Var& start, Index members, const Vars& results)
        : graph_(*start.graph), first_(start.id), members_(members), images_(graph_.size() - first_) {
      Marks live(graph_, first_);
      for (const Var& result : results) live.mark(result.relocated().id);
      mark_live(graph_, live);
      const int open = graph_.open_checkpoints;
      for (int id = first_; id < live.end(); ++id) {
        if (!live[id]) continue;
        graph_.open_checkpoints = graph_[id].checkpoints;
        const auto rebuilt = [&] { return rebuild(graph_.var(id)); };
        images_[id - first_] = with_stack_room(rebuilt);
      }
      graph_.open_checkpoints = open;
    }

    constexpr Image image(int id) const { return id < first_ ? Image{graph_.var(id)} : images_[id - first_]; }

   private:
    constexpr Image rebuild(const Var& x) {
      const Node node = x.node();
      if (node.kind == NodeKind::placeholder && node.attributes.scope == first_)
        return {graph_.var(node.attributes.index), true};
      if (node.kind == NodeKind::result && image(node.inputs[0]).is_stack)
        return image_of_result(tuples_[image(node.inputs[0]).first_result + node.attributes.index], x.shape());

      Vars values;
      List<bool> stacked;
      List<int> ids;
      bool changed = false;
      bool any_stack = false;
      for (int i = 0; i < node.arity; ++i) {
        const Image input = image(x.input(i).id);
        values.push(input.value);
        stacked.push(input.is_stack);
        ids.push(input.value.id);
        changed = changed || input.value.id != x.input(i).id;
        any_stack = any_stack || input.is_stack;
      }
      if (!any_stack) return {changed ? graph_.add(node, ids) : x};

      const Stacks inputs(std::move(values), std::move(stacked), members_);
      if (node.kind != NodeKind::operation) return {BatchingRule(x, inputs).stack(), true};
      const Vars results = batch_operation(x, inputs);
      if (!node.attributes.tuple) return image_of_result(results[0], x.shape());
      tuples_.append(results);
      return {{}, true, tuples_.size() - results.size()};
    }

    static constexpr Vars batch_operation(const Var& x, const Stacks& inputs) {
      const Rules& rules = *x.instance().rules;
      const PackedAttributes attributes = x.instance().attributes;
      const bool is_only_its_parts = rules.has_decomposition && !rules.has_derivative && !x.instance().traits.can_fail;
      if (!rules.has_batching && is_only_its_parts) {
        const Batching nested(*x.graph, inputs.members());
        return nested.images_of(rules.decompose(attributes, nested.members_of(inputs)));
      }
      Vars results = rules.batch(x, inputs);
      if (x.instance().body == nullptr) check_stacks(results, result_types(*x.graph, x.node()), inputs);
      return results;
    }

    static constexpr void check_stacks(const Vars& results, TensorTypes expected, const Stacks& inputs) {
      for (TensorType& type : expected) type.shape = inputs.stack_shape(type.shape);
      if (types_of(results) != expected)
        refuse("weft: an operation's `batched` must give each result with one more axis, the first, for the members");
    }

    static constexpr Image image_of_result(const Var& value, const Shape& member) {
      return {value, value.shape().rank > member.rank};
    }

    Graph& graph_;
    int first_;
    Index members_;
    List<Image> images_;
    Vars tuples_;
  };

  Var start_;  ///< The first node that the function may add. The graph may be absorbed by another while that runs.
  Index members_;
};

/// The results of `body` for all the members, added to the graph of its operands.
constexpr Vars instantiate_batched(const Body& body, const Stacks& operands) {
  Graph& graph = *operands[0].graph;
  const Batching batching(graph, operands.members());
  return batching.images_of(instantiate(body, graph, batching.members_of(operands)));
}

/// The derivative of a composite, on operands to which `vmap` has added `levels` leading axes.
constexpr void pull_back_stacked(const Node& composite, int levels, const Var& g, const Var& y, const Var* x,
                                 Var* cotangents) {
  if (levels == 0) return composite.derivative(g, y, x, cotangents);
  const int operands = composite.arity - 1;
  const Batching batching(*g.graph, g.shape()[0]);
  Var members[max_inputs];
  for (int i = 0; i < operands; ++i) members[i] = batching.member_of(x[i]);
  pull_back_stacked(composite, levels - 1, batching.member_of(g), batching.member_of(y), members, cotangents);

  Vars found;
  for (int i = 0; i < operands; ++i) {
    if (cotangents[i].exists()) found.push(cotangents[i]);
  }
  const Vars stacks = batching.stacks_of(found);
  for (int i = 0, next = 0; i < operands; ++i) {
    if (cotangents[i].exists()) cotangents[i] = stacks[next++];
  }
}

}  // namespace weft::detail
