// The threads that share a large kernel.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "weft/backend/cpu/body.hpp"
#include "weft/core/error.hpp"
#include "weft/core/team.hpp"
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

  /// Announces a plan of this cost. One that is worth waking the threads for also shares its smaller kernels.
  void expect(Index cost) { shares_ = cost >= worth_waking; }

  /// `addresses` has room for one more than its `slots`.
  void run(const Entry& kernel, void** addresses, int slots) {
    const bool large = shares_ && kernel.cost >= worth_sharing && kernel.units > kernel.grain;
    if (large && try_sharing(kernel, addresses, slots)) return;
    if (kernel.scratch_bytes > 0) addresses[slots] = scratch(kernel.scratch_bytes);
    kernel.run(addresses, 0, kernel.units);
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

  bool try_sharing(const Entry& kernel, void* const* addresses, int slots) {
    Team& threads = team();
    const Index size = threads.size();
    if (size == 1) return false;
    char* const scratches = scratch(size * kernel.scratch_bytes);
    const auto start = [&](int member) {
      return std::min(ceil_div(kernel.units, kernel.grain) * member / size * kernel.grain, kernel.units);
    };
    return threads.try_run([&](int member) {
      void* own[max_slots + 1];
      *std::copy_n(addresses, slots, own) = scratches + member * kernel.scratch_bytes;
      kernel.run(own, start(member), start(member + 1));
    });
  }

  Team& team() {
    if (own_threads_ == 0) {
      static Team shared(thread_budget());
      return shared;
    }
    if (!own_) own_ = std::make_unique<Team>(own_threads_);
    return *own_;
  }

  int own_threads_ = 0;
  bool shares_ = false;
  std::unique_ptr<Team> own_;
};

}  // namespace weft::detail::cpu
