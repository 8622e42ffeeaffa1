// Waiting for another thread: spin while the answer is probably near, then yield, then sleep.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "weft/runtime/cores.hpp"
#include "weft/runtime/running_clock.hpp"
#include "weft/runtime/yield.hpp"

namespace weft::detail {

class EventCount {
 public:
  /// With more `threads` than cores, spinning would only keep the awaited thread off the core.
  explicit EventCount(int threads) : spins_(threads <= available_cores() ? 200 : 0) {}

  /// `ready` must read sequentially consistent atomics, whose writers call `notify_all` afterwards.
  template <class Predicate>
  void wait_until(const Predicate& ready) {
    if (poll(ready)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    woken_.wait(lock, ready);
    --sleepers_;
  }

  /// Whether it became ready in time.
  template <class Predicate>
  [[nodiscard]] bool wait_until(const Predicate& ready, std::chrono::milliseconds patience) {
    return poll(ready) || sleep_until(ready, patience);
  }

  void notify_all() {
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    woken_.notify_all();
  }

 private:
  static constexpr int yields = 500;

  template <class Predicate>
  bool poll(const Predicate& ready) const {
    for (int attempt = 0; attempt < spins_ + yields; ++attempt) {
      if (ready()) return true;
      if (attempt < spins_) {
        relax();
      } else if (!try_yield()) {
        break;
      }
    }
    return false;
  }

  /// Kept out of line, so that the quick path stays small enough to inline.
  template <class Predicate>
  [[gnu::noinline]] bool sleep_until(const Predicate& ready, std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    const bool in_time = RunningClock::wait_until(woken_, lock, RunningClock::now() + patience, ready);
    --sleepers_;
    return in_time;
  }

  static void relax() {
#if defined(__x86_64__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  int spins_;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable woken_;
};

}  // namespace weft::detail
