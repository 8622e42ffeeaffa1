// The graph: a flat list of nodes, inputs first, in which equal nodes are one node.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/core/list.hpp"
#include "weft/ir/instance.hpp"
#include "weft/ir/node.hpp"

namespace weft {

/// The base of everything that stands for a tensor. It brings Weft's operators into argument-dependent lookup.
struct Symbol {};

namespace detail {

class Graph;
class StageCut;
struct Traced;

/// A node of a graph, or nothing. Transforms and derivatives compute with these.
struct Var : Symbol {
  Graph* graph = nullptr;
  int id = -1;

  constexpr bool exists() const { return id >= 0; }
  constexpr const Node& node() const;  ///< Valid until the next node is added.
  constexpr Shape shape() const;
  constexpr DType type() const { return node().type; }
  constexpr AxisSet varying() const { return node().varying; }
  constexpr Var input(int number) const;
  constexpr const Instance& instance() const;  ///< Of an operation.

  /// The same node in the graph that has absorbed its own, if one has.
  constexpr Var relocated() const;
};

class Graph {
 public:
  /// `capacity` is a guess at the number of nodes. Making room takes compile time, so small graphs ask for little.
  constexpr explicit Graph(int capacity, const MeshNames& mesh = {}) : nodes_(capacity | 1), shapes_(31), mesh_(mesh) {
    nodes_.reserve(capacity);
    intern(Shape{});
  }
  constexpr Graph(Graph&&) = default;
  constexpr ~Graph();

  constexpr int size() const { return nodes_.size(); }
  constexpr const Node& operator[](int id) const { return nodes_[id]; }
  constexpr const Node* nodes() const { return nodes_.begin(); }  ///< Valid until the next node is added.
  constexpr const Shape& shape(int number) const { return shapes_[number]; }
  constexpr const Instance& instance(const Node& operation) const { return instances_[operation.attributes.index]; }
  constexpr const List<Instance>& instances() const { return instances_; }
  constexpr const List<Body*>& bodies() const { return bodies_; }
  constexpr const MeshNames& mesh() const { return mesh_; }
  constexpr Var var(int id) { return {{}, this, id}; }

  /// Valid until the next node is added.
  constexpr const int* inputs_of(const Node& node) const {
    return node.arity > max_inputs ? &input_lists_[node.inputs[0]] : node.inputs;
  }

  constexpr int intern(const Shape& shape) {
    std::uint64_t hash = 0;
    for (int axis = 0; axis < shape.rank; ++axis) hash = hash * 37 + static_cast<std::uint64_t>(shape.dims[axis]);
    return shapes_.intern(shape, hash);
  }

  constexpr int intern(const Instance& instance) {
    for (int number = instances_.size() - 1; number >= 0; --number) {
      if (instances_[number] == instance) return number;
    }
    if (instance.body != nullptr) keep(instance.body);
    return instances_.push(instance);
  }

  /// Shares the ownership of `body`, which came from `new`.
  constexpr void keep(Body* body);

  /// Adds `node`, unless an equal one exists. A node varies along whatever mesh axes its inputs do.
  constexpr Var add(Node node) {
    const Attributes& attributes = node.attributes;
    auto hash = static_cast<std::uint64_t>(attributes.value ^ attributes.id) + static_cast<unsigned>(attributes.index);
    for (int i = 0; i < node.arity && i < max_inputs; ++i) hash = hash * 8191 + static_cast<unsigned>(node.inputs[i]);
    if (node.varying != 0) anything_varies_ = true;
    if (anything_varies_) node.varying = (node.varying | inherited_variation(node)) & ~attributes.equalized;
    node.checkpoints = open_checkpoints;
    if (origin != NodeOrigin::written) node.origin = origin;
    const bool unique = node.kind == NodeKind::opaque || node.kind == NodeKind::placeholder;
    return {{}, this, unique ? nodes_.push_unique(node) : nodes_.intern(node, hash, merges_from)};
  }

  /// Adds `node` with these inputs, of which an operation may have any number.
  constexpr Var add(Node node, const List<int>& inputs) {
    set_inputs(node, inputs);
    return add(node);
  }

  /// Adds a node like number `id` of `source`, which may be this graph, with each input `i` replaced by `copies[i]`.
  constexpr Var add_copy(const Graph& source, int id, const List<int>& copies) {
    return add(adopt(source, id, copies));
  }

