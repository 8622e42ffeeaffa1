// What a graph knows of an operation once its type is gone. ops/operation.hpp derives all of it from that type.
#pragma once

#include <cstdint>
#include <string_view>

#include "weft/core/element.hpp"
#include "weft/core/list.hpp"
#include "weft/ir/layout.hpp"
#include "weft/ir/splits.hpp"

namespace weft::detail {

struct BlockPosition;
struct Body;
struct Duals;
struct Pullback;
class Stacks;
struct Var;

using Vars = List<Var>;

struct TensorType {
  DType type = DType::f32;
  Shape shape;

  constexpr bool operator==(const TensorType&) const = default;
};

using TensorTypes = List<TensorType>;

/// The kinds of device that plans are made for. `cudnn` is a GPU that has that library.
enum class Target : std::uint8_t { cpu, gpu, cudnn };
inline constexpr int target_count = 3;

/// The members of an operation, with one word for each number.
struct PackedAttributes {
  static constexpr int capacity = 16;
  std::int64_t words[capacity] = {};

  constexpr bool operator==(const PackedAttributes&) const = default;
};

/// How often a loop runs. Unless that is `fixed`, it depends on the loop's first carry, its control, which is an i32.
enum class Repeat : std::uint8_t {
  fixed,
  counted,  ///< As often as its control says.
  tested,   ///< For as long as its control is positive.
};

/// What the planner must know of an operation.
struct Traits {
  /// This many of the first results each start as the operand of the same number, and the kernel changes them in place.
  int in_place = 0;
  Index scratch_bytes = 0;

  // The rest are for Weft's own operations.
  bool can_fail = false;
  std::string_view label = {};  ///< What `explain` calls it, if not by its name.
  bool is_collective = false;   ///< Several with equal attributes can share a launch.
  bool is_free = false;         ///< Whether it costs nothing if its operand is laid out to suit, like a view.
  bool may_overwrite = false;   ///< Whether its one result may take the place of its one operand.
  AxisSet varies = 0;           ///< Mesh axes along which its results vary, whatever its operands do,
  AxisSet equalizes = 0;        ///< and along which they do not.
  AxisSet communicates = 0;     ///< Mesh axes along which every replica must run it.
  /// If not 0, it takes an element-wise epilogue, and each element of its result is a sum of this many products.
  Index depth = 0;
  /// If not 0, it has `run_unit`, which a serial kernel can call, and all its units take about this many steps.
  Index serial_work = 0;
  bool joins_neighbours = false;  ///< Whether it forms a serial kernel with the tiny nodes around it.
  bool needs_host = false;        ///< Whether a GPU's kernel waits for the host, so that no graph can hold it.
  /// If not 0, its body runs this often at most. Each run gets one slice of the `sliced` operands, which follow those
  /// that are changed in place, and writes one slice of each other result.
  Index iterations = 0;
  int sliced = 0;
  bool reversed = false;
  Repeat repeat = Repeat::fixed;
  bool is_unbounded = false;   ///< Whether it may run more often than `iterations`, and so has no stacks.
  bool may_be_serial = false;  ///< Whether its body becomes one kernel if it is tiny.
  unsigned lacks_kernel = 0;   ///< A bit for each `Target` on which it is lowered to other nodes.
};

/// The functions of one type of operation. Each gets an operation's node, or else its attributes.
struct Rules {
  std::int64_t id;
  const char* name;
  bool has_derivative;
  bool has_batching;
  bool has_decomposition;
  bool is_foreign;  ///< Whether its kernels are the user's.

  /// The first two stop the compiler if the operation lacks the rule.
  void (*pull_back)(Pullback& pullback);
  Vars (*batch)(const Var& node, const Stacks& operands);
  /// For an operation with a body. The tangents of any other come from its `pull_back`.
  Duals (*push_forward)(const Var& node, const Duals& operands);
  Vars (*decompose)(const PackedAttributes& attributes, const Vars& operands);
  /// What a target with no kernel for it runs: its decomposition, unless it knows better.
  Vars (*lower)(const PackedAttributes& attributes, const Vars& operands, Target target);
  TensorTypes (*results)(const PackedAttributes& attributes, const TensorTypes& operands);
  /// For one that takes an epilogue, whether it can read an operand of this shape through this layout.
  bool (*reads)(const Layout& layout, const Shape& shape);
  /// Without that rule, no axis has a letter.
  Splits (*splits)(const PackedAttributes& attributes, const TensorTypes& operands);
  /// Its results for blocks of its operands, which are split as `splits` allows.
  Vars (*on_blocks)(const PackedAttributes& attributes, const Vars& operands, const BlockPosition& position);
};

/// An operation with its attributes, for operands of certain types.
struct Instance {
  const Rules* rules = nullptr;
  PackedAttributes attributes;
  Traits traits;
  Body* body = nullptr;

  /// The other traits follow from the attributes.
  constexpr bool operator==(const Instance& other) const {
    return rules->id == other.rules->id && body == other.body && attributes == other.attributes &&
           traits.in_place == other.traits.in_place && traits.scratch_bytes == other.traits.scratch_bytes &&
           traits.can_fail == other.traits.can_fail && traits.depth == other.traits.depth &&
           traits.serial_work == other.traits.serial_work && traits.needs_host == other.traits.needs_host &&
           traits.lacks_kernel == other.traits.lacks_kernel;
  }
};

}  // namespace weft::detail
