// Differentiates a body. The backward pass becomes a second body, and the values of the first that it reads, its
// residuals, become further results of the first.
#pragma once

#include "weft/ir/body.hpp"
#include "weft/transforms/backward.hpp"

namespace weft::detail {

/// What a backward body must know of the cotangent that it will be given for one result.
struct CotangentType {
  bool exists = false;
  bool masked = false;
  AxisSet varying = 0;

  static constexpr CotangentType of(const Cotangent& g) {
    if (!g.value.exists()) return {};
    return {true, g.mask.exists(), g.value.varying() | (g.mask.exists() ? g.mask.varying() : 0)};
  }
};

/// A cotangent crosses the boundary of a body as its value, with the mask applied, and then the mask if it is `masked`.
constexpr void push_cotangent(Vars& values, const Cotangent& g, bool masked) {
  const Var value = g.resolved();
  values.push(value);
  if (!masked) return;
  values.push(build::broadcast(g.mask.exists() ? g.mask : value.graph->constant(DType::boolean, true), value.shape()));
}

constexpr Cotangent read_cotangent(const Var*& next, bool masked) {
  const Var value = *next++;
  return {value, masked ? *next++ : Var{}, true};
}

/// One term of a parameter's cotangent, among the `results` of a backward body.
constexpr Cotangent cotangent_in(const Vars& results, const Body::Term& term) {
  return {results[term.value], term.mask >= 0 ? results[term.mask] : Var{}, true};
}

/// Where a run of `body` leaves node `id` for the backward pass, as in `Body::Backward::residuals`. The first `carries`
/// operands and results belong to the whole loop, so they cannot serve.
constexpr int keep_residual(Body& body, int id, int carries) {
  if (id >= carries && id < body.parameters) return ~id;
  for (int result = carries; result < body.results.size(); ++result) {
    if (body.results[result] == id) return result;
  }
  return body.results.push(id);
}

/// Whether a node is its first input, or a replica's block of that.
constexpr bool only_renames(const Graph& graph, int id) {
  const Node& node = graph[id];
  return node.is_identity() || (node.kind == NodeKind::operation && graph.instance(node).traits.is_free);
}

/// Whether a node has the value of an operand that is not carried.
constexpr bool is_operand(const Body& body, int id, int carries) {
  while (only_renames(body.graph, id)) id = body.graph[id].inputs[0];
  return id >= carries && id < body.parameters;
}

/// Whether a node of a differentiated body goes into the backward body. One that only renames a value does, so that no
/// value is kept twice, and so does a cast of an operand, such as a weight under mixed precision.
constexpr bool belongs_to_backward(const Body& body, int id, int carries) {
  const Node& node = body.graph[id];
  if (node.kind == NodeKind::result) return node.inputs[0] >= body.traced_nodes;
  if (node.kind == NodeKind::cast && is_operand(body, node.inputs[0], carries)) return true;
  return id >= body.traced_nodes || only_renames(body.graph, id);
}

constexpr void derive_backward(Body& body, const List<bool>& wanted, const List<CotangentType>& types,
                               AxisSet loss_varies, int carries) {
  Graph& graph = body.graph;
  BodyTracer tracer(graph);
  List<Backward::Seed> seeds;
  for (int i = 0; i < types.size(); ++i) {
    if (!types[i].exists) continue;
    const Var y = graph.var(body.results[i]);
    const Var value = tracer.parameter(y.type(), y.shape(), types[i].varying);
    const Var mask = types[i].masked ? tracer.parameter(DType::boolean, y.shape(), types[i].varying) : Var{};
    seeds.push({y, {value, mask, true}});
  }
  const Backward pass(seeds, 0, wanted, loss_varies, true);

  Body::Backward& backward = body.backward = {};
  Vars results;
  for (int parameter = 0; parameter < body.parameters; ++parameter) {
    for (const Backward::Term& term : pass.terms_of(parameter)) {
      const bool masked = term.cotangent.mask.exists();
      backward.terms.push({parameter, term.pending, results.size(), masked ? results.size() + 1 : -1});
      push_cotangent(results, term.cotangent, masked);
    }
  }
  const Closure closure =
      cut_out(graph, tracer.parameters(), results, [&](int id) { return belongs_to_backward(body, id, carries); });
  backward.body = closure.body;
  for (const Var& residual : closure.captured) backward.residuals.push(keep_residual(body, residual.id, carries));
}

/// The backward pass of `body` to its `wanted` parameters. Its own parameters are the cotangents that exist among those
/// of the `types`, and then the residuals.
constexpr const Body::Backward& backward_of(Body& body, const List<bool>& wanted, const List<CotangentType>& types,
                                            AxisSet loss_varies, int carries) {
  List<int> request{static_cast<int>(loss_varies), carries};
  request.reserve(2 + wanted.size() + types.size());
  for (const bool flag : wanted) request.push(flag ? 1 : 0);
  for (const CotangentType& type : types)
    request.push(static_cast<int>(type.varying << 2) | (type.masked ? 2 : 0) | (type.exists ? 1 : 0));
  if (request != body.backward.request) {
    const auto derive = [&] { derive_backward(body, wanted, types, loss_varies, carries); };
    with_stack_room(derive);
    body.backward.request = std::move(request);
  }
  return body.backward;
}

}  // namespace weft::detail
