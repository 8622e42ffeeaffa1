// A plan: the kernels of a program, and the table that says in which order to launch them on which memory.
#pragma once

#include <cstdint>

#include "weft/plan/dataflow.hpp"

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
  matrix,    // not a value: an operand of the product, in `slot` through `layout`
  product,   // of the matrices `a` and `b`, of depth `immediate`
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
  const char* name = "";

  constexpr bool operator==(const Instruction& other) const {
    return immediate == other.immediate && code == other.code && layout == other.layout && slot == other.slot &&
           a == other.a && b == other.b && c == other.c && type == other.type && per_line == other.per_line &&
           store == other.store;
  }
};

enum class KernelKind : std::uint8_t {
  // These have instructions.
  map,        // over `domain.length` elements
  reduction,  // along each line of `domain`
  product,    // batched matmul of `type`, with an epilogue

  check,          // slots: indices of `source` type, checked copy of `type`; `a` is the bound, `b` the `Checked`
  scatter,        // slots: updates, `a` indices of `source` type, table of shape `domain`
  copy,           // slots: from, to; `domain.length` bytes
  collective,     // slots: input and output of each segment; `a`, `b` and `c` are its nodes'
  replica_index,  // slot: result; `a` is the mesh axes
  replica_count,  // likewise
};

constexpr bool is_fused(KernelKind kind) { return kind <= KernelKind::product; }
/// Whether it can fail, because of the data or of another replica.
constexpr bool can_fail(KernelKind kind) { return kind == KernelKind::check || kind == KernelKind::collective; }

/// What a kernel computes, without where. Equal layers therefore share one.
struct Kernel {
  KernelKind kind = KernelKind::map;
  Domain domain;
  DType type = DType::f32;
  DType source = DType::f32;
  std::int64_t a = 0;
  std::int64_t b = 0;
  std::int64_t c = 0;
  int slots = 0;
  int instruction_count = 0;
  int first_instruction = 0;
};

inline constexpr int workspace_binding = -1;

/// The memory behind one slot of one launch.
struct Place {
  int binding = workspace_binding;
  Index offset = 0;  ///< In bytes.
  Index count = 0;
  DType type = DType::f32;
  bool written = false;

  constexpr Index bytes() const { return count * size_of(type); }
  void* address(char* workspace, void* const* bindings) const {
    return binding == workspace_binding ? workspace + offset : bindings[binding];
  }
};

struct Launch {
  int kernel = 0;
  int first_place = 0;
};

/// No launch has more slots.
inline constexpr int max_slots = 256;

/// The planner's product. It holds allocations, so it cannot outlive constant evaluation until it is frozen.
struct Plan {
  List<Kernel> kernels;
  List<Instruction> instructions;
  Interned<Layout> layouts{31};
  List<Launch> launches;
  List<Place> places;
  Index workspace_bytes = 0;
};

}  // namespace weft::detail
