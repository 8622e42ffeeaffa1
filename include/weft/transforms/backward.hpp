// Reverse-mode differentiation: appends the nodes of the backward pass to the graph.
//
// Across replicas, a value that does not vary along a mesh axis is one value, used by all of them, so its cotangent is
// a sum over that axis. If the loss does not vary along the axis, the sum is made as soon as such a value is reached.
// If it does, each replica keeps its own term: the sum waits for a collective that needs it, or is left to the user.
#pragma once

#include <utility>

#include "weft/ops/collective.hpp"
#include "weft/transforms/batching.hpp"
#include "weft/transforms/derivative_rules.hpp"
#include "weft/transforms/mask_tracker.hpp"
#include "weft/transforms/recompute.hpp"

namespace weft::detail {

class Backward {
 public:
  /// A value that the pass starts from, with its cotangent.
  struct Seed {
    Var value;
    Cotangent cotangent;
  };

  /// A part of a cotangent.
  struct Term {
    Cotangent cotangent;
    AxisSet pending = 0;  ///< The mesh axes over which it has yet to be summed.
    int older = -1;       ///< The next term of the same node.
  };

  /// Differentiates the scalar `loss` with respect to the opaque nodes [first, last).
  constexpr Backward(const Var& loss, int first, int last)
      : Backward({{loss, {loss.graph->constant(loss.type(), 1), {}}}}, first, List<bool>(last - first, true),
                 loss.varying(), false) {}

  /// Pulls `seeds` back to those inputs that are `wanted`, which are the nodes from `first` on. If it `is_nested` in
  /// another pass, it leaves the inputs' sums over replicas to that one: see `terms_of`.
  constexpr Backward(const List<Seed>& seeds, int first, const List<bool>& wanted, AxisSet loss_varies, bool is_nested)
      : graph_(*seeds[0].value.graph),
        first_(first),
        last_(first + wanted.size()),
        loss_varies_(loss_varies),
        is_nested_(is_nested),
        slots_(end_of(seeds, last_) - first),
        gradients_(wanted.size()),
        recomputation_(graph_) {
    const Scoped<NodeOrigin> origin(graph_.origin, NodeOrigin::gradient);
    terms_.reserve(slots_.size());
    find_active(wanted);
    for (const Seed& seed : seeds) give(seed.value.id, seed.cotangent, seed.value.varying());
    for (int id = first_ + slots_.size() - 1; id >= last_; --id) {
      const Slot& own = slots_[id - first_];
      if (own.newest >= 0 || own.next_result >= 0) visit(id);
      // A gradient is finished as soon as it can be, so that its collective can overlap the rest of the pass.
      for (int done = own.finishes; done >= 0 && !is_nested; done = slots_[done - first_].finishes)
        gradient(graph_.var(done));
    }
  }

  constexpr Var gradient(const Var& input) {
    Var& gradient = gradients_[input.id - first_];
    if (gradient.exists()) return gradient;
    const Scoped<NodeOrigin> origin(graph_.origin, NodeOrigin::gradient);
    const Cotangent total = collect(input.id);
    gradient = total.value.exists() ? total.resolved() : build::zeros_like(input);
    if (graph_.mesh().count > 0) gradient = build::vary(gradient, input.varying() | loss_varies_);
    if (graph_.has_layouts) gradient = laid_out_like(gradient, input);
    return gradient;
  }

  /// The cotangent of an input, with one term for each set of mesh axes over which a sum is pending.
  constexpr List<Term> terms_of(int input) const {
    List<Term> terms;
    for (int i = slots_[input - first_].newest; i >= 0; i = terms_[i].older) terms.push(terms_[i]);
    return terms;
  }

 private:
  struct Slot {
    bool active = false;  ///< Whether it depends on a wanted input.
    bool used = false;
    int newest = -1;       ///< Of its terms.
    int finishes = -1;     ///< Leads through the inputs that get their last term from this node.
    int next_result = -1;  ///< From a tuple, leads through those of its results that have a cotangent.
  };

  static constexpr int end_of(const List<Seed>& seeds, int end) {
    for (const Seed& seed : seeds) end = seed.value.id < end ? end : seed.value.id + 1;
    return end;
  }

