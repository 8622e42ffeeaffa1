// Cuts a body out of a graph, and copies one back into a graph.
//
// A function that is to become a body is traced in its caller's graph, on placeholders. Whatever depends on those is
// the body. Whatever else it reads, such as a captured weight, stays outside and becomes one more operand, so nothing
// that is the same in every run of a loop is computed inside it. A body that may not run at all keeps more: see
// `Hoist`.
#pragma once

#include <utility>

#include "weft/ir/reach.hpp"

namespace weft::detail {

struct Closure {
  Body* body = nullptr;
  Vars captured;  ///< The operands for the parameters that follow the declared ones.
};

/// Whether a node is a few steps of logic on positions and constants, as the masks of `concatenate` and `pad` are.
constexpr bool is_constant_mask(const Graph& graph, const Node& node, int steps = 6) {
  if (node.kind == NodeKind::constant || node.kind == NodeKind::iota) return true;
  if (steps == 0 || node.type != DType::boolean || !(node.kind == NodeKind::apply || node.is_view())) return false;
  for (int i = 0; i < node.arity; ++i) {
    if (!is_constant_mask(graph, graph[node.inputs[i]], steps - 1)) return false;
  }
  return true;
}

/// Whether a body builds this node again when it needs it, and captures its inputs instead. Constants and views take
/// no memory or time there, except for a reshape of a strided view, which usually takes a copy.
constexpr bool is_free_to_rebuild(const Graph& graph, const Node& node) {
  if (is_constant_mask(graph, node)) return true;
  if (node.kind == NodeKind::reshape) {
    const Node& input = graph[node.inputs[0]];
    return !input.is_view() || input.kind == NodeKind::broadcast;
  }
  return node.is_view();
}

/// Adds a copy of node `id` of `source`, inside as many more checkpoints as it was in there, beyond the `outer` ones.
constexpr int copy_node(const Graph& source, int id, Graph& graph, const List<int>& copies, int outer = 0) {
  const int more = source[id].checkpoints > outer ? source[id].checkpoints - outer : 0;
  graph.has_checkpoints = graph.has_checkpoints || more > 0;
  graph.open_checkpoints += more;
  const int copy = graph.add_copy(source, id, copies).id;
  graph.open_checkpoints -= more;
  return copy;
}

/// Whether two bodies were traced from the same computation.
constexpr bool are_equal(const Body& a, const Body& b) {
  if (a.traced_nodes != b.traced_nodes || a.traced_results != b.traced_results) return false;
  for (int i = 0; i < a.traced_results; ++i) {
    if (a.results[i] != b.results[i]) return false;
  }
  for (int id = 0; id < a.traced_nodes; ++id) {
    const Node& x = a.graph[id];
    const Node& y = b.graph[id];
    if (x != y || x.arity != y.arity || x.varying != y.varying || x.checkpoints != y.checkpoints) return false;
    if (a.graph.shape(x.shape) != b.graph.shape(y.shape)) return false;
    if (x.kind != NodeKind::operation) continue;
    if (a.graph.instance(x) != b.graph.instance(y)) return false;
    for (int i = 0; i < x.arity; ++i) {
      if (a.graph.inputs_of(x)[i] != b.graph.inputs_of(y)[i]) return false;
    }
  }
  return true;
}

/// Gives `graph` a new body to own, unless it has an equal one. Returns the one that it owns.
constexpr Body* intern_body(Graph& graph, Body* body) {
  for (Body* const known : graph.bodies()) {
    if (!are_equal(*known, *body)) continue;
    delete body;
    return known;
  }
  graph.keep(body);
  return body;
}

/// The body that computes `results` from `parameters`. It has the nodes for which `is_inside(id)` holds.
template <class IsInside>
constexpr Closure cut_out(Graph& graph, const Vars& parameters, const Vars& results, const IsInside& is_inside) {
  Marks live(graph);
  Marks given(graph);
  for (const Var& result : results) live.mark(result.id);
  for (const Var& parameter : parameters) given.mark(parameter.id);

  Closure closure;
  List<int> members;
  mark_live(graph, live, [&](int id, const Node& node) {
    if (given[id]) return 0;
    const bool belongs = is_inside(id) || is_free_to_rebuild(graph, node);
    belongs ? members.push(id) : closure.captured.push(graph.var(id));
    return belongs ? node.arity : 0;
  });

  auto* const body = new Body{Graph(parameters.size() + closure.captured.size() + members.size(), graph.mesh())};
  body->graph.has_layouts = graph.has_layouts;
  List<int> copies(graph.size());
  const auto declare = [&](const Var& x) {
    copies[x.id] = body->graph.argument(body->parameters++, x.type(), x.shape(), x.varying()).id;
  };
  for (const Var& parameter : parameters) declare(parameter);
  for (const Var& captured : closure.captured) declare(captured);
  for (int i = members.size() - 1; i >= 0; --i)
    copies[members[i]] = copy_node(graph, members[i], body->graph, copies, graph.open_checkpoints);
  for (const Var& result : results) body->results.push(copies[result.id]);
  body->traced_nodes = body->graph.size();
  body->traced_results = results.size();
  closure.body = intern_body(graph, body);
  return closure;
}

/// Whether `holds(traits)` for an operation, or for any in its body.
template <class Predicate>
constexpr bool any_operation(const Instance& instance, const Predicate& holds) {
  if (holds(instance.traits)) return true;
  for (int id = 0; instance.body != nullptr && id < instance.body->traced_nodes; ++id) {
    const Graph& graph = instance.body->graph;
    if (graph[id].kind == NodeKind::operation && any_operation(graph.instance(graph[id]), holds)) return true;
  }
  return false;
}

/// Which of the nodes that a function adds stay outside its body, if they depend on none of its parameters.
enum class Hoist : std::uint8_t { all, those_that_cannot_fail, none };

/// Traces a body: hands out its parameters, and then cuts out what was computed from them.
class BodyTracer {
 public:
  constexpr explicit BodyTracer(Graph& graph, Hoist hoist = Hoist::all)
      : start_(graph.var(graph.size())), hoist_(hoist), merged_from_(graph.merges_from) {
    if (hoist != Hoist::all) graph.merges_from = graph.size();
  }

