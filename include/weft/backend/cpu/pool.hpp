// The threads that share a large kernel.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "weft/backend/cpu/balanced_team.hpp"
#include "weft/backend/cpu/entry.hpp"
#include "weft/core/box.hpp"
#include "weft/core/error.hpp"
#include "weft/plan/backend.hpp"

namespace weft::detail::cpu {

/// How many threads this process computes on: `WEFT_THREADS`, or else one for each core.
[[gnu::noinline]] inline int thread_budget() {
  const char* const setting = std::getenv("WEFT_THREADS");  // NOLINT(concurrency-mt-unsafe): Weft never sets it
  if (setting == nullptr || *setting == '\0') return available_cores();
  int threads = 0;
  const char* next = setting;
  for (; *next >= '0' && *next <= '9' && threads <= 4096; ++next) threads = 10 * threads + (*next - '0');
  if (*next != '\0' || threads < 1 || threads > 4096) {
    fail("WEFT_THREADS is \"", setting, "\", but must be a whole number from 1 to 4096");
  }
  return threads;
}

class Pool {
 public:
  /// Uses the threads that the whole process shares, whenever they are free.
  Pool() = default;
  /// Has threads of its own, started when a kernel first needs them.
  explicit Pool(int threads) : own_threads_(threads) {}

  /// A plan that is worth waking the threads for also shares its smaller kernels.
  static constexpr bool is_worth_waking(const PlanView& plan, std::span<const Entry> entries) {
    bool any_large = false;
    for (const Entry& entry : entries) any_large = any_large || entry.work.cost >= worth_sharing;
    return any_large && plan.total([&](int kernel) { return entries[kernel].work.cost; }) >= worth_waking;
  }

  /// `addresses` has room for the `scratch_slots` after its `slots`.
  template <bool Shares>
  void run(const Entry& kernel, void** addresses, int slots) {
    int threads = 1;
    if constexpr (Shares) threads = kernel.work.cost >= worth_sharing ? team().size() : 1;
    char* const memory = scratch(kernel.common_bytes + threads * kernel.own_bytes);
    addresses[slots + common_scratch] = memory;
    addresses[slots + own_scratch] = memory + kernel.common_bytes;
    for (const Work* work : {&kernel.work, &kernel.sequel}) {
      if constexpr (Shares) {
        const bool large = threads > 1 && work->cost >= worth_sharing && work->units > work->grain;
        if (large && try_sharing(*work, addresses, slots, kernel.own_bytes)) continue;
      }
      if (work->run != nullptr) work->run(addresses, 0, work->units);
    }
  }

 private:
  /// Some tens of microseconds of work, and a few.
  static constexpr Index worth_waking = 1 << 20;
  static constexpr Index worth_sharing = 1 << 16;

  /// It belongs to the calling thread, so that an eager expression finds it ready too.
  static char* scratch(Index bytes) {
    thread_local Workspace kept;
    return kept.reserve(bytes, host_memory);
  }

  bool try_sharing(const Work& work, void* const* addresses, int slots, Index own_bytes) {
    return team().try_divide(ceil_div(work.units, work.grain), [=](int member, Index first, Index last) {
      void* own[max_slots + scratch_slots];
      std::memcpy(static_cast<void*>(own), static_cast<const void*>(addresses),
                  (slots + scratch_slots) * sizeof(void*));
      own[slots + own_scratch] = static_cast<char*>(own[slots + own_scratch]) + member * own_bytes;
      if (first < last) work.run(own, first * work.grain, std::min(last * work.grain, work.units));
    });
  }

  BalancedTeam& team() {
    if (own_threads_ == 0) {
      static BalancedTeam shared(thread_budget());
      return shared;
    }
    return own_ ? *own_ : own_.emplace(own_threads_);
  }

  int own_threads_ = 0;
  Box<BalancedTeam> own_;
};

}  // namespace weft::detail::cpu
