// Forward-mode differentiation: builds nodes again, each with its tangent.
//
// No rule is stated for this direction alone. An element-wise derivative scales each element by itself, so it serves
// both. Any other `derivative` is a linear function of a cotangent, and the backward pass through it gives the tangent.
#pragma once

#include "weft/ir/body.hpp"
#include "weft/transforms/backward.hpp"

namespace weft::detail {

class Forward {
 public:
  /// Wraps each input in a node of its own, so that other uses of the same value count as constants.
  constexpr explicit Forward(const Vars& inputs) : start_(inputs[0].graph->var(inputs[0].graph->size())) {
    for (const Var& input : inputs) wrappers_.push(build::opaque(input));
  }

  /// What the function that is differentiated must read.
  constexpr const Vars& inputs() const { return wrappers_; }

  /// The function's `results`, with the tangents that follow from those of its inputs. A loop is built again to carry
  /// its tangents, so the values that depend on one are new nodes too.
  constexpr Duals push(const Vars& tangents, const Vars& results) const {
    const Rebuilder rebuilder(start_.relocated(), tangents, results);
    Duals duals;
    for (const Var& result : results) {
      const Image image = rebuilder.image(result.relocated().id);
      duals.values.push(image.value);
      duals.tangents.push(image.tangent);
    }
    return duals;
  }

 private:
  /// What a node has become. The results of a tuple are in `tuples_`, from `first_result` on.
  struct Image {
    Var value;
    Var tangent = {};
    int first_result = -1;
  };

  class Rebuilder {
   public:
    constexpr Rebuilder(const Var& start, const Vars& tangents, const Vars& results)
        : graph_(*start.graph), first_(start.id), images_(graph_.size() - first_), needed_(graph_, first_) {
      Marks live(graph_, first_);
      for (const Var& result : results) {
        live.mark(result.relocated().id);
        needed_.mark(result.relocated().id);
      }
      mark_live(graph_, live);
      mark_needed_tangents();
      for (int i = 0; i < tangents.size(); ++i) {
        images_[i] = {graph_.var(first_ + i)};
        if (tangents[i].exists() && is_float(tangents[i].type())) images_[i].tangent = tangents[i].relocated();
      }
      const int open = graph_.open_checkpoints;
      for (int id = first_ + tangents.size(); id < live.end(); ++id) {
        if (!live[id]) continue;
        graph_.open_checkpoints = graph_[id].checkpoints;
        const auto rebuilt = [&] { return rebuild(graph_.var(id)); };
        images_[id - first_] = with_stack_room(rebuilt);
      }
      graph_.open_checkpoints = open;
    }

    constexpr Image image(int id) const { return id < first_ ? Image{graph_.var(id)} : images_[id - first_]; }

   private:
    /// A node that has a value and a derivative from different inputs needs no tangent of the first.
    constexpr void mark_needed_tangents() {
      mark_live(graph_, needed_, [&](int /*id*/, const Node& node) {
        if (node.kind == NodeKind::stop_gradient || !(is_float(node.type) || node.attributes.tuple)) return 0;
        if (node.sources() == node.arity) return node.arity;
        for (int i = 1; i < node.arity; ++i) needed_.mark(node.inputs[i]);
        return 0;
      });
    }

    constexpr Image rebuild(const Var& original) {
      const Node node = original.node();
      if (node.kind == NodeKind::result && image(node.inputs[0]).first_result >= 0)
        return tuples_[image(node.inputs[0]).first_result + node.attributes.index];

      Duals x;
      List<int> ids;
      bool changed = false;
      bool moves = false;
      for (int i = 0; i < node.arity; ++i) {
        const Image input = image(original.input(i).id);
        x.values.push(input.value);
        x.tangents.push(input.tangent);
        ids.push(input.value.id);
        changed = changed || input.value.id != original.input(i).id;
        moves = moves || input.tangent.exists();
      }
      moves = moves && needed_[original.id] && (is_float(node.type) || node.attributes.tuple);
      if (moves && node.kind == NodeKind::operation && original.instance().body != nullptr)
        return tuple_of(original.instance().rules->push_forward(original, x));

      const Var y = changed ? graph_.add(node, ids) : original;
      if (!moves) return {y};
      if (node.kind != NodeKind::operation) return {y, fitted(tangent_of(y, x), y)};
      const Duals results = through_operation(y, x);
      return node.attributes.tuple ? tuple_of(results) : Image{y, fitted(results.tangents[0], y)};
    }

    constexpr Image tuple_of(const Duals& results) {
      for (int i = 0; i < results.values.size(); ++i)
        tuples_.push({results.values[i], fitted(results.tangents[i], results.values[i])});
      return {{}, {}, tuples_.size() - results.values.size()};
    }

    static constexpr Var fitted(const Var& tangent, const Var& y) {
      return tangent.exists() ? build::vary(build::broadcast(tangent, y.shape()), y.varying()) : tangent;
    }

