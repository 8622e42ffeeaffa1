// What the planner's passes work on: flat arrays, and the operations that read and write whole ones.
#pragma once

#include <cstdint>

#include "weft/ir/graph.hpp"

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

/// A reduction's view of its elements: `length` of them for each of `outer * inner` lines. For a product they are the
/// batch, the rows and the columns.
struct Domain {
  Index outer = 1;
  Index length = 1;
  Index inner = 1;

  constexpr Index size() const { return outer * length * inner; }
  constexpr bool operator==(const Domain&) const = default;
};

enum class ValueKind : std::uint8_t {
  argument,
  constant,
  iota,
  apply,
  cast,  ///< A cast to its own type is a copy.
  pad,
  take,
  reduce,
  product,  ///< The result of an operation that takes an epilogue.
  result,   ///< A result of any other operation, or its scratch memory.
};

/// A flat array that something computes.
struct Value {
  ValueKind kind = ValueKind::cast;
  DType type = DType::f32;
  Index size = 1;
  int node = 0;  ///< Holds its attributes.
  /// By kind, the number of an argument's binding, a pad's layout, a result's `Invocation`, or else its `Domain`.
  int entry = 0;
  int arity = 0;
  Use operands[max_inputs - 1] = {};
  int readers = 0;         ///< Counting its destination.
  int destination = -1;    ///< The binding that it must end up in.
  Index rows = 0;          ///< For a shard, the rows of the block that it is cut from. `size` is that block's too.
  bool is_padded = false;  ///< Whether it is a shard that has the room of the whole block, for a kernel that reads all.

  /// Whether each kernel that wants it makes it anew, so that it needs no storage.
  constexpr bool is_inline() const { return kind == ValueKind::constant || kind == ValueKind::iota; }
  constexpr bool is_elementwise() const { return kind == ValueKind::apply || kind == ValueKind::cast; }
  constexpr Index bytes() const { return size * size_of(type); }
  /// Whether its storage shrinks with the number of shards.
  constexpr bool shrinks() const { return rows > 0 && !is_padded; }
};

/// What can go wrong in an operation, or in any of the launches of a body.
struct Risks {
  bool can_fail = false;
  bool fails_alone = false;  ///< Whether it can fail on one replica, with no collective to tell the others.
  bool is_foreign = false;   ///< Whether it runs a user's kernel, which a failed check on a GPU does not stop.
  bool needs_host = false;   ///< Whether a GPU cannot run it without the host: to read a control, or call a library.
};

/// The launches of a program or of a body.
struct Routine {
  int first_launch = 0;
  int launch_count = 0;
  Index workspace_bytes = 0;
  Risks risks;
  bool is_serial = false;  ///< Whether its launches are all so small that one thread runs them as one kernel.
  int shard_buffers = 0;   ///< The bindings after those of the results, which hold the shards that it computes.
};

/// An operation that works on whole arrays.
struct Invocation {
  int node = 0;
  const Instance* instance = nullptr;
  int first_operand = 0;  ///< In `Dataflow::operands`.
  int operand_count = 0;
  int first_result = 0;  ///< Its results are consecutive values. Its scratch memory, if it has any, is the last.
  int result_count = 0;
  int in_place = 0;  ///< As in `Traits`, but of the operands and results that are live.
  Risks risks = {};
  int variant = -1;        ///< Of its body,
  int first_position = 0;  ///< whose results are listed from here, since only some of them are values.
};

}  // namespace weft::detail
