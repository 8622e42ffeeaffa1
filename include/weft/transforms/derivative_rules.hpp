// The derivatives of primitives, views and reductions, and how cotangents are added up.
#pragma once

#include "weft/ops/scatter.hpp"

namespace weft::detail {

/// `total + term`. The gradient of a `take` is added in place, so that it costs its rows and not its whole table.
constexpr Cotangent accumulate(const Cotangent& total, const Cotangent& term) {
  if (!total.value.exists()) return term;
  const auto starts_from_zeros = [](const Cotangent& g) {
    return is<Scatter>(g.value) && g.value.node().arity == 2 && !g.mask.exists();
  };
  const auto add_in_place = [](const Var& scatter, const Cotangent& table) {
    return Cotangent{as<Scatter>(scatter)(table.resolved(), scatter.input(0), scatter.input(1)), {}};
  };
  if (starts_from_zeros(term)) return add_in_place(term.value, total);
  return starts_from_zeros(total) ? add_in_place(total.value, term) : total.plus(term);
}

/// Writes the cotangent of each input `x` of the primitive `y`. On halves it is computed in float, from a result that
/// was not rounded, so that only the cotangents themselves need to fit in a half.
constexpr void pull_back_primitive(const Var& g, const Var& y, const Var* x, Var* shares) {
  Node node = y.node();
  if (!node.differentiable)
    refuse("weft: grad reached a primitive that has no `derivative`; add one, or stop_gradient");
  if (node.type == compute_type(node.type)) return node.derivative(g, y, x, shares);
  Var wide[max_inputs];
  for (int i = 0; i < node.arity; ++i) node.inputs[i] = (wide[i] = build::widen(x[i])).id;
  node.type = compute_type(node.type);
  const Var wide_g = build::widen(g);
  node.derivative(wide_g, y.graph->add(node), wide, shares);
  for (int i = 0; i < node.arity; ++i) {
    if (shares[i].exists()) shares[i] = shares[i].id == wide_g.id ? g : build::cast(shares[i], x[i].type());
  }
}

/// Each of these gives the cotangent of the first input of `y`, from the cotangent `g` of `y`.
namespace pull_back_through {

constexpr Cotangent reshape(const Cotangent& g, const Var& y) {
  return g.moved([&](const Var& v) { return build::reshape(v, y.input(0).shape()); });
}

constexpr Cotangent transpose(const Cotangent& g, const Var& y) {
  const Permutation inverse = y.node().attributes.order.inverse(y.shape().rank);
  return g.moved([&](const Var& v) { return build::transpose(v, inverse); });
}

constexpr Cotangent slice(const Cotangent& g, const Var& y) {
  const Attributes at = y.node().attributes;
  const Index after = y.input(0).shape()[at.axis] - at.offset - y.shape()[at.axis];
  return g.moved([&](const Var& v) { return build::pad(v, at.axis, at.offset, after); });
}

constexpr Cotangent pad(const Cotangent& g, const Var& y) {
  const Attributes at = y.node().attributes;
  const Index end = at.offset + y.input(0).shape()[at.axis];
  return g.moved([&](const Var& v) { return build::slice(v, at.axis, at.offset, end); });
}

constexpr Cotangent window(const Cotangent& g, const Var& y) {
  const Attributes at = y.node().attributes;
  const Shape places = y.shape().axes(at.axis, at.axis + 2);
  const Var sources = build::coordinate(*y.graph, places, 0) * at.stride + build::coordinate(*y.graph, places, 1);
  return {build::scatter(g.resolved(), sources, at.axis, y.input(0).shape()[at.axis]), {}};
}

constexpr Cotangent take(const Cotangent& g, const Var& y) {
  const Attributes at = y.node().attributes;
  return {build::scatter(g.resolved(), y.input(1), at.axis, y.input(0).shape()[at.axis], at.span), {}};
}

constexpr Cotangent reduce(const Cotangent& g, const Var& y) {
  const Var x = y.input(0);
  if (y.node().attributes.reduction == Reduction::sum) return {build::broadcast(g.value, x.shape()), g.mask, g.clean};
  return g.among_winners(x == y, [&](const Var& v) { return build::reduce_to(v, Reduction::sum, y.shape()); });
}

}  // namespace pull_back_through
}  // namespace weft::detail
