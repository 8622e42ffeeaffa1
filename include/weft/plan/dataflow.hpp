// The planner's first pass: the live part of a graph, with every view turned into an index map on its consumer's read.
#pragma once

#include "weft/core/list.hpp"
#include "weft/ir/graph.hpp"
#include "weft/ir/layout.hpp"

namespace weft::detail {

/// A node whose value must end up in a binding: a result, or an argument that the function updates.
struct Output {
  int node = 0;
  int binding = 0;
};

/// A read of a value through a layout. Layout 0 reads all of it, as it lies.
struct Use {
  int value = 0;
  int layout = 0;
};

/// A reduction's or scatter's view of its elements: `length` of them for each of `outer * inner` lines.
/// For a product they are the batch, the rows and the columns.
struct Domain {
  Index outer = 1;
  Index length = 1;
  Index inner = 1;

  constexpr Index size() const { return outer * length * inner; }
  constexpr bool operator==(const Domain&) const = default;
};

/// A flat array that something computes. A cast to its own type is a copy.
struct Value {
  NodeKind kind = NodeKind::cast;
  DType type = DType::f32;
  Index size = 1;
  int node = 0;  ///< Holds its attributes.
  int arity = 0;
  Use operands[max_inputs - 1] = {};
  int domain = 0;        ///< Its number in `Dataflow::domains`; for a pad, the number of its layout.
  int readers = 0;       ///< Counting its destination.
  int destination = -1;  ///< The binding that it must end up in.

  /// Whether each kernel that wants it makes it anew, so that it needs no storage.
  constexpr bool is_inline() const { return kind == NodeKind::constant || kind == NodeKind::iota; }
  constexpr bool is_elementwise() const { return kind == NodeKind::apply || kind == NodeKind::cast; }
  constexpr Index bytes() const { return size * size_of(type); }
};

class Dataflow {
 public:
  constexpr Dataflow(const Graph& traced, const List<Output>& outputs) : graph(traced), uses_(traced.size()) {
    layouts.push_unique({});
    const List<bool> live = find_live(outputs);
    for (int id = 0; id < graph.size(); ++id) {
      if (live[id]) uses_[id] = lower(id);
    }
    for (const Output& output : outputs) deliver(output);
    sink_views();
  }

  constexpr Layout layout_of(const Use& use, Index size) const {
    return use.layout == 0 ? Layout::contiguous(size) : layouts[use.layout];
  }

  const Graph& graph;
  List<Value> values;  ///< Operands first.
  List<Domain> domains;
  Interned<Layout> layouts{61};

 private:
  constexpr List<bool> find_live(const List<Output>& outputs) const {
    List<bool> live(graph.size());
    for (const Output& output : outputs) live[output.node] = true;
    for (int id = graph.size() - 1; id >= 0; --id) {
      if (!live[id]) continue;
      const Node& node = graph[id];
      for (int i = 0, sources = node.sources(); i < sources; ++i) live[node.inputs[i]] = true;
    }
    return live;
  }

  constexpr const Shape& shape_of(int id) const { return graph.shape(graph[id].shape); }

  constexpr Use add(const Value& value) {
    for (int i = 0; i < value.arity; ++i) ++values[value.operands[i].value].readers;
    return {values.push(value), 0};
  }

  constexpr Use copy(const Use& use, Index size) {
    return add({NodeKind::cast, values[use.value].type, size, 0, 1, {use}});
  }

  /// The value of node `id`, whole and in order in memory. Later readers share the copy that this may take.
  constexpr Use stored(int id) {
    Use& use = uses_[id];
    if (use.layout != 0 || values[use.value].is_inline()) use = copy(use, shape_of(id).size());
    return use;
  }

  constexpr bool try_view(Use& use, const Layout& view) {
    const Value& value = values[use.value];
    if (value.kind == NodeKind::constant) return true;
    Layout layout = view;
    if (use.layout != 0 && !compose(layouts[use.layout], view, layout)) return false;
    const bool whole = layout.is_contiguous() && layout.size() == value.size;
    use.layout = whole ? 0 : layouts.intern(layout, layout.hash());
    return true;
  }

  constexpr Use view(int id, const Layout& layout) {
    Use use = uses_[id];
    if (!try_view(use, layout)) try_view(use = stored(id), layout);
    return use;
  }

  constexpr Use broadcast(int id, int shape) {
    if (graph[id].shape == shape || values[uses_[id].value].kind == NodeKind::constant) return uses_[id];
    return view(id, broadcast_layout(shape_of(id), graph.shape(shape)));
  }

  constexpr bool holds_matrices(const Use& use, const Shape& shape) const {
    return !values[use.value].is_inline() &&
           layout_of(use, shape.size()).holds_matrices(shape[shape.rank - 2], shape[shape.rank - 1]);
  }

  /// The backward pass wants the transpose of what the forward pass has had to copy, and that copy can serve again.
  constexpr Use matrices(int id) {
    if (!holds_matrices(uses_[id], shape_of(id)) && graph[id].kind == NodeKind::transpose) {
      const int input = graph[id].inputs[0];
      if (uses_[input].layout != 0) stored(input);
      uses_[id] = lower(id);
    }
    return holds_matrices(uses_[id], shape_of(id)) ? uses_[id] : stored(id);
  }

  constexpr int domain_around(const Shape& shape, int first, int last) {
    return domains.push({shape.size(0, first), shape.size(first, last), shape.size(last, shape.rank)});
  }

