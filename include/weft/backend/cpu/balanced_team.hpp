// Threads that divide each kernel in proportion to their recent speeds.
//
// Cores differ, by design or because of what else runs on them. Stealing work would even that out too, but here each
// thread gets the same part of one kernel after another, and so finds its rows in its own cache.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <mutex>

#include "weft/core/fixed_array.hpp"
#include "weft/core/shape.hpp"
#include "weft/runtime/team.hpp"
#include "weft/simd/vector_width.hpp"

namespace weft::detail::cpu {

class BalancedTeam {
 public:
  using Job = FunctionRef<void(int member, Index first, Index last)>;

  explicit BalancedTeam(int size) : team_(size), starts_(size + 1), paces_(size) {
    starts_[size] = 1;
    rebalance();
  }

  int size() const { return team_.size(); }

  /// Calls `job` on consecutive parts of [0, count). Returns false, having done nothing, if the team is in use.
  [[nodiscard]] bool try_divide(Index count, Job job) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    const auto work = [this, count, job](int member) {
      const auto start = [&](int of) { return std::lround(starts_[of] * static_cast<double>(count)); };
      const auto began = Clock::now();
      job(member, start(member), start(member + 1));
      paces_[member].busy += Clock::now() - began;
    };
    if (!lock || !team_.try_run(work)) return false;
    if (paces_[0].busy > period) rebalance();
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::duration period = std::chrono::milliseconds(2);

  struct alignas(64) Pace {
    Clock::duration busy{};  ///< Since the last change of shares.
    double speed = 1;        ///< Relative to the first member's.
  };

  /// Goes half way to the shares that would have taken equal times. No thread counts as several times another.
  [[gnu::noinline]] void rebalance() {
    double total = 0;
    for (Pace& pace : paces_) {
      if (pace.busy.count() > 0) {
        const double ratio = static_cast<double>(paces_[0].busy.count()) / static_cast<double>(pace.busy.count());
        pace.speed = std::clamp(pace.speed * std::sqrt(ratio), 0.4, 2.5);
      }
      total += pace.speed;
    }
    for (int member = 1; member < size(); ++member)
      starts_[member] = starts_[member - 1] + paces_[member - 1].speed / total;
    for (Pace& pace : paces_) pace.busy = {};
  }

  Team team_;
  std::mutex mutex_;
  FixedArray<double> starts_;  ///< Where each member's part begins, from 0 to 1.
  FixedArray<Pace> paces_;
};

}  // namespace weft::detail::cpu
