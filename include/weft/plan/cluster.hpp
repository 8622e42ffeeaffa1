// Gathers a tiny factorization and the tiny nodes around it into a body, which can then be one serial kernel.
#pragma once

#include <string_view>

#include "weft/ir/body.hpp"
#include "weft/ops/operation.hpp"

namespace weft::detail {

/// Runs its body once. It is made after every transform, and so needs no rules.
struct Cluster {
  static constexpr std::string_view name = "cluster";
  static constexpr bool has_body = true;

  static constexpr Traits traits() { return {.may_be_serial = true}; }
};

/// The most steps that one thread may take over one launch of a serial kernel. On a GPU that is about as long as a
/// launch takes. A CPU uses its vectors in there, and gains only the cost of dispatch.
constexpr Index serial_limit(Target target) { return target == Target::cpu ? 8192 : 512; }

/// Copies a graph into an empty one, with a `Cluster` for each run of consecutive tiny nodes that has one that asks for
/// it.
class Clustering {
 public:
  static constexpr bool is_wanted(const Graph& graph, Target target) {
    for (const Instance& instance : graph.instances()) {
      if (instance.traits.joins_neighbours && instance.traits.serial_work <= serial_limit(target)) return true;
    }
    return false;
  }

  /// `roots` marks the nodes of `source` whose values are wanted.
  constexpr Clustering(Graph& graph, const Graph& source, const Marks& roots, Target target)
      : copies(source.size()),
        graph_(graph),
        source_(source),
        roots_(roots),
        live_(roots),
        limit_(serial_limit(target)) {
    mark_live(source, live_, [](int /*id*/, const Node& node) { return node.sources(); });
    for (int first = 0, last = 0; first < source.size(); first = last) {
      int members = 0;
      bool is_asked_for = false;
      for (last = first; last < source.size() && (!computes(last) || (is_tiny(last) && members < most_members));
           ++last) {
        members += computes(last) ? 1 : 0;
        is_asked_for = is_asked_for || (computes(last) && source[last].kind == NodeKind::operation &&
                                        source.instance(source[last]).traits.joins_neighbours);
      }
      const int start = graph.size();
      if (last == first) ++last;
      for (int id = first; id < last; ++id) copy(id);
      if (is_asked_for && members > 1) gather(first, last, start);
    }
  }

  List<int> copies;  ///< Of each node.

 private:
  static constexpr int most_members = 200;

  /// Whether a node takes time. The others are built again on whichever side of a cluster needs them.
  constexpr bool computes(int id) const {
    const Node& node = source_[id];
    return live_[id] && !node.is_view() && !node.is_identity() && node.kind != NodeKind::result &&
           (node.arity > 0 || node.kind == NodeKind::operation);
  }

  /// A guess, since it does not know what fuses. The memory planner has the last word.
  constexpr bool is_tiny(int id) const {
    const Node& node = source_[id];
    const Index size = source_.shape(source_[node.kind == NodeKind::reduce ? node.inputs[0] : id].shape).size();
    for (int i = 0; i < node.arity; ++i) {
      if (node.attributes.is_shard || source_[source_.inputs_of(node)[i]].attributes.is_shard) return false;
    }
    if (node.kind != NodeKind::operation) return 12 * size <= limit_;
    const Traits& traits = source_.instance(node).traits;
    const Index work = traits.depth > 0 ? size * (8 + traits.depth / 2) : traits.serial_work;
    return work > 0 && work <= limit_;
  }

  /// A tuple's results are copied with it, wherever they lie, so that they are on its side of a cluster's edge.
  constexpr void copy(int id) {
    if (source_[id].kind == NodeKind::result) return;
    copies[id] = graph_.add_copy(source_, id, copies).id;
    for (int later = id + 1; source_[id].attributes.tuple && later < source_.size(); ++later) {
      if (owner_of(later) == id) copies[later] = graph_.add_copy(source_, later, copies).id;
    }
  }

  /// The node that computes a value.
  constexpr int owner_of(int id) const { return source_[id].kind == NodeKind::result ? source_[id].inputs[0] : id; }

  /// Replaces the copies of nodes [first, last), which begin at `start`.
  constexpr void gather(int first, int last, int start) {
    const auto is_member = [&](int id) {
      return owner_of(id) >= first && owner_of(id) < last && computes(owner_of(id));
    };
    Marks wanted = roots_;
    List<int> outputs;
    mark_live(source_, wanted,
              [&](int id, const Node& node) { return is_member(id) ? (outputs.push(id), 0) : node.sources(); });
    if (outputs.size() == 0) return;

    Vars results;
    for (const int id : outputs) results.push(graph_.var(copies[id]));
    const Closure closure =
        cut_out(graph_, {}, results, [&](int id) { return id >= start && graph_[id].kind != NodeKind::argument; });
    results = results_of(build::operation_node(graph_, {&RulesOf<Cluster>::rules, {}, Cluster::traits(), closure.body},
                                               closure.captured, nullptr));
    for (int i = 0; i < outputs.size(); ++i) copies[outputs[i]] = results[i].id;
    for (int id = first; id < last; ++id) {
      if (source_[id].is_view() || source_[id].is_identity()) copy(id);
    }
  }

  Graph& graph_;
  const Graph& source_;
  const Marks& roots_;
  Marks live_;
  Index limit_;
};

}  // namespace weft::detail