  /// The gradient of an argument is laid out as that argument is.
  static constexpr Var laid_out_like(const Var& gradient, Var input) {
    while (input.node().is_identity() && input.node().kind != NodeKind::pin) input = input.input(0);
    const Node& node = input.node();
    const bool is_known = node.kind == NodeKind::argument || node.kind == NodeKind::pin;
    return is_known ? build::pin(gradient, Sharding(node.attributes.value)) : gradient;
  }

  constexpr bool active(int id) const { return id >= first_ && slots_[id - first_].active; }

  /// Also notes which inputs each node is the first to use.
  constexpr void find_active(const List<bool>& wanted) {
    const Node* const nodes = graph_.nodes();
    Slot* const slots = slots_.begin();
    for (int id = first_; id < last_; ++id) slots[id - first_].active = wanted[id - first_] && is_float(nodes[id].type);
    for (int id = last_, end = first_ + slots_.size(); id < end; ++id) {
      const Node& node = nodes[id];
      if (node.kind == NodeKind::stop_gradient || !(is_float(node.type) || node.attributes.tuple)) continue;
      Slot& own = slots[id - first_];
      const int* const inputs = graph_.inputs_of(node);
      for (int i = 0; i < node.arity; ++i) {
        const int input = inputs[i];
        if (input < first_ || !slots[input - first_].active) continue;
        own.active = true;
        if (Slot& source = slots[input - first_]; input < last_ && !source.used) {
          source.used = true;
          source.finishes = own.finishes;
          own.finishes = input;
        }
      }
    }
  }

  /// Hands node `id` its share from a consumer that varies along `consumer_varies`. Shares are added as they come, so
  /// that a value with many uses needs one buffer for its cotangent.
  constexpr void give(int id, const Cotangent& share, AxisSet consumer_varies) {
    if (!active(id)) return;
    const Node& node = graph_[id];
    const AxisSet pending = consumer_varies & ~node.varying & ~loss_varies_;
    const Cotangent own = share.value.node().shape == node.shape ? share : share.summed_to(graph_.var(id).shape());
    int& newest = slots_[id - first_].newest;
    for (int i = newest; i >= 0; i = terms_[i].older) {
      if (terms_[i].pending != pending) continue;
      terms_[i].cotangent = accumulate(terms_[i].cotangent, own);
      return;
    }
    newest = terms_.push({own, pending, newest});
  }

  /// A node's whole cotangent, with one collective for each set of axes that its terms wait on.
  constexpr Cotangent collect(int id) {
    Cotangent total;
    for (int i = slots_[id - first_].newest; i >= 0; i = terms_[i].older)
      total = total.plus(across_replicas(terms_[i].cotangent, terms_[i].pending));
    return total;
  }

  constexpr void visit(int id) {
    const Node node = graph_[id];
    if (node.kind == NodeKind::result) {
      slots_[id - first_].next_result = std::exchange(slots_[node.inputs[0] - first_].next_result, id);
      return;
    }
    const Var y = recomputation_.applies_to(node) ? recomputation_.again(id) : graph_.var(id);
    const auto by_its_rule = [&] { through_operation(id, y); };
    if (node.kind == NodeKind::operation) return with_stack_room(by_its_rule);
    // In a loop, summing over replicas at a view of a weight would take a collective in every iteration.
    if (!is_nested_ || !(node.is_view() || node.is_identity()) || node.arity > 1)
      return through(node, y, collect(id), node.varying);
    for (const Term& term : terms_of(id)) through(node, y, term.cotangent, node.varying | term.pending);
  }

  /// Gives the inputs of `node` their shares of `g`. `y` is the node, or its copy if that is computed again.
  constexpr void through(const Node& node, const Var& y, const Cotangent& g, AxisSet varies) {
    const auto share = [&](const Cotangent& cotangent) { give(node.inputs[0], cotangent, varies); };
    switch (node.kind) {
      case NodeKind::apply:
        return through_primitive(node, y, g);
      case NodeKind::custom:
        return through_composite(node, y, g);
      case NodeKind::pin:
        return share(g.moved([&](const Var& v) { return build::pin(v, Sharding(node.attributes.value)); }));
      case NodeKind::cast:
        return share({build::cast(g.value, y.input(0).type()), g.mask, g.clean});
      case NodeKind::reshape:
        return share(pull_back_through::reshape(g, y));
      case NodeKind::transpose:
        return share(pull_back_through::transpose(g, y));
      case NodeKind::slice:
        return share(pull_back_through::slice(g, y));
      case NodeKind::pad:
        return share(pull_back_through::pad(g, y));
      case NodeKind::window:
        return share(pull_back_through::window(g, y));
      case NodeKind::take:
        return share(pull_back_through::take(g, y));
      case NodeKind::reduce:
        return share(pull_back_through::reduce(g, y));
      case NodeKind::broadcast:  // `give` sums over what was repeated.
      case NodeKind::opaque:
      case NodeKind::vary:
        return share(g);
      case NodeKind::argument:  // These are never active,
      case NodeKind::constant:
      case NodeKind::iota:
      case NodeKind::placeholder:
      case NodeKind::stop_gradient:
      case NodeKind::operation:  // and `visit` sees to these.
      case NodeKind::result:
        break;
    }
  }