  constexpr Var argument(int index, DType type, const Shape& shape, AxisSet varying = 0) {
    return argument({.index = index}, type, shape, varying);
  }
  constexpr Var argument(const Attributes& attributes, DType type, const Shape& shape, AxisSet varying) {
    if (varying != 0) anything_varies_ = true;
    return var(nodes_.push_unique({NodeKind::argument, type, intern(shape), 0, {}, attributes, varying}));
  }

  constexpr Var encoded_constant(DType type, std::int64_t word) {
    return add({NodeKind::constant, type, 0, 0, {}, {.value = word}});
  }

  constexpr Var constant(DType type, Number auto value) { return encoded_constant(type, encode(value, type)); }

  /// Copies `foreign`, and everything before it in its own graph, into this one.
  constexpr Var import(const Var& foreign) {
    List<int> copies(foreign.id + 1);
    for (int id = 0; id <= foreign.id; ++id) copies[id] = add_copy(*foreign.graph, id, copies).id;
    return var(copies[foreign.id]);
  }

  /// Appends the nodes of a provisional graph in their order, and leaves it pointing here.
  constexpr void absorb(Graph& other) {
    other.successor = this;
    other.offset = size();
    List<int> copies(other.size());
    for (int id = 0; id < other.size(); ++id) {
      Node node = adopt(other, id, copies);
      if (node.kind == NodeKind::placeholder) {
        node.attributes.index += other.offset;
        node.attributes.scope += other.offset;
      }
      copies[id] = nodes_.push_unique(node);
    }
    absorbed_until = size();
    open_checkpoints += other.open_checkpoints;
    has_checkpoints |= other.has_checkpoints;
    if (owners == 0) return;
    ++owners;
    open_transforms += other.open_transforms;
  }

  /// Makes a node stand for nothing, so that a program which still uses it is refused.
  constexpr void retire(int id) {
    nodes_[id] = {NodeKind::placeholder, nodes_[id].type, nodes_[id].shape, 0, {}, {.scope = -1}};
  }

  /// A new node is not merged with an equal one that lies before this.
  int merges_from = 0;

  /// Counts the tensors that keep a graph of constants alive. It stays 0 in the graph of a compiled function.
  int owners = 0;

  /// A transform that is given only constants cannot reach the compiled function's graph, so it starts in a provisional
  /// one. That is absorbed by its `successor`, at `offset`, when one of its values first meets a captured value.
  constexpr bool is_provisional() const { return open_transforms > 0; }
  int open_transforms = 0;
  Graph* successor = nullptr;
  int offset = 0;
  int absorbed_until = 0;  ///< In the successor, the end of the nodes that it last absorbed.

  /// Whether the program asked for a collective, even one that a mesh of one made vanish.
  bool wants_replicas = false;

  /// Whether any value has a layout on the mesh. If so, `partition` makes the program that each replica runs. That is
  /// a pointer so that only the programs which shard have to compile it.
  bool has_layouts = false;
  Traced (*partition)(const Traced&) = nullptr;

  /// Set while the function of a pipeline is traced, for `nn::through` to find.
  StageCut* stage_cut = nullptr;
  /// The node of the factor by which a `LossScale` is about to multiply the loss that is being traced, or -1.
  int loss_scale = -1;

  /// The origin that `add` gives to new nodes.
  NodeOrigin origin = NodeOrigin::written;

  /// How many checkpointed functions are being traced, and whether any has been.
  int open_checkpoints = 0;
  bool has_checkpoints = false;

  /// The type in which the products of floats that are now being added are computed.
  DType product_type = DType::f32;

 private:
  constexpr AxisSet inherited_variation(const Node& node) const;

  /// A long list is stored once, so that equal nodes stay equal.
  constexpr void set_inputs(Node& node, const List<int>& inputs) {
    node.arity = inputs.size();
    if (node.arity <= max_inputs) {
      for (int i = 0; i < node.arity; ++i) node.inputs[i] = inputs[i];
      return;
    }
    for (int first = 1; first < input_lists_.size(); first += input_lists_[first - 1] + 1) {
      int same = 0;
      while (input_lists_[first - 1] == node.arity && same < node.arity && input_lists_[first + same] == inputs[same])
        ++same;
      node.inputs[0] = first;
      if (same == node.arity) return;
    }
    node.inputs[0] = input_lists_.push(node.arity) + 1;
    input_lists_.append(inputs);
  }

