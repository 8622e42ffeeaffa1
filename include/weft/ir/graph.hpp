// The graph: a flat list of nodes, inputs first, in which equal nodes are one node.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/core/list.hpp"
#include "weft/core/operation.hpp"
#include "weft/ir/node.hpp"

namespace weft {

/// The base of everything that stands for a tensor. It brings Weft's operators into argument-dependent lookup.
struct Symbol {};

namespace detail {

class Graph;

/// A node of a graph, or nothing. Transforms and derivatives compute with these.
struct Var : Symbol {
  Graph* graph = nullptr;
  int id = -1;

  constexpr bool exists() const { return id >= 0; }
  constexpr const Node& node() const;  ///< Valid until the next node is added.
  constexpr Shape shape() const;
  constexpr DType type() const { return node().type; }
  constexpr AxisSet varying() const { return node().varying; }
  /// The same node in the graph that has absorbed its own, if one has.
  constexpr Var relocated() const;
};

class Graph {
 public:
  /// `buckets` sizes the hash table. Clearing it takes compile time, so small graphs ask for few.
  constexpr explicit Graph(int buckets, const MeshNames& mesh = {}) : nodes_(buckets), shapes_(31), mesh_(mesh) {
    intern(Shape{});
  }

  constexpr int size() const { return nodes_.size(); }
  constexpr const Node& operator[](int id) const { return nodes_[id]; }
  constexpr const Shape& shape(int number) const { return shapes_[number]; }
  constexpr const MeshNames& mesh() const { return mesh_; }
  constexpr Var var(int id) { return {{}, this, id}; }

  constexpr int intern(const Shape& shape) {
    std::uint64_t hash = 0;
    for (int axis = 0; axis < shape.rank; ++axis) hash = hash * 37 + static_cast<std::uint64_t>(shape.dims[axis]);
    return shapes_.intern(shape, hash);
  }

  /// Adds `node`, unless an equal one exists. A node varies along whatever axes its inputs do, until they are reduced.
  constexpr Var add(Node node) {
    auto hash = static_cast<std::uint64_t>(node.a);
    for (int i = 0; i < node.arity; ++i) {
      if (i == 0 || node.kind != NodeKind::all_blocks) node.varying |= nodes_[node.inputs[i]].varying;
      hash = hash * 8191 + static_cast<unsigned>(node.inputs[i]);
    }
    if (node.kind == NodeKind::collective && equalizes(static_cast<Operation>(node.c)))
      node.varying &= ~static_cast<AxisSet>(node.a);
    if (node.kind == NodeKind::vary) node.varying &= ~static_cast<AxisSet>(node.b);
    node.checkpoints = open_checkpoints;
    const bool unique = node.kind == NodeKind::opaque || node.kind == NodeKind::mapped;
    return {{}, this, unique ? nodes_.push_unique(node) : nodes_.intern(node, hash)};
  }

  constexpr Var argument(int binding, DType type, const Shape& shape, AxisSet varying = 0) {
    return add({NodeKind::argument, type, intern(shape), 0, {}, binding, 0, 0, varying});
  }

  constexpr Var encoded_constant(DType type, std::int64_t word) {
    return add({NodeKind::constant, type, 0, 0, {}, word});
  }
  constexpr Var constant(DType type, Number auto value) { return encoded_constant(type, encode(value, type)); }

  /// Copies `foreign`, and everything before it in its own graph, into this one.
  constexpr Var import(const Var& foreign) {
    List<int> copies(foreign.id + 1);
    for (int id = 0; id <= foreign.id; ++id) {
      Node node = (*foreign.graph)[id];
      node.shape = intern(foreign.graph->shape(node.shape));
      for (int i = 0; i < node.arity; ++i) node.inputs[i] = copies[node.inputs[i]];
      copies[id] = add(node).id;
    }
    return var(copies[foreign.id]);
  }

  /// Appends the nodes of a provisional graph in their order, and leaves it pointing here.
  constexpr void absorb(Graph& other) {
    other.successor = this;
    other.offset = size();
    for (int id = 0; id < other.size(); ++id) {
      Node node = other[id];
      node.shape = intern(other.shape(node.shape));
      for (int i = 0; i < node.arity; ++i) node.inputs[i] += other.offset;
      if (node.kind == NodeKind::mapped) {
        node.a += other.offset;
        node.b += other.offset;
      }
      nodes_.push_unique(node);
    }
    open_checkpoints += other.open_checkpoints;
    has_checkpoints |= other.has_checkpoints;
    if (owners == 0) return;
    ++owners;
    open_transforms += other.open_transforms;
  }

