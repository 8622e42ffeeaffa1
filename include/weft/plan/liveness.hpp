// Which nodes of a graph must be computed, and which of the operands and results of each body.
#pragma once

#include "weft/ir/reach.hpp"

namespace weft::detail {

/// A body with the results that some operations want of it. It is planned once for them all.
struct Variant {
  const Body* body = nullptr;
  int carries = 0;
  bool loops = false;
  bool may_be_serial = false;
  /// Where its flags start. There is one for each result that is wanted, one for each that is computed, and one for
  /// each parameter that is passed.
  int wanted = 0;
  int computed = 0;
  int passed = 0;
};

class Liveness {
 public:
  /// `roots` marks the nodes whose values are wanted.
  constexpr Liveness(const Graph& graph, Marks roots)
      : live(std::move(roots)), graph_(graph), links_(graph.bodies().size() > 0 ? graph.size() : 0) {
    mark_live(graph, live, [&](int id, const Node& node) {
      if (links_.size() == 0 || (node.kind != NodeKind::result && node.kind != NodeKind::operation))
        return node.sources();
      if (node.kind == NodeKind::operation)
        return graph.instance(node).body != nullptr ? mark_operands(id, node) : node.arity;
      links_[id] = links_[node.inputs[0]];
      links_[node.inputs[0]] = id;
      return 1;
    });
  }

  /// For a live operation that has a body.
  constexpr int variant_of(int id) const { return links_[id]; }

  Marks live;
  List<Variant> variants;
  List<bool> flags;

 private:
  constexpr int mark_operands(int id, const Node& node) {
    const Instance& instance = graph_.instance(node);
    List<bool> wanted(instance.body->results.size());
    for (int result = links_[id]; result > 0; result = links_[result]) wanted[graph_[result].attributes.index] = true;
    if (instance.traits.repeat != Repeat::fixed) wanted[0] = true;
    links_[id] = find_variant(instance, wanted);

    const bool* const passed = &flags[variants[links_[id]].passed];
    const int* const inputs = graph_.inputs_of(node);
    for (int i = 0; i < node.arity; ++i) {
      if (passed[i]) live.mark(inputs[i]);
    }
    return 0;
  }

  constexpr int find_variant(const Instance& instance, const List<bool>& wanted) {
    const Variant fresh{
        instance.body, instance.traits.in_place,     instance.traits.iterations > 0,  instance.traits.may_be_serial,
        flags.size(),  flags.size() + wanted.size(), flags.size() + 2 * wanted.size()};
    for (int number = variants.size() - 1; number >= 0; --number) {
      const Variant& known = variants[number];
      if (known.body != fresh.body || known.carries != fresh.carries || known.loops != fresh.loops) continue;
      if (wanted == List<bool>(flags.begin() + known.wanted, flags.begin() + known.computed)) return number;
    }
    flags.append(wanted);
    settle(fresh, wanted);
    return variants.push(fresh);
  }

  /// Appends a variant's last two sets of flags. A carry is passed if and only if it is computed, since it has one
  /// place for both; and computing one carry can need another.
  constexpr void settle(const Variant& variant, List<bool> computed) {
    const Body& body = *variant.body;
    for (;;) {
      Marks roots(body.graph);
      for (int i = 0; i < computed.size(); ++i) {
        if (computed[i]) roots.mark(body.results[i]);
      }
      const Liveness inner(body.graph, std::move(roots));
      bool grew = false;
      for (int i = 0; i < variant.carries; ++i) {
        if (inner.live[i] && !computed[i]) grew = computed[i] = true;
      }
      if (grew) continue;
      flags.append(computed);
      for (int i = 0; i < body.parameters; ++i) flags.push(i < variant.carries ? computed[i] : inner.live[i]);
      return;
    }
  }

  const Graph& graph_;
  /// From a tuple, this leads through its live results. Once a body's operation is reached, it holds its variant.
  List<int> links_;
};

}  // namespace weft::detail
