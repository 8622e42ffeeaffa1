// Yielding the core while it pays. Another waiter soon gives it back, but a busy process keeps it for a time slice.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace weft::detail {

/// Forbids yields for a while after a slow one, and for longer each time that the next comes as slow.
class YieldBackoff {
 public:
  using Clock = std::chrono::steady_clock;

  bool allows(Clock::time_point now) const { return now >= resumes_; }

  void record(Clock::time_point left, Clock::time_point returned) {
    if (returned - left < slow) return;
    pause_ = left - resumes_ < soon ? std::min(4 * pause_, longest_pause) : shortest_pause;
    resumes_ = returned + pause_;
  }

 private:
  static constexpr std::chrono::milliseconds slow{1};
  static constexpr std::chrono::milliseconds soon{10};
  static constexpr std::chrono::milliseconds shortest_pause{1};
  static constexpr std::chrono::milliseconds longest_pause{256};

  std::chrono::milliseconds pause_ = shortest_pause;
  Clock::time_point resumes_;
};

/// Returns false, having done nothing, if the caller had better sleep: a thread that wakes goes ahead of a busy one.
[[nodiscard]] inline bool try_yield() {
  thread_local YieldBackoff backoff;
  const auto left = YieldBackoff::Clock::now();
  if (!backoff.allows(left)) return false;
  std::this_thread::yield();
  backoff.record(left, YieldBackoff::Clock::now());
  return true;
}

}  // namespace weft::detail
