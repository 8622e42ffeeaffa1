// The transposes of collectives.
#pragma once

#include "weft/ops/collectives.hpp"
#include "weft/ops/cotangent.hpp"

namespace weft::detail {

constexpr Cotangent pull_back_all_reduce(const Cotangent& g, const Var& y, const Var& x, AxisSet axes,
                                         Reduction reduction) {
  if (reduction == Reduction::sum) return g;
  const auto total = [&](const Var& v) { return build::all_reduce(v, Reduction::sum, axes); };
  if (reduction != Reduction::product) return g.among_winners(x == y, total);

  // The product of the other replicas' values, found without dividing by zero.
  const Var is_zero = build::cast(x == 0, x.type());
  const Var factor = x + is_zero;
  const Var others = build::all_reduce(factor, Reduction::product, axes) / factor;
  return Cotangent{g.value * others, g.mask}.restricted(total(is_zero) == is_zero);
}

/// The cotangent of `x`, given the whole cotangent `g` of the collective `y` of it.
constexpr Cotangent pull_back_collective(const Cotangent& g, const Var& y, const Var& x) {
  const Node node = y.node();
  const auto axes = static_cast<AxisSet>(node.a);
  const auto send_back = [&](Operation operation, std::int64_t detail = 0) {
    return Cotangent{build::collective(operation, g.resolved(), axes, x.shape(), detail), {}};
  };
  switch (static_cast<Operation>(node.c)) {
    case Operation::all_gather:
      return {build::own_row(g.resolved(), axes, x.shape()), {}};
    case Operation::reduce_scatter:
      return send_back(Operation::all_gather);
    case Operation::all_to_all:
      return send_back(Operation::all_to_all);
    case Operation::broadcast:
      return g.restricted(build::replica_index(*x.graph, axes) == node.b);
    case Operation::permute:
      return send_back(Operation::permute, Route(node.b).inverse().code());
    default:
      return pull_back_all_reduce(g, y, x, axes, static_cast<Reduction>(node.b));
  }
}

}  // namespace weft::detail