    constexpr Var tangent_of(const Var& y, const Duals& x) const {
      Node node = y.node();
      const Var t = x.tangents[node.sources() < node.arity ? 1 : 0];
      switch (node.kind) {
        case NodeKind::apply:
          return through_primitive(y, x);
        case NodeKind::custom:
          return through_composite(y, x);
        case NodeKind::reduce:
          if (node.attributes.reduction != Reduction::sum) return mean_of_winners(t, x.values[0] == y, y.shape());
          [[fallthrough]];
        case NodeKind::cast:  // These are linear in their first input.
        case NodeKind::reshape:
        case NodeKind::broadcast:
        case NodeKind::transpose:
        case NodeKind::slice:
        case NodeKind::pad:
        case NodeKind::window:
        case NodeKind::take:
        case NodeKind::opaque:
        case NodeKind::vary:
        case NodeKind::pin:
          node.inputs[0] = t.id;
          return graph_.add(node);
        case NodeKind::stop_gradient:
        case NodeKind::argument:  // These have no inputs,
        case NodeKind::constant:
        case NodeKind::iota:
        case NodeKind::placeholder:
        case NodeKind::operation:  // and `rebuild` sees to these.
        case NodeKind::result:
          break;
      }
      return {};
    }

    static constexpr Var mean_of_winners(const Var& t, const Var& wins, const Shape& shape) {
      return build::reduce_to(where(wins, t, 0), Reduction::sum, shape) /
             build::reduce_to(build::cast(wins, t.type()), Reduction::sum, shape);
    }

    static constexpr Var through_primitive(const Var& y, const Duals& x) {
      const auto or_zero = [&](int i) {
        return x.tangents[i].exists() ? x.tangents[i] : y.graph->constant(y.type(), 0);
      };
      if (is_application<WhereOp>(y.node())) return where(x.values[0], or_zero(1), or_zero(2));
      Var total;
      for (int i = 0; i < x.values.size(); ++i) {
        if (!x.tangents[i].exists()) continue;
        Var shares[max_inputs];
        pull_back_primitive(x.tangents[i], y, x.values.begin(), shares);
        if (shares[i].exists()) total = total.exists() ? total + shares[i] : shares[i];
      }
      return total;
    }

    /// Finds the tangents of some results by differentiating their derivative by its cotangents.
    class Transposition {
     public:
      constexpr explicit Transposition(const Vars& results) {
        Vars zeros;
        for (const Var& y : results) zeros.push(build::vary(build::zeros_like(y), y.varying()));
        for (const Var& zero : zeros) cotangents.push(build::opaque(zero));
      }

      /// Under this no sum over replicas is implied, so both directions see the same function.
      constexpr AxisSet every_mesh_axis() const { return first_axes(cotangents[0].graph->mesh().count); }

      /// Notes an operand's share of the cotangents, and its tangent.
      constexpr void add(const Cotangent& share, const Var& tangent) {
        if (!share.value.exists() || !tangent.exists()) return;
        const bool fits = share.value.shape() == tangent.shape();
        seeds_.push({fits ? share.resolved() : share.summed_to(tangent.shape()).value, {tangent, {}}});
      }

      constexpr Vars tangents() const {
        Vars found(cotangents.size());
        if (seeds_.size() == 0) return found;
        const Backward pass(seeds_, cotangents[0].id, List<bool>(cotangents.size(), true), every_mesh_axis(), true);
        for (int i = 0; i < found.size(); ++i) {
          for (const Backward::Term& term : pass.terms_of(cotangents[i].id)) found[i] = term.cotangent.resolved();
        }
        return found;
      }

      Vars cotangents;

     private:
      List<Backward::Seed> seeds_;
    };

    static constexpr Var through_composite(const Var& y, const Duals& x) {
      const Node node = y.node();
      Transposition transposition({y});
      Var shares[max_inputs];
      pull_back_stacked(node, node.attributes.levels, transposition.cotangents[0], y, x.values.begin() + 1, shares + 1);
      for (int i = 1; i < node.arity; ++i) transposition.add({shares[i], {}}, x.tangents[i]);
      const Vars tangents = transposition.tangents();
      return tangents[0];
    }

    static constexpr Duals through_operation(const Var& y, const Duals& x) {
      const Instance instance = y.instance();
      const Vars results = results_of(y);
      if (!instance.rules->has_derivative && instance.rules->has_decomposition) {
        const Forward nested(x.values);
        const Duals parts = nested.push(x.tangents, instance.rules->decompose(instance.attributes, nested.inputs()));
        return {results, parts.tangents};
      }
      Transposition transposition(results);
      Pullback pullback{y, x.values, {}, {}, transposition.every_mesh_axis()};
      for (const Var& tangent : x.tangents) pullback.wanted.push(tangent.exists());
      for (const Var& g : transposition.cotangents) pullback.cotangents.push({is_float(g.type()) ? g : Var{}, {}});
      instance.rules->pull_back(pullback);
      for (const Pullback::Share& share : pullback.shares)
        transposition.add(share.cotangent, x.tangents[share.operand]);
      return {results, transposition.tangents()};
    }

    Graph& graph_;
    int first_;
    List<Image> images_;
    Marks needed_;  ///< The nodes whose tangents the results need.
    List<Image> tuples_;
  };

  Var start_;  ///< The first wrapper. The graph may be absorbed by another while the function runs.
  Vars wrappers_;
};

/// The results of `body` with their tangents, added to the graph of its operands.
constexpr Duals instantiate_with_tangents(const Body& body, const Duals& operands) {
  const Forward forward(operands.values);
  return forward.push(operands.tangents, instantiate(body, *operands.values[0].graph, forward.inputs()));
}

}  // namespace weft::detail
