// One operation of a traced program.
#pragma once

#include <cstdint>
#include <string_view>

#include "weft/core/element.hpp"
#include "weft/core/shape.hpp"
#include "weft/ir/permutation.hpp"

namespace weft::detail {

struct Var;

/// Given a result `y` and its cotangent `g`, writes the cotangent of each input in `x` that has one.
using Pullback = void (*)(const Var& g, const Var& y, const Var* x, Var* cotangents);

/// Each comment gives the meaning of a node's attributes `a`, `b` and `c`.
enum class NodeKind : std::uint8_t {
  argument,  // binding
  constant,  // encoded value; always a scalar
  iota,      // counts the elements in row-major order
  mapped,    // stands for one member of a stack while `vmap` traces a function; never merged. The stack, its `Batching`

  apply,  // primitive's id, whether it has a derivative; the inputs broadcast
  cast,

  reshape,
  broadcast,
  transpose,  // the source of each axis, as a `Permutation`
  slice,      // axis, begin
  pad,        // axis, zeros before
  window,     // axis, stride; the axis becomes two, the windows and the places in each

  reduce,  // first axis, last axis (exclusive), `Reduction`; the axes stay, with size 1
  matmul,  // the inputs have the same batch axes

  check,    // bound, `Checked`; its value is its input, known to be in range
  take,     // axis; inputs are the table and checked indices
  scatter,  // axis; inputs are the updates and checked indices, which are summed into zeros

  collective,     // mesh axes; the `Reduction`, root or `Route`; the `Operation`
  replica_index,  // mesh axes
  replica_count,  // mesh axes

  // These have the value of their first input.
  opaque,         // never merged with another node
  stop_gradient,  // whether a `Frozen` added it
  vary,           // mesh axes along which it counts as varying
  custom,         // composite's id, leading axes that `vmap` added; the other inputs are those that its pullback serves
  own_block,      // tensor axis, mesh axis; it is this replica's block of its second input
  all_blocks,     // tensor axis, mesh axis; it is the replicas' blocks joined, of which its second input is one
};

/// Whether each element of the result comes from the same place of the inputs.
constexpr bool keeps_places(NodeKind kind) {
  return kind == NodeKind::apply || kind == NodeKind::cast || (kind >= NodeKind::opaque && kind <= NodeKind::custom);
}

/// What a checked integer means, for the error when it is out of range.
enum class Checked : std::uint8_t { index, label };

inline constexpr int max_inputs = 4;

struct Node {
  NodeKind kind = NodeKind::constant;
  DType type = DType::f32;
  int shape = 0;  ///< Its number in the graph's table of shapes; 0 is the scalar shape.
  int arity = 0;
  int inputs[max_inputs] = {};
  std::int64_t a = 0;
  std::int64_t b = 0;
  std::int64_t c = 0;
  AxisSet varying = 0;  ///< The mesh axes along which replicas may hold different values.
  int checkpoints = 0;  ///< How many enclosed the code that first asked for it.
  const char* name = "";
  Pullback pullback = nullptr;

  /// How many of its inputs its value comes from. Any others serve only its derivative.
  constexpr int sources() const { return kind >= NodeKind::custom ? 1 : arity; }

  constexpr bool is_frozen() const { return kind == NodeKind::stop_gradient && a != 0; }

  /// The remaining members follow from the ones compared.
  constexpr bool operator==(const Node& other) const {
    return inputs[0] == other.inputs[0] && inputs[1] == other.inputs[1] && a == other.a && kind == other.kind &&
           shape == other.shape && type == other.type && inputs[2] == other.inputs[2] && inputs[3] == other.inputs[3] &&
           b == other.b && c == other.c;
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
