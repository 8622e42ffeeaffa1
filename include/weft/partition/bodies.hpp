// Partitions calls and loops. A body is partitioned once for each way in which its operands are laid out.
#pragma once

#include "weft/partition/partitioner.hpp"

namespace weft::detail {

/// How a parameter or a result of a body is laid out.
struct BodyPort {
  Sharding sharding = {};
  AxisSet varying = 0;
  bool is_stored = false;

  constexpr bool operator==(const BodyPort&) const = default;
};

class PartitionedBodies {
 public:
  struct Entry {
    const Body* source = nullptr;
    int fixed = 0;        ///< So many results are made to match the parameters of the same numbers.
    int first_stack = 0;  ///< The results from this one on are stacked by a loop, and so cannot be shards.
    Body* body = nullptr;
    int first_port = 0;  ///< Those of the results follow those of the parameters.
  };

  /// `owner` keeps the bodies alive.
  constexpr explicit PartitionedBodies(Graph& owner) : owner_(owner) {}

  constexpr Entry find(const Body& source, const List<BodyPort>& parameters, int fixed, int first_stack) {
    for (const Entry& known : entries_) {
      if (known.source != &source || known.fixed != fixed || known.first_stack != first_stack) continue;
      const BodyPort* const ports = ports_.begin() + known.first_port;
      if (List<BodyPort>(ports, ports + parameters.size()) == parameters) return known;
    }
    const Entry entry = with_stack_room([&] { return make({&source, fixed, first_stack}, parameters); });
    entries_.push(entry);
    return entry;
  }

  constexpr BodyPort result_of(const Entry& entry, int result) const {
    return ports_[entry.first_port + entry.body->parameters + result];
  }

 private:
  constexpr Entry make(Entry entry, const List<BodyPort>& parameters) {
    const Graph& source = entry.source->graph;
    Body* const body = entry.body = new Body{Graph(source.size(), source.mesh()), parameters.size()};
    owner_.keep(body);
    List<Distributed> arguments;
    for (const BodyPort& port : parameters) {
      const int index = arguments.size();
      const Shape block = port.sharding.block_of(source.shape(source[index].shape), source.mesh());
      const Attributes attributes{.index = index, .is_shard = port.sharding.has_shards()};
      arguments.push(
          {body->graph.argument(attributes, source[index].type, block, port.varying), port.sharding, port.is_stored});
    }

    Partitioner partitioner(source, body->graph, arguments, entry.source->results, *this);
    List<BodyPort> results;
    for (const int id : entry.source->results) {
      const int index = results.size();
      Sharding wanted = index < entry.fixed ? parameters[index].sharding : partitioner.natural(id).sharding;
      const NodeOrigin cause = wanted.pending() != 0 ? NodeOrigin::partial_sum : NodeOrigin::result;
      if (index >= entry.first_stack) wanted = wanted.with_shards(Sharding::none);
      const Distributed result = partitioner.fetch(id, wanted.with_pending(0), cause);
      body->results.push(result.local.id);
      results.push({result.sharding, result.local.varying() | result.sharding.mesh_axes()});
    }
    body->traced_nodes = body->graph.size();
    body->traced_results = body->results.size();
    entry.first_port = ports_.size();
    ports_.append(parameters);
    ports_.append(results);
    return entry;
  }

  Graph& owner_;
  List<Entry> entries_;
  List<BodyPort> ports_;
};

/// One call or loop of the graph that a `Partitioner` is working on.
class BodyOperation {
 public:
  constexpr BodyOperation(Partitioner& owner, int id)
      : owner_(owner),
        node_(owner.source_[id]),
        inputs_(owner.source_.inputs_of(node_)),
        instance_(owner.source_.instance(node_)),
        traits_(instance_.traits),
        source_(*instance_.body) {}

  /// Adds it to the target, and its results to the owner's.
  constexpr void lower() {
    choose_parameters();
    const PartitionedBodies::Entry entry = settle();
    Instance instance = instance_;
    instance.body = entry.body;
    if (runs_apart() && any_operation(instance, [](const Traits& traits) { return traits.is_collective; }) &&
        !any_operation(instance_, [](const Traits& traits) { return traits.is_collective; }))
      refuse(
          "weft: a layout inside this loop or cond takes a collective, but replicas differ in how often they run it");

    Vars operands;
    for (int i = 0; i < node_.arity; ++i) {
      const Sharding wanted = is_sliced(i) ? parameters_[i].sharding.with_leading_axes(1) : parameters_[i].sharding;
      operands.push(owner_.fetch(inputs_[i], wanted, owner_.images_[inputs_[i]].cause).local);
    }
    const Var operation = build::operation_node(owner_.target_, instance, operands, nullptr);
    for (int i = 0; i < source_.results.size(); ++i) {
      const Sharding own = owner_.bodies_.result_of(entry, i).sharding;
      const Var result = body_result(operation, i);
      owner_.results_.push(
          {own.has_shards() ? build::as_shard(result) : result, i >= first_stack() ? own.with_leading_axes(1) : own});
    }
  }