  constexpr Use lower(int id) {
    const Node& node = graph[id];
    const Shape& shape = graph.shape(node.shape);
    const int x = node.inputs[0];
    const auto axis = static_cast<int>(node.a);
    Value value{node.kind, node.type, shape.size(), id, node.arity};
    switch (node.kind) {
      case NodeKind::apply:
      case NodeKind::cast:
        for (int i = 0; i < node.arity; ++i) value.operands[i] = broadcast(node.inputs[i], node.shape);
        break;
      case NodeKind::reshape:
      case NodeKind::opaque:
      case NodeKind::stop_gradient:
      case NodeKind::vary:
      case NodeKind::custom:
      case NodeKind::own_block:
      case NodeKind::all_blocks:
        return uses_[x];
      case NodeKind::mapped:
        refuse("weft: a value left vmap through a capture; return it, or pass what it is assigned to as an argument");
      case NodeKind::broadcast:
        return broadcast(x, node.shape);
      case NodeKind::transpose:
        return view(x, transpose_layout(shape_of(x), {node.a}));
      case NodeKind::slice:
        return view(x, slice_layout(shape_of(x), axis, node.b, shape[axis]));
      case NodeKind::window:
        return view(x, window_layout(shape_of(x), shape, axis, node.b));
      case NodeKind::reduce:
        value.operands[0] = uses_[x];
        value.domain = domain_around(shape_of(x), axis, static_cast<int>(node.b));
        break;
      case NodeKind::matmul:
        value.operands[0] = matrices(x);
        value.operands[1] = matrices(node.inputs[1]);
        value.domain = domain_around(shape, shape.rank - 2, shape.rank - 1);
        break;
      case NodeKind::pad:
        lower_pad(node, value);
        break;
      case NodeKind::take:
        lower_take(node, value);
        break;
      case NodeKind::scatter:
        value.domain = domain_around(shape, axis, axis + 1);
        [[fallthrough]];
      default:
        for (int i = 0; i < node.arity; ++i) value.operands[i] = stored(node.inputs[i]);
    }
    return add(value);
  }

  /// A pad's layout has two digits, never merged: the block, and the place in it. Places that the offset puts outside
  /// [0, the block's stride) are padding.
  constexpr void lower_pad(const Node& node, Value& value) {
    const Shape& from = shape_of(node.inputs[0]);
    const auto axis = static_cast<int>(node.a);
    const Index blocks = from.size(0, axis);
    const Layout layout{
        -node.b * from.size(axis + 1, from.rank), 2, {blocks, value.size / blocks}, {from.size() / blocks, 1}};
    value.operands[0] = stored(node.inputs[0]);
    value.domain = layouts.intern(layout, layout.hash());
  }

  /// The table's layout addresses what index 0 would take. Each step of an index adds the domain's `inner`.
  constexpr void lower_take(const Node& node, Value& value) {
    const auto axis = static_cast<int>(node.a);
    value.domain = domain_around(shape_of(node.inputs[0]), axis, axis + 1);
    const Domain table = domains[value.domain];
    const Index count = shape_of(node.inputs[1]).size();
    Layout origins;
    origins.append(table.outer, table.length * table.inner);
    origins.append(count, 0);
    origins.append(table.inner, 1);
    value.operands[0] = {stored(node.inputs[0]).value, layouts.intern(origins, origins.hash())};
    value.operands[1] = view(node.inputs[1], broadcast_layout({2, {count, 1}}, {3, {table.outer, count, table.inner}}));
  }

  constexpr void deliver(const Output& output) {
    Use use = stored(output.node);
    if (values[use.value].kind == NodeKind::argument || values[use.value].destination >= 0) {
      use = copy(use, values[use.value].size);
    }
    values[use.value].destination = output.binding;
    ++values[use.value].readers;
  }

  /// How the element-wise operations and reductions that read a value do so.
  struct Viewers {
    int layout = 0;  ///< That of the first one found.
    int count = 0;   ///< Of the reads through that layout.
    bool sunk = false;
  };

  /// Turns `transpose(a + b)` into `transpose(a) + transpose(b)`, which fuses, if nothing reads the sum in another way.
  constexpr void sink_views() {
    List<Viewers> viewers(values.size());
    bool any = false;
    for (int id = values.size() - 1; id >= 0; --id) {
      Value& value = values[id];
      if (Viewers& own = viewers[id]; own.count > 0 && own.count == value.readers)
        any |= own.sunk = sink(value, layouts[own.layout]);
      if (!value.is_elementwise() && value.kind != NodeKind::reduce) continue;
      for (int i = 0; i < value.arity; ++i) {
        const Use& use = value.operands[i];
        if (use.layout == 0) continue;
        Viewers& found = viewers[use.value];
        if (found.count == 0) found.layout = use.layout;
        if (found.layout == use.layout) ++found.count;
      }
    }
    for (int id = 0; any && id < values.size(); ++id) {
      for (Use& use : values[id].operands) use.layout = viewers[use.value].sunk ? 0 : use.layout;
    }
  }

  /// Makes `value` compute what `layout` reads of it. The few elements that the stages of a long reduction share are
  /// computed twice, but those of a convolution's windows would be too many.
  constexpr bool sink(Value& value, Layout layout) {
    if (!value.is_elementwise() || layout.repeats() || layout.size() > value.size + value.size / 16) return false;
    Value source = value;
    for (int i = 0; i < source.arity; ++i) {
      if (!try_view(source.operands[i], layout)) return false;
    }
    source.size = layout.size();
    value = source;
    return true;
  }

  List<Use> uses_;  ///< For each node.
};

}  // namespace weft::detail
