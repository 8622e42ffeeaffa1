// The body of a fused GPU kernel: its steps, evaluated by one thread on a few consecutive elements.
#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/backend/cuda/faults.hpp"
#include "weft/backend/cuda/steps.hpp"
#include "weft/comm/communicator.hpp"

namespace weft::detail::cuda {

/// What one launch works on.
struct Call {
  void* const* addresses = nullptr;
  cudaStream_t stream = nullptr;
  /// For a launch that updates an argument after a check: it must do nothing if this is zero.
  const int* permit = nullptr;
  /// Room for what one launch passes to the next: a product to its epilogue, or partial sums, or sorted indices.
  void* scratch = nullptr;
  const Communicator* link = nullptr;
  GpuFault fault = {};  ///< Only a launch that can fail may report with it.
  Index length = 0;     ///< Of a map over a shard.
};

/// The same, as a kernel's argument.
template <int SlotCount>
struct Operands : Slots<SlotCount> {
  const int* permit;
  void* scratch;

  static Operands of(const Call& call) { return {Slots<SlotCount>::of(call.addresses), call.permit, call.scratch}; }

  /// What a step reads. The product has no slot.
  WEFT_INLINE const void* source(int slot) const { return slot >= 0 ? this->addresses[slot] : scratch; }
};

WEFT_INLINE bool is_forbidden(const int* permit) { return permit != nullptr && *permit == 0; }

inline constexpr int warp_size = 32;
inline constexpr int block_threads = 256;

template <class Action>
inline constexpr Index highest_address = 0;
template <class Action>
  requires Action::has_map
inline constexpr Index highest_address<Action> = Action::Indexing::layout.highest_address();

template <Index Size, int SlotCount, class... Steps>
struct Body {
  using Memory = Operands<SlotCount>;

  /// 32-bit arithmetic is much faster on a GPU. The margin covers the idle threads of the last block.
  using Position =
      std::conditional_t<std::max({Size, highest_address<typename Steps::Action>...}) < INT32_MAX - (1 << 20), int,
                         Index>;

  /// The elements in one wide access to the largest type in memory.
  static constexpr int widest =
      widest_access / std::max({2, (Steps::slot >= 0 || Steps::store >= 0 ? int{sizeof(typename Steps::Type)} : 0)...});
  static constexpr int last_stage = std::max({Steps::stage...});

  template <class S, int Width>
  using Held = Scalar<typename S::Type>[Width];

  template <int Width>
  using Values = Registers<Register<Steps::self, Held<Steps, Width>>...>;
  template <int Width>
  using Totals = Registers<RegisterIf<Steps::self, Held<Steps, Width>, Steps::code == Code::reduce>...>;
  template <int Width>
  using Carried = Registers<RegisterIf<Steps::self, Held<Steps, Width>, Steps::is_carried>...>;

  /// Evaluates one pass on the elements from `first`. Every read comes before any write, so outputs may be inputs.
  template <int Pass = 0, class File>
  WEFT_INLINE static void visit(const Memory& memory, Position first, File& values) {
    evaluate<(Steps::passes >> Pass & 1)...>(memory, first, values);
    (write<Only<Steps, (Steps::passes >> Pass & 1) && Steps::store != -1>>(memory.addresses, first, values), ...);
  }

  /// The same in a kernel of several passes, where `line` holds what belongs to the whole line.
  template <int Pass, class File, class Line, class Kept>
  WEFT_INLINE static void visit(const Memory& memory, Position first, File& values, Line& line, Kept& carried) {
    (copy<Only<Steps, Steps::per_line && Steps::stage <= Pass>::self>(line, values), ...);
    (copy<Only<Steps, (Steps::recalls >> Pass & 1)>::self>(carried, values), ...);
    visit<Pass>(memory, first, values);
    (copy<Only<Steps, Steps::is_carried && Steps::stage == Pass>::self>(values, carried), ...);
  }

  /// Evaluates what belongs to whole lines and precedes pass `Stage`, once their reductions are in `values`.
  template <int Stage, class File>
  WEFT_INLINE static void visit_lines(const Memory& memory, Position first, File& values) {
    evaluate<(Steps::per_line && Steps::stage == Stage && Steps::code != Code::reduce)...>(memory, first, values);
  }

  template <class File>
  WEFT_INLINE static void write_lines(const Memory& memory, Position first, File& values) {
    (write<Only<Steps, Steps::per_line && Steps::store != -1>>(memory.addresses, first, values), ...);
  }

  template <int Pass, class Sums>
  WEFT_INLINE static void clear(Sums& totals) {
    (clear_total<Only<Steps, Steps::total_pass == Pass>>(totals), ...);
  }

  template <int Pass, class File, class Sums>
  WEFT_INLINE static void accumulate(File& values, Sums& totals) {
    (add_to_total<Only<Steps, Steps::total_pass == Pass>>(totals, values), ...);
  }

  /// Has `Team::combine` join the totals of one pass with those of other threads.
  template <int Pass, class Team, class Sums, class File>
  WEFT_INLINE static void settle(Sums& totals, File& values) {
    (settle_total<Only<Steps, Steps::total_pass == Pass>, Team>(totals, values), ...);
  }

  /// The totals of a kernel of one pass, as they lie in scratch memory.
  template <int Width>
  static constexpr int totals_bytes = ((Steps::code == Code::reduce ? Width * widest_total : 0) + ...);

  template <class Sums>
  WEFT_INLINE static void save(Sums& totals, char* to) {
    (save_total<Only<Steps, Steps::code == Code::reduce>>(totals, to), ...);
  }

  template <class Sums>
  WEFT_INLINE static void accumulate_saved(const char* from, Sums& totals) {
    (add_saved_total<Only<Steps, Steps::code == Code::reduce>>(totals, from), ...);
  }

 private:
  template <bool... Due, class File>
  WEFT_INLINE static void evaluate(const Memory& memory, Position first, File& values) {
    ((Due ? act<Only<typename Steps::Action, Due>>(memory.source(Steps::slot), first, at<Steps::self>(values),
                                                   at<Steps::a>(values), at<Steps::b>(values), at<Steps::c>(values))
          : void()),
     ...);
  }
};

/// Runs `K::block` for each block of the grid.
template <class K>
__global__ void __launch_bounds__(K::threads) fused_kernel(const typename K::Memory memory) {
  if (!is_forbidden(memory.permit)) K::block(memory, static_cast<int>(blockIdx.x));
}

template <class K>
void launch_fused(const Call& call) {
  launch(fused_kernel<K>, K::blocks, K::threads, call.stream, K::Memory::of(call));
}

}  // namespace weft::detail::cuda
