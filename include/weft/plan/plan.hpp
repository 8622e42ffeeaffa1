// A plan: the kernels of a program, and the table that says in which order to launch them on which memory.
#pragma once

#include <cstdint>

#include "weft/ir/sharding.hpp"
#include "weft/plan/value.hpp"

namespace weft::detail {

/// One step of a fused kernel's arithmetic.
enum class Code : std::uint8_t {
  constant,  // `immediate`
  position,  // the address that `layout` gives
  load,      // from `slot`, through `layout`
  pad,       // a load that gives zero outside its source
  take,      // a load that lies further on by `immediate` times the index `a`
  apply,     // the primitive `immediate` of `a`, `b` and `c`
  cast,      // of `a`
  reduce,    // `a` along the line, by the `Reduction` in `immediate`
  operand,   // not a value: what the kernel's operation reads, in `slot` through `layout`
  product,   // that operation's result from the operands `a`, `b` and `c`, each element of depth `immediate`
};

/// A kernel that reduces makes several passes along each line. An instruction is evaluated either once per line,
/// before pass `stage`, or for each element, in that pass.
struct Instruction {
  Code code = Code::constant;
  DType type = DType::f32;
  bool per_line = false;
  int stage = 0;
  std::uint64_t passes = 0;  ///< A bit for each pass that reads it.
  int a = -1;
  int b = -1;
  int c = -1;
  int slot = -1;
  int layout = 0;
  std::int64_t immediate = 0;
  int store = -1;  ///< The slot that it is written to.
  const char* name = nullptr;

  constexpr bool operator==(const Instruction& other) const {
    return immediate == other.immediate && code == other.code && layout == other.layout && slot == other.slot &&
           a == other.a && b == other.b && c == other.c && type == other.type && per_line == other.per_line &&
           store == other.store;
  }
};

enum class KernelKind : std::uint8_t {
  // These have instructions.
  map,        ///< Over `domain.length` elements.
  reduction,  ///< Along each line of `domain`.
  product,    ///< An operation with an epilogue, whose result has the shape `domain`.

  // The slots of these are the operands that are only read, then the results, and then any scratch memory.
  operation,
  collective,  ///< Has such slots for each of its segments.
  body,        ///< Runs other launches, whose bindings are its slots and whose workspace is its scratch memory.
  copy,        ///< Of `domain.length` bytes.
};

constexpr bool is_fused(KernelKind kind) { return kind <= KernelKind::product; }

/// What a kernel computes, without where. Equal layers therefore share one.
struct Kernel {
  KernelKind kind = KernelKind::map;
  Domain domain = {};
  int slots = 0;
  int instruction_count = 0;
  int first_instruction = 0;

  std::int64_t operation = 0;  ///< Its id.
  PackedAttributes attributes = {};
  const char* label = nullptr;
  bool can_fail = false;     ///< By itself, and not in a collective.
  bool needs_host = false;   ///< As in `Risks`.
  bool is_launched = false;  ///< Whether it runs anywhere but inside a serial kernel.
  int inputs = 0;            ///< The slots of an operation that it only reads.
  /// The types of its slots. One with an epilogue has those of its operands and its result instead, unless it is a
  /// matmul.
  int first_type = 0;
  int type_count = 0;

  int first_launch = 0;  ///< Of a body.
  int launch_count = 0;
  Index iterations = 0;  ///< 0 if it is a call, which runs once.
  bool reversed = false;
  Repeat repeat = Repeat::fixed;
  bool is_serial = false;  ///< As in `Routine`.
  Index workspace_bytes = 0;

  Index rows = 0;       ///< As in `Place`, for a map or a copy that works on shards.
  unsigned causes = 0;  ///< Of a collective: a bit for the `NodeOrigin` of each of its segments.

  /// Whether the executor walks its launches, and does not launch it.
  constexpr bool is_walked() const { return kind == KernelKind::body && !is_serial; }
  constexpr Index runs() const { return iterations > 0 ? iterations : 1; }
};

/// A shard's part of a `length` that is spread evenly over `rows`. With no rows, it is all of it.
constexpr Index length_of_shard(Index length, Index rows, int shards) {
  return rows == 0 ? length : length / rows * rows_of_shard(rows, shards);
}

inline constexpr int workspace_binding = -1;

/// The memory behind one slot of one launch.
struct Place {
  int binding = workspace_binding;
  Index offset = 0;  ///< In bytes.
  Index count = 0;
  DType type = DType::f32;
  bool written = false;
  bool in_place = false;  ///< Whether it is read too, before it is written.
  Index stride = 0;       ///< In a loop's slot, the bytes from each iteration's slice to the next.
  Index rows = 0;         ///< If it holds a shard, the rows of the block. In a plan, `count` is that of the block too.

  constexpr Index bytes() const { return count * size_of(type); }

  /// The place of a run that has this many shards.
  constexpr Place among(int shards) const {
    Place own = *this;
    own.count = length_of_shard(count, rows, shards);
    return own;
  }

  void* address(char* workspace, void* const* bindings) const {
    return (binding == workspace_binding ? workspace : static_cast<char*>(bindings[binding])) + offset;
  }
};

struct Launch {
  int kernel = 0;
  int first_place = 0;
  bool updates = false;  ///< Whether it writes to an argument of the program or of a call.
};

/// Only a body's launch has more slots.
inline constexpr int max_slots = 256;

/// The planner's product. It holds allocations, so it cannot outlive constant evaluation until it is frozen.
struct Plan {
  List<Kernel> kernels;
  List<Instruction> instructions;
  Interned<Layout> layouts{31};
  List<TensorType> types;
  List<Launch> launches;  ///< Those of each body are consecutive, and so are those of the program itself.
  List<Place> places;
  Routine main;
};

}  // namespace weft::detail
