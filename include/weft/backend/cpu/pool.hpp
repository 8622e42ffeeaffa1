// The threads that share a large kernel.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>

#include "weft/backend/cpu/balanced_team.hpp"
#include "weft/backend/cpu/entry.hpp"
#include "weft/core/error.hpp"
#include "weft/plan/backend.hpp"

namespace weft::detail::cpu {

/// How many threads this process computes on: `WEFT_THREADS`, or else one for each core.
inline int thread_budget() {
  const char* const setting = std::getenv("WEFT_THREADS");  // NOLINT(concurrency-mt-unsafe): Weft never sets it
  if (setting == nullptr || *setting == '\0') return available_cores();
  const std::string_view digits = setting;
  int threads = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), threads);
  if (error != std::errc{} || *end != '\0' || threads < 1 || threads > 4096) {
    fail("WEFT_THREADS is \"", digits, "\", but must be a whole number from 1 to 4096");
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
  static constexpr bool is_worth_waking(std::span<const Launch> launches, std::span<const Entry> entries) {
    Index cost = 0;
    for (const Launch& launch : launches) cost += entries[launch.kernel].work.cost;
    return cost >= worth_waking;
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
      std::copy_n(addresses, slots + scratch_slots, own);
      own[slots + own_scratch] = static_cast<char*>(own[slots + own_scratch]) + member * own_bytes;
      if (first < last) work.run(own, first * work.grain, std::min(last * work.grain, work.units));
    });
  }

  BalancedTeam& team() {
    if (own_threads_ == 0) {
      static BalancedTeam shared(thread_budget());
      return shared;
    }
    if (!own_) own_ = std::make_unique<BalancedTeam>(own_threads_);
    return *own_;
  }

  int own_threads_ = 0;
  std::unique_ptr<BalancedTeam> own_;
};

}  // namespace weft::detail::cpu