 private:
  constexpr bool is_loop() const { return traits_.iterations > 0; }
  constexpr bool is_sliced(int i) const { return i >= traits_.in_place && i < traits_.in_place + traits_.sliced; }
  constexpr int first_stack() const { return is_loop() ? traits_.in_place : source_.results.size(); }
  constexpr bool has_control() const { return traits_.repeat != Repeat::fixed; }
  constexpr bool runs_apart() const { return has_control() && owner_.natural(inputs_[0]).varies() != 0; }

  /// Whether its body calls layers or takes blocks. Such a loop gets its weights as they are stored, and gathers a
  /// layer at a time. Any other gathers what it needs once, before it starts.
  constexpr bool has_layers() const {
    for (const Instance& inner : source_.graph.instances()) {
      if (inner.body != nullptr || inner.traits.is_free) return true;
    }
    return false;
  }

  /// A call that changes shards, as an optimizer's does, works on shards. For any other its caller gathers them, and so
  /// can do that a layer ahead.
  constexpr bool takes_shards() const {
    if (is_loop()) return has_layers();
    for (int i = 0; i < traits_.in_place; ++i) {
      if (owner_.natural(inputs_[i]).sharding.has_shards()) return true;
    }
    return false;
  }

  constexpr void choose_parameters() {
    const bool keeps_shards = takes_shards();
    const bool is_apart = runs_apart();
    const bool gathers_once = is_loop() && !has_layers();
    AxisSet varies = 0;
    for (int i = 0; i < node_.arity; ++i) varies |= owner_.natural(inputs_[i]).varies();

    for (int i = 0; i < node_.arity; ++i) {
      const Distributed x = owner_.natural(inputs_[i]);
      Sharding own = x.sharding.with_pending(0);
      if (!keeps_shards) own = own.with_shards(Sharding::none);
      if (is_sliced(i)) {
        own = own.with_leading_axes(-1);
      } else if (gathers_once) {
        own = own.replicated_along(varies);
      }
      if (is_apart || (i == 0 && has_control())) own = {};
      const AxisSet declared = source_.graph[i].varying & ~x.sharding.mesh_axes();
      const AxisSet by_count = is_apart ? owner_.natural(inputs_[0]).varies() : 0;
      parameters_.push({own, x.varies() | declared | by_count | own.mesh_axes(), x.is_stored});
    }
  }

  /// A carry takes the layout that the body gives it, so that a total which starts as zeros is split like its terms.
  /// It is then held to that. It also comes to vary along every axis that any iteration makes it vary along,
  /// and so cannot stay split along those. That goes for what a call changes in place too.
  constexpr PartitionedBodies::Entry settle() {
    for (bool is_trial = is_loop();; is_trial = false) {
      const auto entry = owner_.bodies_.find(source_, parameters_, is_trial ? 0 : traits_.in_place, first_stack());
      bool is_settled = true;
      for (int i = 0; i < traits_.in_place; ++i) {
        const BodyPort result = owner_.bodies_.result_of(entry, i);
        BodyPort& carry = parameters_[i];
        if (!is_loop() && result.sharding == carry.sharding) continue;
        const AxisSet varies =
            (carry.varying & ~carry.sharding.mesh_axes()) | (result.varying & ~result.sharding.mesh_axes());
        const Sharding next = i == 0 && has_control() ? Sharding{} : result.sharding.replicated_along(varies);
        const BodyPort settled{next, varies | next.mesh_axes(), carry.is_stored};
        is_settled = is_settled && settled == carry && next == result.sharding;
        carry = settled;
      }
      if (is_settled) return entry;
    }
  }

  Partitioner& owner_;
  const Node& node_;
  const int* inputs_;
  const Instance& instance_;
  const Traits& traits_;
  const Body& source_;
  List<BodyPort> parameters_;
};

constexpr Distributed Partitioner::lower_body(int id) {
  ++pass_;
  BodyOperation(*this, id).lower();
  ++pass_;
  images_[id].first_result = results_.size() - source_.instance(source_[id]).body->results.size();
  return {};
}

}  // namespace weft::detail
