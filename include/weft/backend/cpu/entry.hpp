// What the executor knows of a CPU kernel.
#pragma once

#include "weft/comm/communicator.hpp"
#include "weft/plan/plan.hpp"
#include "weft/simd/vector_width.hpp"

namespace weft::detail::cpu {

/// A number of independent units of work. How they are shared among threads changes no result.
struct Work {
  void (*run)(void* const* addresses, Index first_unit, Index last_unit) = nullptr;
  Index units = 1;
  Index cost = 0;   ///< Roughly, in operations on one element.
  Index grain = 1;  ///< Threads divide the units at multiples of this.
};

struct Entry {
  Work work = {};
  Index own_bytes = 0;     ///< Of scratch memory for each thread,
  Index common_bytes = 0;  ///< and for all together. Both are multiples of a cache line.
  Work sequel = {};        ///< Begins when all of `work` is done.
  /// In place of `work`, for a kernel that asks about the replica's place in the mesh.
  void (*on_replica)(const Communicator&, void* const* addresses) = nullptr;
};

/// The header of an operation's kernel specializes this with `entry(kernel)`, or with `entry<SlotCount,
/// Steps...>(kernel)` if it takes an epilogue. Only a program that can use the operation then has to read that header.
template <class Op>
struct OperationKernel {
  static constexpr bool is_missing = true;
};

/// The addresses that follow those of a kernel's slots.
inline constexpr int own_scratch = 0;
inline constexpr int common_scratch = 1;
inline constexpr int scratch_slots = 2;

/// A long sum down the rows of an array is made in this many parts, whatever the number of threads. Each thread then
/// reads the rows that it has just written.
constexpr Index parts_for(Index rows, Index result_bytes) { return rows >= 512 && result_bytes <= (256 << 10) ? 4 : 1; }

}  // namespace weft::detail::cpu