  constexpr void through_primitive(const Node& node, const Var& y, const Cotangent& g) {
    const Vars x = operands_of(y);
    if (is_application<WhereOp>(node)) {
      give(node.inputs[1], g.restricted(x[0]), node.varying);
      if (active(node.inputs[2])) give(node.inputs[2], g.restricted(!x[0]), node.varying);
      return;
    }
    Var shares[max_inputs];
    pull_back_primitive(g.value, y, x.begin(), shares);
    for (int i = 0; i < node.arity; ++i) {
      if (shares[i].exists())
        give(node.inputs[i], {shares[i], g.mask, g.clean && shares[i].id == g.value.id}, node.varying);
    }
  }

  constexpr void through_composite(const Node& node, const Var& y, const Cotangent& g) {
    const Vars x = operands_of(y);
    Var shares[max_inputs];
    // Without the opaque node, the derivative could be merged with nodes that precede its source.
    const Var source = g.mask.exists() ? build::opaque(g.resolved()) : g.value;
    pull_back_stacked(node, node.attributes.levels, source, y, x.begin() + 1, shares + 1);
    const MaskTracker tracker(source, g.mask);
    for (int i = 1; i < node.arity; ++i) {
      if (shares[i].exists()) give(node.inputs[i], tracker.masked(shares[i]), node.varying);
    }
  }

  constexpr void through_operation(int id, const Var& y) {
    const Vars inputs = operands_of(graph_.var(id));
    Pullback pullback{y, operands_of(y), List<bool>(inputs.size()), {}, loss_varies_};
    for (int i = 0; i < inputs.size(); ++i) pullback.wanted[i] = active(inputs[i].id);
    if (!y.node().attributes.tuple) pullback.cotangents.push(collect(id));
    for (int result = slots_[id - first_].next_result; result >= 0; result = slots_[result - first_].next_result) {
      const int index = graph_[result].attributes.index;
      while (pullback.cotangents.size() <= index) pullback.cotangents.push({});
      pullback.cotangents[index] = pullback.cotangents[index].plus(collect(result));
    }

    const Rules& rules = *y.instance().rules;
    if (!rules.has_derivative && rules.has_decomposition) {
      through_decomposition(pullback);
    } else {
      rules.pull_back(pullback);
    }
    for (const Pullback::Share& share : pullback.shares) give(inputs[share.operand].id, share.cotangent, share.varies);
  }

  constexpr void through_decomposition(Pullback& pullback) {
    const int first = graph_.size();
    Vars operands;
    for (const Var& operand : pullback.operands) operands.push(build::opaque(operand));
    const Instance instance = pullback.node.instance();
    const Vars results = instance.rules->decompose(instance.attributes, operands);
    List<Seed> seeds;
    for (int i = 0; i < pullback.cotangents.size(); ++i) {
      // The operation's results vary as any of its operands does, even one that a part was not computed from.
      if (pullback.cotangents[i].value.exists())
        seeds.push({build::vary(results[i], pullback.node.varying()), pullback.cotangents[i]});
    }
    const Backward nested(seeds, first, pullback.wanted, loss_varies_, true);
    for (int i = 0; i < operands.size(); ++i) {
      for (const Term& term : nested.terms_of(first + i)) pullback.shares.push({i, term.cotangent, term.pending});
    }
  }

  Graph& graph_;
  int first_;
  int last_;
  AxisSet loss_varies_;
  bool is_nested_;
  List<Slot> slots_;
  Vars gradients_;
  Recomputation recomputation_;
  List<Term> terms_;
};

}  // namespace weft::detail
