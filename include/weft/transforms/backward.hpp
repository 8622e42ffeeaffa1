// Reverse-mode differentiation: appends the nodes of the backward pass to the graph.
//
// Across replicas, a value that does not vary along a mesh axis is one value, used by all of them, so its cotangent is
// a sum over that axis. If the loss does not vary along the axis, the sum is made as soon as such a value is reached.
// If it does, each replica keeps its own term: the sum waits for a collective that needs it, or is left to the user.
#pragma once

#include <utility>

#include "weft/core/error.hpp"
#include "weft/ops/collective_derivatives.hpp"
#include "weft/transforms/batching.hpp"
#include "weft/transforms/blocks.hpp"
#include "weft/transforms/mask_tracker.hpp"
#include "weft/transforms/recompute.hpp"

namespace weft::detail {

class Backward {
 public:
  /// Differentiates the scalar `loss` with respect to the opaque nodes [first, last).
  constexpr Backward(const Var& loss, int first, int last)
      : graph_(*loss.graph),
        first_(first),
        loss_varies_(loss.varying()),
        last_(last),
        slots_((loss.id >= last ? loss.id + 1 : last) - first),
        gradients_(last - first),
        recomputation_(graph_) {
    for (int id = first; id < first + slots_.size(); ++id) {
      slots_[id - first].active = is_float(graph_[id].type) && (id < last || depends_on_active(id));
    }
    give(loss, {graph_.constant(loss.type(), 1), {}}, loss_varies_);
    for (int id = loss.id; id >= last; --id) {
      if (slots_[id - first].newest >= 0) propagate(id, collect(id));
      // A gradient is finished as soon as it can be, so that its collective can overlap the rest of the pass.
      for (int done = slots_[id - first].finishes; done >= 0; done = slots_[done - first].finishes)
        gradient(graph_.var(done));
    }
  }

  constexpr Var gradient(const Var& argument) {
    if (gradients_[argument.id - first_].exists()) return gradients_[argument.id - first_];
    const Cotangent total = collect(argument.id);
    const Var value =
        total.value.exists() ? total.resolved() : build::full(graph_, argument.type(), argument.shape(), 0);
    const Var varied = build::vary(value, argument.varying() | loss_varies_);
    return gradients_[argument.id - first_] = graph_.has_blocks ? build::in_blocks_like(varied, argument) : varied;
  }

 private:
  struct Slot {
    bool active = false;
    bool used = false;
    int newest = -1;    ///< Of its contributions.
    int finishes = -1;  ///< Leads through the arguments that get their last contribution from this node.
  };
  struct Contribution {
    Cotangent cotangent;
    AxisSet pending = 0;  ///< The mesh axes over which it has yet to be summed.
    int older = -1;
  };

  constexpr bool active(int id) const { return id >= first_ && slots_[id - first_].active; }

  /// Also notes which arguments node `id` is the first to use.
  constexpr bool depends_on_active(int id) {
    const Node& node = graph_[id];
    bool depends = false;
    for (int i = 0; i < node.arity && node.kind != NodeKind::stop_gradient; ++i) {
      const int input = node.inputs[i];
      if (!active(input)) continue;
      depends = true;
      if (input >= last_ || std::exchange(slots_[input - first_].used, true)) continue;
      slots_[input - first_].finishes = std::exchange(slots_[id - first_].finishes, input);
    }
    return depends;
  }

  /// Hands `x` its share from a consumer that varies along `consumer_varies`.
  constexpr void give(const Var& x, const Cotangent& share, AxisSet consumer_varies) {
    if (!active(x.id)) return;
    const AxisSet pending = consumer_varies & ~x.varying() & ~loss_varies_;
    const bool was_broadcast = share.value.node().shape != x.node().shape;
    int& newest = slots_[x.id - first_].newest;
    newest = contributions_.push({was_broadcast ? share.summed_to(x.shape()) : share, pending, newest});
  }

  /// Adds up a node's contributions, with one collective for all that wait on the same axes.
  constexpr Cotangent collect(int id) {
    Cotangent total;
    unsigned seen = 0;
    for (int i = slots_[id - first_].newest; i >= 0; i = contributions_[i].older) {
      const AxisSet pending = contributions_[i].pending;
      if (contains(seen, static_cast<int>(pending))) continue;
      seen |= 1U << pending;
      Cotangent sum;
      for (int j = i; j >= 0; j = contributions_[j].older) {
        if (contributions_[j].pending == pending) sum = sum.plus(contributions_[j].cotangent);
      }
      total = total.plus(pending == 0 ? sum : across_replicas(sum, pending));
    }
    return total;
  }

  static constexpr Cotangent across_replicas(const Cotangent& g, AxisSet axes) {
    return axes == 0 ? g : Cotangent{build::all_reduce(g.resolved(), Reduction::sum, axes), {}};
  }

