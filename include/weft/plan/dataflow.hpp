// The planner's first pass: the live part of a graph, with every view turned into an index map on its consumer's read.
#pragma once

#include "weft/ops/operation.hpp"
#include "weft/plan/liveness.hpp"
#include "weft/plan/value.hpp"

namespace weft::detail {

/// What a function reads and writes.
struct Signature {
  List<Output> outputs = {};
  int arguments = 0;        ///< Bindings below this belong to its arguments.
  List<int> bindings = {};  ///< For a body, the binding of each parameter. A program's are their numbers.
  bool is_body = false;
  bool loops = false;
  bool may_be_serial = false;
};

class Dataflow {
 public:
  /// `bodies` has the routine of each of the variants in `needs`.
  constexpr Dataflow(const Graph& traced, const Signature& called_as, const Liveness& needs,
                     const List<Routine>& bodies)
      : graph(traced), signature(called_as), liveness(needs), routines(bodies), uses_(traced.size()) {
    layouts.push_unique({});
    values.reserve(graph.size() + signature.outputs.size());
    Use* const uses = uses_.begin();
    for (int id = 0, end = graph.size(); id < end; ++id) {
      if (liveness.live[id]) uses[id] = lower(id);
    }
    for (const Output& output : signature.outputs) deliver(output);
  }

  constexpr Layout layout_of(const Use& use, Index size) const {
    return use.layout == 0 ? Layout::contiguous(size) : layouts[use.layout];
  }

  constexpr const Attributes& attributes_of(const Value& value) const { return graph[value.node].attributes; }

  constexpr const Shape& shape_of(int id) const { return graph.shape(graph[id].shape); }

  /// Makes `use` read through `view` too, if one layout can do both.
  constexpr bool try_view(Use& use, const Layout& view) {
    const Value& value = values[use.value];
    if (value.kind == ValueKind::constant) return true;
    Layout layout = view;
    if (use.layout != 0 && !compose(layouts[use.layout], view, layout)) return false;
    const bool whole = layout.is_contiguous() && layout.size() == value.size;
    use.layout = whole ? 0 : layouts.intern(layout, layout.hash());
    return true;
  }

  const Graph& graph;
  const Signature& signature;
  const Liveness& liveness;
  const List<Routine>& routines;
  List<Value> values;  ///< Operands first.
  List<Domain> domains;
  Interned<Layout> layouts{61};
  List<Invocation> invocations;
  List<int> operands;
  bool casts_operands = false;  ///< Whether a product reads a cast.

 private:
  static constexpr Index rows_of(const Graph& owner, const Node& node) {
    return node.attributes.is_shard ? owner.shape(node.shape)[0] : 0;
  }

  constexpr Use add(const Value& value) {
    for (int i = 0; i < value.arity; ++i) ++values[value.operands[i].value].readers;
    return {values.push(value), 0};
  }

  constexpr Use copy(const Use& use, Index size) {
    return add({ValueKind::cast, values[use.value].type, size, 0, 0, 1, {use}, 0, -1, values[use.value].rows});
  }

  /// The value of node `id`, whole and in order in memory. Later readers share the copy that this may take.
  constexpr Use stored(int id) {
    Use& use = uses_[id];
    if (use.layout != 0 || values[use.value].is_inline()) use = copy(use, shape_of(id).size());
    return use;
  }

  constexpr Use view(int id, const Layout& layout) {
    Use use = uses_[id];
    if (!try_view(use, layout)) try_view(use = stored(id), layout);
    return use;
  }

  constexpr Use broadcast(int id, int shape) {
    if (graph[id].shape == shape || values[uses_[id].value].kind == ValueKind::constant) return uses_[id];
    return view(id, broadcast_layout(shape_of(id), graph.shape(shape)));
  }

  constexpr bool can_read(const Rules& rules, int id) const {
    const Use& use = uses_[id];
    return !values[use.value].is_inline() && rules.reads(layout_of(use, shape_of(id).size()), shape_of(id));
  }

  /// Node `id` as a view that an operation can read, or else as a copy. The backward pass wants the transpose of what
  /// the forward pass has had to copy, and that copy can serve again.
  constexpr Use readable(const Rules& rules, int id) {
    if (can_read(rules, id)) return uses_[id];
    if (graph[id].kind == NodeKind::transpose) {
      const int input = graph[id].inputs[0];
      if (uses_[input].layout != 0) stored(input);
      uses_[id] = lower(id);
    }
    return can_read(rules, id) ? uses_[id] : stored(id);
  }