  /// Node `id` of `source`, in terms of this graph's tables.
  constexpr Node adopt(const Graph& source, int id, const List<int>& copies) {
    Node node = source[id];
    if (&source != this) node.shape = intern(source.shape(node.shape));
    if (node.kind != NodeKind::operation) {
      for (int i = 0; i < node.arity; ++i) node.inputs[i] = copies[node.inputs[i]];
      return node;
    }
    List<int> inputs(node.arity);
    for (int i = 0; i < node.arity; ++i) inputs[i] = copies[source.inputs_of(node)[i]];
    if (&source != this) node.attributes.index = intern(source.instance(node));
    set_inputs(node, inputs);
    return node;
  }

  Interned<Node> nodes_;
  Interned<Shape> shapes_;
  List<int> input_lists_;  ///< Each follows its length.
  List<Instance> instances_;
  List<Body*> bodies_;
  MeshNames mesh_;
  bool anything_varies_ = false;
};

/// Gives a member of a graph another value until the end of a scope.
template <class T>
class Scoped {
 public:
  constexpr Scoped(T& member, std::type_identity_t<T> value) : member_(member), outer_(std::exchange(member, value)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  constexpr ~Scoped() { member_ = outer_; }

 private:
  T& member_;
  T outer_;
};

/// A function that operations own. It is traced, differentiated and planned once, however often it runs.
struct Body {
  Graph graph;  ///< Starts with an argument for each parameter.
  int parameters = 0;
  /// Differentiating a body appends nodes, and appends to its results the values that the backward pass must keep.
  List<int> results = {};
  int traced_nodes = 0;
  int traced_results = 0;
  int owners = 0;

  /// One term of the cotangent of a parameter, as results of the backward body.
  struct Term {
    int parameter = 0;
    AxisSet pending = 0;  ///< The mesh axes over which it has yet to be summed.
    int value = 0;
    int mask = -1;
  };

  /// The last backward pass that was derived from it, which the next equal layer will ask for again.
  struct Backward {
    List<int> request = {};
    Body* body = nullptr;
    List<int> residuals = {};  ///< The number of a result, or the complement of the number of an operand.
    List<Term> terms = {};
  } backward = {};
};

constexpr Graph::~Graph() {
  for (Body* const body : bodies_) {
    if (--body->owners == 0) delete body;
  }
}

constexpr void Graph::keep(Body* body) {
  ++body->owners;
  bodies_.push(body);
}

/// A body's results say for themselves how they vary, so its operation adds only what its parameters did not expect.
constexpr AxisSet Graph::inherited_variation(const Node& node) const {
  const Body* const body = node.kind == NodeKind::operation ? instance(node).body : nullptr;
  const int* const inputs = inputs_of(node);
  AxisSet axes = 0;
  for (int i = 0; i < node.arity; ++i)
    axes |= nodes_[inputs[i]].varying & ~(body != nullptr ? body->graph[i].varying : 0);
  return axes;
}

constexpr const Node& Var::node() const { return graph->nodes()[id]; }
constexpr Shape Var::shape() const { return graph->shape(node().shape); }
constexpr Var Var::input(int number) const { return graph->var(graph->inputs_of(node())[number]); }
constexpr const Instance& Var::instance() const { return graph->instance(node()); }
constexpr Var Var::relocated() const {
  return graph->successor == nullptr ? *this : graph->successor->var(id + graph->offset).relocated();
}

/// Whether a leaf that held `before` and holds `after` has been assigned to. Reading it through `Frozen` does not
/// count.
constexpr bool was_assigned(const Var& before, const Var& after) {
  if (before.id == after.id && before.graph == after.graph) return false;
  const auto thawed = [](const Var& x) { return x.node().attributes.frozen ? x.node().inputs[0] : x.id; };
  return thawed(before.relocated()) != thawed(after.relocated());
}

}  // namespace detail

/// A tensor, an expression, or a value in a derivative.
template <class T>
concept Symbolic = std::is_base_of_v<Symbol, T>;

/// The operands of an element-wise operation: tensors and plain numbers, but not numbers alone.
template <class... Ts>
concept Operands = (Symbolic<Ts> || ...) && ((Symbolic<Ts> || Number<Ts>) && ...);

}  // namespace weft