  constexpr void propagate(int id, const Cotangent& g) {
    const Node node = graph_[id];
    const Var y = recomputation_.applies_to(node) ? recomputation_.again(id) : graph_.var(id);
    Var x[max_inputs];
    for (int i = 0; i < node.arity; ++i) x[i] = graph_.var(graph_[y.id].inputs[i]);
    const auto share = [&](int input, const Cotangent& cotangent) {
      give(graph_.var(node.inputs[input]), cotangent, node.varying);
    };

    if (is_application<WhereOp>(node)) {
      share(1, g.restricted(x[0]));
      if (active(node.inputs[2])) share(2, g.restricted(!x[0]));
    } else if (node.kind == NodeKind::apply) {
      if (node.b == 0) refuse("weft: grad reached a primitive that has no `derivative`; add one, or stop_gradient");
      Var shares[max_inputs];
      pull_back_primitive(g.value, y, x, shares);
      for (int i = 0; i < node.arity; ++i) {
        if (shares[i].exists()) share(i, {shares[i], g.mask, g.clean && shares[i].id == g.value.id});
      }
    } else if (node.kind == NodeKind::custom) {
      Var shares[max_inputs];
      // Without the opaque node, the derivative could be merged with nodes that precede its source.
      const Var source = g.mask.exists() ? build::opaque(g.resolved()) : g.value;
      pull_back_stacked(node, node.b, source, y, x + 1, shares + 1);
      const MaskTracker tracker(source, g.mask);
      for (int i = 1; i < node.arity; ++i) {
        if (shares[i].exists()) share(i, tracker.masked(shares[i]));
      }
    } else if (node.kind == NodeKind::own_block) {
      // Along an axis where nothing else varies, the replicas' cotangents are the blocks of one.
      const Split split = Split::of(node);
      const bool joins = !contains(x[1].varying() | loss_varies_, split.mesh_axis);
      const Var whole = joins ? build::all_blocks(g.resolved(), split) : build::among_zeros(g.resolved(), split);
      give(x[1], {whole, {}}, joins ? node.varying & ~split.mesh_axes() : node.varying);
    } else if (node.kind == NodeKind::matmul) {
      const Var product = g.resolved();
      if (active(node.inputs[0]))
        share(0, {build::matmul_laid_like(x[0], product, build::transpose_matrices(x[1])), {}});
      if (active(node.inputs[1]))
        share(1, {build::matmul_laid_like(x[1], build::transpose_matrices(x[0]), product), {}});
    } else {
      share(0, of_first_input(node, g, y, x));
    }
  }

  /// The derivative of an operation on halves is computed in float, from a result that was not rounded, so that only
  /// the cotangents themselves need to fit in a half.
  constexpr void pull_back_primitive(const Var& g, const Var& y, const Var* x, Var* shares) const {
    Node node = y.node();
    if (node.type == compute_type(node.type)) return node.pullback(g, y, x, shares);
    Var wide[max_inputs];
    for (int i = 0; i < node.arity; ++i) node.inputs[i] = (wide[i] = build::widen(x[i])).id;
    node.type = compute_type(node.type);
    const Var wide_g = build::widen(g);
    node.pullback(wide_g, graph_.add(node), wide, shares);
    for (int i = 0; i < node.arity; ++i) {
      if (shares[i].exists()) shares[i] = shares[i].id == wide_g.id ? g : build::cast(shares[i], x[i].type());
    }
  }

  /// The rules of the nodes that have one differentiable input.
  constexpr Cotangent of_first_input(const Node& node, const Cotangent& g, const Var& y, const Var* x) const {
    const Shape shape = x[0].shape();
    const auto axis = static_cast<int>(node.a);
    switch (node.kind) {
      case NodeKind::cast:
        return {build::cast(g.value, x[0].type()), g.mask, g.clean};
      case NodeKind::reshape:
        return g.moved([&](const Var& v) { return build::reshape(v, shape); });
      case NodeKind::transpose:
        return g.moved([&](const Var& v) { return build::transpose(v, Permutation{node.a}.inverse(shape.rank)); });
      case NodeKind::slice:
        return g.moved(
            [&](const Var& v) { return build::pad(v, axis, node.b, shape[axis] - node.b - y.shape()[axis]); });
      case NodeKind::pad:
        return g.moved([&](const Var& v) { return build::slice(v, axis, node.b, node.b + shape[axis]); });
      case NodeKind::window: {
        const Shape places = y.shape().axes(axis, axis + 2);
        const Var sources = build::coordinate(graph_, places, 0) * node.b + build::coordinate(graph_, places, 1);
        return {build::scatter(g.resolved(), sources, axis, shape), {}};
      }
      case NodeKind::take:
        return {build::scatter(g.resolved(), x[1], axis, shape), {}};
      case NodeKind::scatter:
        return g.moved([&](const Var& v) { return build::take(v, x[1], axis); });
      case NodeKind::reduce:
        if (static_cast<Reduction>(node.c) == Reduction::sum)
          return {build::broadcast(g.value, shape), g.mask, g.clean};
        return g.among_winners(x[0] == y, [&](const Var& v) { return build::reduce_to(v, Reduction::sum, y.shape()); });
      case NodeKind::collective:  // Where its result stops varying, each replica holds only its own term of `g`.
        return pull_back_collective(across_replicas(g, x[0].varying() & ~node.varying & loss_varies_), y, x[0]);
      default:  // Identities, and a broadcast, which `give` undoes.
        return g;
    }
  }

  Graph& graph_;
  int first_;
  AxisSet loss_varies_;
  int last_;
  List<Slot> slots_;
  List<Var> gradients_;
  Recomputation recomputation_;
  List<Contribution> contributions_;
};

}  // namespace weft::detail