  constexpr int domain_around(const Shape& shape, int first, int last) {
    return domains.push({shape.size(0, first), shape.size(first, last), shape.size(last, shape.rank)});
  }

  constexpr Use lower(int id) {
    const Node& node = graph[id];
    const Attributes& at = node.attributes;
    const int x = node.inputs[0];
    switch (node.kind) {
      case NodeKind::argument:
        return add_source(ValueKind::argument, id, signature.is_body ? signature.bindings[at.index] : at.index);
      case NodeKind::result:
        return {result_of(invocations[uses_[x].value], at.index)};
      case NodeKind::opaque:
      case NodeKind::stop_gradient:
      case NodeKind::vary:
      case NodeKind::custom:
      case NodeKind::pin:
      case NodeKind::reshape:
        return uses_[x];
      case NodeKind::apply:
      case NodeKind::cast:
        return lower_elementwise(id, node);
      case NodeKind::constant:
        return add_source(ValueKind::constant, id, 0);
      case NodeKind::iota:
        return add_source(ValueKind::iota, id, 0);
      case NodeKind::broadcast:
        return broadcast(x, node.shape);
      case NodeKind::transpose:
        return view(x, transpose_layout(shape_of(x), at.order));
      case NodeKind::slice:
        return view(x, slice_layout(shape_of(x), at.axis, at.offset, shape_of(id)[at.axis]));
      case NodeKind::window:
        return view(x, window_layout(shape_of(x), shape_of(id), at.axis, at.stride));
      case NodeKind::pad:
        return lower_pad(id, node);
      case NodeKind::take:
        return lower_take(id, node);
      case NodeKind::reduce:
        return add({ValueKind::reduce,
                    node.type,
                    shape_of(id).size(),
                    id,
                    domain_around(shape_of(x), at.axis, at.end_axis),
                    1,
                    {uses_[x]}});
      case NodeKind::operation:
        if (graph.instance(node).traits.depth > 0) return lower_product(id, node);
        return with_stack_room([&] { return lower_operation(id, node); });
      case NodeKind::placeholder:
        break;
    }
    refuse("weft: a value left vmap, a loop or cond through a capture; return it, or pass what it is assigned to");
  }

  constexpr Use add_source(ValueKind kind, int id, int entry) {
    return {
        values.push({kind, graph[id].type, shape_of(id).size(), id, entry, 0, {}, 0, -1, rows_of(graph, graph[id])})};
  }

  constexpr Use lower_elementwise(int id, const Node& node) {
    Value value{node.kind == NodeKind::apply ? ValueKind::apply : ValueKind::cast,
                node.type,
                shape_of(id).size(),
                id,
                0,
                node.arity};
    value.rows = rows_of(graph, node);
    for (int i = 0; i < node.arity; ++i) {
      Use& use = value.operands[i] = broadcast(node.inputs[i], node.shape);
      if (value.rows == 0 && values[use.value].rows > 0) values[(use = copy(use, value.size)).value].is_padded = true;
    }
    return add(value);
  }

  /// A pad's layout has two digits, never merged: the block, and the place in it. Places that the offset puts outside
  /// [0, the block's stride) are padding.
  constexpr Use lower_pad(int id, const Node& node) {
    const Shape& from = shape_of(node.inputs[0]);
    const Index size = shape_of(id).size();
    const Index blocks = from.size(0, node.attributes.axis);
    const Index before = node.attributes.offset * from.size(node.attributes.axis + 1, from.rank);
    const Layout layout{-before, 2, {blocks, size / blocks}, {from.size() / blocks, 1}};
    return add(
        {ValueKind::pad, node.type, size, id, layouts.intern(layout, layout.hash()), 1, {stored(node.inputs[0])}});
  }

  /// The table's layout addresses what index 0 would take. Each step of an index adds the domain's `inner`.
  constexpr Use lower_take(int id, const Node& node) {
    const int domain = domain_around(shape_of(node.inputs[0]), node.attributes.axis, node.attributes.axis + 1);
    const Domain table = domains[domain];
    const Index count = shape_of(node.inputs[1]).size();
    const Index run = table.inner * (node.attributes.span > 0 ? node.attributes.span : 1);
    Layout origins;
    origins.append(table.outer, table.length * table.inner);
    origins.append(count, 0);
    origins.append(run, 1);
    const Use elements{stored(node.inputs[0]).value, layouts.intern(origins, origins.hash())};
    const Use indices = view(node.inputs[1], broadcast_layout({2, {count, 1}}, {3, {table.outer, count, run}}));
    return add({ValueKind::take,
                node.type,
                shape_of(id).size(),
                id,
                domain,
                2,
                {elements, indices},
                0,
                -1,
                rows_of(graph, node)});
  }

