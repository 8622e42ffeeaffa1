// The clock of timeouts, which stands still while the process is suspended.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "weft/core/function_ref.hpp"

namespace weft::detail {

/// No system clock stops for SIGSTOP, a debugger and a frozen container alike. This one adds at most `longest_gap`
/// between two readings in the process, so a suspension hardly counts. A waiting thread reads it once in each `slice`.
class RunningClock {
 public:
  // NOLINTBEGIN(readability-identifier-naming): as in the standard library
  using duration = std::chrono::steady_clock::duration;
  using time_point = std::chrono::time_point<RunningClock, duration>;
  // NOLINTEND(readability-identifier-naming)

  static constexpr duration slice = std::chrono::milliseconds(25);
  static constexpr duration longest_gap = std::chrono::milliseconds(100);

  static time_point now() {
    duration::rep before = last_reading;
    duration::rep reading = 0;
    do {
      reading = std::chrono::steady_clock::now().time_since_epoch().count();
    } while (!last_reading.compare_exchange_weak(before, reading));
    return time_point(duration(elapsed += std::min(reading - before, longest_gap.count())));
  }

  /// Waits until `ready` holds or the deadline passes, and returns whether it holds.
  static bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, time_point deadline,
                         FunctionRef<bool()> ready) {
    while (!ready()) {
      const duration left = deadline - now();
      if (left.count() <= 0) return false;
      changed.wait_until(lock, std::chrono::steady_clock::now() + (left < slice ? left : slice));
    }
    return true;
  }

 private:
  static inline std::atomic<duration::rep> last_reading = 0;
  static inline std::atomic<duration::rep> elapsed = 0;
};

}  // namespace weft::detail