  /// Counts the tensors that keep a graph of constants alive. It stays 0 in the graph of a compiled function.
  int owners = 0;
  /// A transform that is given only constants cannot reach the compiled function's graph, so it starts in a provisional
  /// one. That is absorbed by its `successor`, at `offset`, when one of its values first meets a captured value.
  constexpr bool is_provisional() const { return open_transforms > 0; }
  int open_transforms = 0;
  Graph* successor = nullptr;
  int offset = 0;
  /// Whether the program asked for a collective, even one that a mesh of one made vanish.
  bool wants_replicas = false;
  /// Whether any value is made of blocks that the replicas hold.
  bool has_blocks = false;
  /// How many checkpointed functions are being traced, and whether any has been.
  int open_checkpoints = 0;
  bool has_checkpoints = false;
  /// The type in which the products of floats that are now being added are computed.
  DType product_type = DType::f32;

 private:
  Interned<Node> nodes_;
  Interned<Shape> shapes_;
  MeshNames mesh_;
};

constexpr const Node& Var::node() const { return (*graph)[id]; }
constexpr Shape Var::shape() const { return graph->shape(node().shape); }
constexpr Var Var::relocated() const {
  return graph->successor == nullptr ? *this : graph->successor->var(id + graph->offset).relocated();
}

/// Whether a leaf that held `before` and holds `after` has been assigned to. Reading it through `Frozen` does not
/// count.
constexpr bool was_assigned(const Var& before, const Var& after) {
  const auto thawed = [](const Var& x) { return x.node().is_frozen() ? x.node().inputs[0] : x.id; };
  return thawed(before.relocated()) != thawed(after.relocated());
}

/// The functions that add nodes. They trust their arguments: expression templates have checked the user's.
namespace build {

/// A node of `x`'s type with the single input `x`.
constexpr Var unary(NodeKind kind, const Var& x, const Shape& shape, std::int64_t a = 0, std::int64_t b = 0,
                    std::int64_t c = 0) {
  return x.graph->add({kind, x.type(), x.graph->intern(shape), 1, {x.id}, a, b, c});
}

constexpr Var cast(const Var& x, DType type) {
  return x.type() == type ? x : x.graph->add({NodeKind::cast, type, x.node().shape, 1, {x.id}});
}

/// `x` in the type that its arithmetic is done in.
constexpr Var widen(const Var& x) { return cast(x, compute_type(x.type())); }

constexpr Var opaque(const Var& x) { return unary(NodeKind::opaque, x, x.shape()); }
constexpr Var stop_gradient(const Var& x) { return unary(NodeKind::stop_gradient, x, x.shape()); }
constexpr Var frozen(const Var& x) {
  return x.node().is_frozen() ? x : unary(NodeKind::stop_gradient, x, x.shape(), 1);
}

/// `x`, counted as varying along `axes` too.
constexpr Var vary(const Var& x, AxisSet axes) {
  if ((axes & ~x.varying()) == 0) return x;
  return x.graph->add({NodeKind::vary, x.type(), x.node().shape, 1, {x.id}, axes, 0, 0, axes});
}

/// `x`, counted as not varying along `axes`, though it does: for storage that is reduced before it is read.
constexpr Var overlook(const Var& x, AxisSet axes) { return unary(NodeKind::vary, x, x.shape(), 0, axes); }

constexpr Var iota(Graph& graph, DType type, const Shape& shape) {
  return cast(graph.add({NodeKind::iota, counter_type(shape.size()), graph.intern(shape)}), type);
}

}  // namespace build
}  // namespace detail

/// A tensor, an expression, or a value in a derivative.
template <class T>
concept Symbolic = std::is_base_of_v<Symbol, T>;

/// The operands of an element-wise operation: tensors and plain numbers, but not numbers alone.
template <class... Ts>
concept Operands = (Symbolic<Ts> || ...) && ((Symbolic<Ts> || Number<Ts>) && ...);

}  // namespace weft