  BodyTracer(const BodyTracer&) = delete;
  BodyTracer& operator=(const BodyTracer&) = delete;
  constexpr ~BodyTracer() { start_.graph->merges_from = merged_from_; }

  /// Whether the nodes that follow its start are all that the function has added, and nothing else. They are not if two
  /// graphs became one meanwhile.
  constexpr bool is_undisturbed() const {
    return start_.graph->successor == nullptr && start_.graph->absorbed_until <= start_.id;
  }

  constexpr Var parameter(DType type, const Shape& shape, AxisSet varying) {
    Graph& graph = *start_.graph;
    const Var placeholder =
        graph.add({NodeKind::placeholder, type, graph.intern(shape), 0, {}, {.scope = start_.id}, varying});
    parameters_.push(placeholder);
    return placeholder;
  }

  constexpr const Vars& parameters() const { return parameters_; }

  /// Makes parameter `i` the one that was `order[i]`.
  constexpr void reorder(const List<int>& order) {
    const Vars old = parameters_;
    for (int i = 0; i < order.size(); ++i) parameters_[i] = old[order[i]];
  }

  /// The graph may have been absorbed by another since the parameters were made.
  constexpr Closure finish(Vars results) {
    const Var start = start_.relocated();
    Graph& graph = *start.graph;
    Marks inside(graph, start.id);
    for (Var& parameter : parameters_) inside.mark((parameter = parameter.relocated()).id);
    for (Var& result : results) result = result.relocated();
    for (int id = start.id; hoist_ != Hoist::all && id < graph.size(); ++id) {
      if (hoist_ == Hoist::none || can_fail(graph, graph[id])) inside.mark(id);
    }
    mark_dependent(graph, inside);
    Closure closure = cut_out(graph, parameters_, results, [&](int id) { return inside[id]; });
    // A function that assigned one of its values to a captured tensor would have it computed whether or not it runs.
    for (int id = start.id; hoist_ == Hoist::none && id < graph.size(); ++id) {
      if (!graph[id].attributes.frozen || graph[id].inputs[0] >= start.id) graph.retire(id);
    }
    return closure;
  }

 private:
  static constexpr bool can_fail(const Graph& graph, const Node& node) {
    return node.kind == NodeKind::operation &&
           any_operation(graph.instance(node), [](const Traits& traits) { return traits.can_fail; });
  }

  Var start_;
  Hoist hoist_;
  int merged_from_;
  Vars parameters_;
};

/// Adds the nodes of `body` to the graph of its `operands`, and returns its results.
constexpr Vars instantiate(const Body& body, Graph& graph, const Vars& operands) {
  Marks live(body.graph);
  for (const int result : body.results) live.mark(result);
  mark_live(body.graph, live);

  List<int> copies(body.graph.size());
  for (int id = 0; id < body.graph.size(); ++id) {
    if (id < body.parameters) {
      copies[id] = operands[id].id;
    } else if (live[id]) {
      copies[id] = copy_node(body.graph, id, graph, copies);
    }
  }
  Vars results;
  for (const int result : body.results) results.push(graph.var(copies[result]));
  return results;
}

}  // namespace weft::detail