  constexpr Use lower_product(int id, const Node& node) {
    const Shape& shape = shape_of(id);
    Value value{ValueKind::product, node.type, shape.size(), id, domain_around(shape, shape.rank - 2, shape.rank - 1),
                node.arity};
    for (int i = 0; i < node.arity; ++i) {
      value.operands[i] = readable(*graph.instance(node).rules, node.inputs[i]);
      casts_operands = casts_operands || values[value.operands[i].value].kind == ValueKind::cast;
    }
    return add(value);
  }

  /// For a tuple, the use that this returns holds the number of its invocation.
  constexpr Use lower_operation(int id, const Node& node) {
    const Instance& instance = graph.instance(node);
    const Traits& traits = instance.traits;
    Invocation call{id, &instance, operands.size()};
    const bool* passed = nullptr;
    if (instance.body != nullptr) {
      call.variant = liveness.variant_of(id);
      passed = &liveness.flags[liveness.variants[call.variant].passed];
    }
    const int* const inputs = graph.inputs_of(node);
    for (int i = 0; i < node.arity; ++i) {
      if (instance.body != nullptr && !passed[i]) continue;
      ++values[operands[operands.push(stored(inputs[i]).value)]].readers;
      if (i < traits.in_place) ++call.in_place;
    }
    call.operand_count = operands.size() - call.first_operand;
    call.first_result = values.size();

    if (instance.body != nullptr) {
      add_body_results(call);
    } else {
      call.risks = {traits.can_fail, traits.can_fail && !traits.is_collective, instance.rules->is_foreign,
                    traits.needs_host};
      for (const TensorType& type : result_types(graph, node))
        add_result(type.type, type.shape.size(), rows_of(graph, node));
      if (traits.scratch_bytes > 0) add_result(DType::u8, traits.scratch_bytes);
    }
    call.result_count = values.size() - call.first_result;
    const int number = invocations.push(call);
    return {node.attributes.tuple ? number : call.first_result};
  }

  constexpr void add_result(DType type, Index size, Index rows = 0) {
    values[values.push({ValueKind::result, type, size, 0, invocations.size()})].rows = rows;
  }

  constexpr void add_body_results(Invocation& call) {
    const Body& body = *call.instance->body;
    const Traits& traits = call.instance->traits;
    const bool* const computed = &liveness.flags[liveness.variants[call.variant].computed];
    call.first_position = positions_.size();
    for (int i = 0; i < body.results.size(); ++i) {
      positions_.push(values.size());
      if (!computed[i]) continue;
      const Node& inner = body.graph[body.results[i]];
      const Index slices = i >= traits.in_place && traits.iterations > 0 ? traits.iterations : 1;
      add_result(inner.type, slices * body.graph.shape(inner.shape).size(), rows_of(body.graph, inner));
    }
    const Routine& routine = routines[call.variant];
    if (routine.workspace_bytes > 0) add_result(DType::u8, routine.workspace_bytes);
    call.risks = routine.risks;
    if (traits.repeat == Repeat::fixed) return;
    // A collective that may not run cannot be relied on to tell of a failure.
    call.risks.fails_alone = call.risks.can_fail;
    call.risks.needs_host = !routine.is_serial;
  }

  constexpr int result_of(const Invocation& call, int index) const {
    return call.variant >= 0 ? positions_[call.first_position + index] : call.first_result + index;
  }

  constexpr void deliver(const Output& output) {
    Use use = stored(output.node);
    const Value& source = values[use.value];
    if (source.kind == ValueKind::argument && source.entry == output.binding) return;
    if (source.kind == ValueKind::argument || source.destination >= 0) use = copy(use, source.size);
    Value& value = values[use.value];
    value.destination = output.binding;
    ++value.readers;
  }

  List<Use> uses_;       ///< For each node.
  List<int> positions_;  ///< The value of each result of each body.
};

}  // namespace weft::detail
