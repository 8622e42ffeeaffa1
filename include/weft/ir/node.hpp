// One node of a traced program.
#pragma once

#include <cstdint>
#include <string_view>

#include "weft/core/element.hpp"
#include "weft/core/reduction.hpp"
#include "weft/core/shape.hpp"
#include "weft/ir/permutation.hpp"

namespace weft::detail {

struct Var;

/// Given a result `y` and its cotangent `g`, writes the cotangent of each input in `x` that has one.
using Derivative = void (*)(const Var& g, const Var& y, const Var* x, Var* cotangents);

/// The kinds that the planner fuses or sees through, and `operation` for everything else. No switch over them has a
/// default, so the compiler lists the places that a new kind must reach.
enum class NodeKind : std::uint8_t {
  argument,     ///< Leaf `index` of the arguments, or parameter `index` of a body. See `sharded_argument` too.
  constant,     ///< The scalar `value`.
  iota,         ///< Counts its elements in row-major order.
  placeholder,  ///< A parameter of the function that the transform at `scope` is tracing. Never merged.

  apply,  ///< The primitive `id`. The inputs broadcast.
  cast,

  reshape,
  broadcast,
  transpose,  ///< Its axes are the input's, in `order`.
  slice,      ///< Starts at `offset` along `axis`.
  pad,        ///< Has `offset` zeros before the input along `axis`.
  window,     ///< `axis` becomes two: windows that start every `stride`, and the places in each.
  take,       ///< Reads a table along `axis` at checked indices. A scalar index can start a `span` of places.

  reduce,  ///< The `reduction` of axes [`axis`, `end_axis`), which stay, with size 1.

  operation,  ///< The operation `id`, which is the graph's instance number `index`. Unless a `tuple`, it is its result.
  result,     ///< Result `index` of a `tuple` operation.

  // These have the value of their first input.
  opaque,         ///< Never merged with another node.
  stop_gradient,  ///< Is `frozen` if a `Frozen` added it.
  vary,           ///< Counts as varying along `mesh_axes` too.
  pin,            ///< Is laid out on the mesh as the `Sharding` whose code is `value`.
  custom,         ///< The composite `id`, whose derivative serves the other inputs. `vmap` has added `levels` axes.
};

/// What a node states beyond its inputs. `NodeKind` says which members each kind uses.
struct Attributes {
  std::int64_t value = 0;  ///< As `encode` gives it.
  std::int64_t id = 0;     ///< The hash of a name.
  int index = 0;
  int scope = 0;
  int axis = 0;
  int end_axis = 0;
  Index offset = 0;
  Index stride = 0;
  Index span = 0;
  Permutation order = {};
  Reduction reduction = Reduction::sum;
  AxisSet mesh_axes = 0;
  AxisSet equalized = 0;  ///< For any kind, the mesh axes along which it does not vary even if its inputs do.
  int levels = 0;
  bool frozen = false;
  bool tuple = false;
  /// For any kind, once the graph is partitioned: of its first axis only the first `rows / shards`, rounded up, exist.
  /// `shards` is the size of a mesh axis, which only the run has to know.
  bool is_shard = false;

  constexpr bool operator==(const Attributes&) const = default;
};

/// What added a node. For a collective, `explain` gives this as its cause.
enum class NodeOrigin : std::uint8_t {
  written,   ///< The user's function.
  gradient,  ///< The backward pass.
  pipeline,  ///< A pipeline's schedule, which passes values between the stages.
  // The partitioner adds the rest, all of which are collectives.
  weight,       ///< A sharded argument is gathered for one use.
  partial_sum,  ///< A split axis was summed over.
  operand,      ///< An operation cannot work on an operand as it is laid out.
  pin,
  result,  ///< A result or a new value of an argument has another layout.
};

/// Only an operation can have more inputs, and the graph then holds their list.
inline constexpr int max_inputs = 4;

struct Node {
  NodeKind kind = NodeKind::constant;
  DType type = DType::f32;
  int shape = 0;  ///< Its number in the graph's table of shapes; 0 is the scalar shape.
  int arity = 0;
  int inputs[max_inputs] = {};  ///< Read those of an operation through `Graph::inputs_of`.
  Attributes attributes = {};
  AxisSet varying = 0;  ///< The mesh axes along which replicas may hold different values.
  int checkpoints = 0;  ///< How many checkpointed functions enclosed the code that first asked for it.
  NodeOrigin origin = NodeOrigin::written;
  const char* name = nullptr;
  bool differentiable = false;  ///< Whether it has a `derivative`. Not every compiler can compare that with null.
  Derivative derivative = nullptr;

  /// How many of its inputs its value comes from. Any others serve only its derivative.
  constexpr int sources() const { return kind == NodeKind::custom ? 1 : arity; }

  /// Whether it has the value of its first input.
  constexpr bool is_identity() const { return kind >= NodeKind::opaque; }
  /// Whether it only rearranges or repeats the elements of its input.
  constexpr bool is_view() const {
    return kind >= NodeKind::reshape && kind <= NodeKind::window && kind != NodeKind::pad;
  }
  /// Whether each of its elements comes from the same place of the inputs.
  constexpr bool is_elementwise() const { return kind == NodeKind::apply || kind == NodeKind::cast || is_identity(); }

  /// The remaining members follow from the ones compared.
  constexpr bool operator==(const Node& other) const {
    return inputs[0] == other.inputs[0] && inputs[1] == other.inputs[1] && kind == other.kind && shape == other.shape &&
           attributes == other.attributes && type == other.type && inputs[2] == other.inputs[2] &&
           inputs[3] == other.inputs[3];
  }
};

inline constexpr int max_mesh_axes = 4;

/// What a graph knows of the mesh that it will run on. With no axes, it runs alone.
struct MeshNames {
  int count = 0;
  std::string_view names[max_mesh_axes] = {};
  int sizes[max_mesh_axes] = {};  ///< 0 where only the run will tell.

  /// The axis with this name, or -1.
  constexpr int find(std::string_view name) const {
    for (int axis = 0; axis < count; ++axis) {
      if (names[axis] == name) return axis;
    }
    return -1;
  }
};

}  // namespace weft::detail
