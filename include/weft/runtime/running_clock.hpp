// The clock of timeouts, which stands still while the process is suspended.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace weft::detail {

/// No system clock leaves out SIGSTOP, a debugger and a frozen container alike. So this one counts at most
/// `longest_gap` between two readings in the process, and whoever waits reads it at least once in each `slice`.
class RunningClock {
 public:
  // NOLINTBEGIN(readability-identifier-naming): as in the standard library
  using duration = std::chrono::steady_clock::duration;
  using time_point = std::chrono::time_point<RunningClock, duration>;
  // NOLINTEND(readability-identifier-naming)

  static constexpr std::chrono::milliseconds slice{25};
  static constexpr std::chrono::milliseconds longest_gap{100};

  static time_point now() {
    duration::rep before = last_reading;
    duration::rep reading = 0;
    do {
      reading = std::chrono::steady_clock::now().time_since_epoch().count();
    } while (!last_reading.compare_exchange_weak(before, reading));
    return time_point(duration(elapsed += std::min(reading - before, duration(longest_gap).count())));
  }

  /// Whether `ready` came to hold before the deadline.
  template <class Predicate>
  static bool wait_until(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, time_point deadline,
                         const Predicate& ready) {
    while (!ready()) {
      const duration left = deadline - now();
      if (left <= duration::zero()) return false;
      changed.wait_for(lock, std::min(left, duration(slice)));
    }
    return true;
  }

 private:
  static inline std::atomic<duration::rep> last_reading = 0;
  static inline std::atomic<duration::rep> elapsed = 0;
};

}  // namespace weft::detail
