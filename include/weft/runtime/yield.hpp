// Yielding with backoff. Another waiter gives the core back at once, but a busy process keeps it for a time slice.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace weft::detail {

/// Forbids yielding for a while after a slow yield. The pause grows if the next yield is slow too.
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
  static constexpr Clock::duration slow = std::chrono::milliseconds(1);
  static constexpr Clock::duration soon = std::chrono::milliseconds(10);
  static constexpr Clock::duration shortest_pause = std::chrono::milliseconds(1);
  static constexpr Clock::duration longest_pause = std::chrono::milliseconds(256);

  Clock::duration pause_ = shortest_pause;
  Clock::time_point resumes_;
};

/// Returns false without yielding if the caller should sleep instead: the scheduler prefers a thread that wakes from
/// sleep to a busy one.
[[nodiscard]] inline bool try_yield() {
  thread_local YieldBackoff backoff;
  const auto left = YieldBackoff::Clock::now();
  if (!backoff.allows(left)) return false;
  std::this_thread::yield();
  backoff.record(left, YieldBackoff::Clock::now());
  return true;
}

}  // namespace weft::detail
