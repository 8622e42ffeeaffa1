// Waiting for a condition that another thread sets: first by spinning, then by yielding, and then asleep.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "weft/core/function_ref.hpp"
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
    if (!ready()) wait(ready, nullptr);
  }

  /// Returns whether it became ready in time.
  template <class Predicate>
  [[nodiscard]] bool wait_until(const Predicate& ready, std::chrono::milliseconds timeout) {
    return ready() || wait(ready, &timeout);
  }

  void notify_all() {
    if (sleepers_ != 0) wake();
  }

 private:
  static constexpr int yields = 500;

  /// One copy serves all predicates. An indirect call is far shorter than the pause between two of them.
  [[gnu::noinline]] bool wait(FunctionRef<bool()> ready, const std::chrono::milliseconds* timeout) {
    for (int attempt = 0; attempt < spins_ + yields; ++attempt) {
      if (attempt < spins_) {
        relax();
      } else if (!try_yield()) {
        break;
      }
      if (ready()) return true;
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    bool in_time = true;
    if (timeout != nullptr) {
      in_time = RunningClock::wait_until(woken_, lock, RunningClock::now() + RunningClock::duration(*timeout), ready);
    } else {
      while (!ready()) woken_.wait(lock);
    }
    --sleepers_;
    return in_time;
  }

  [[gnu::noinline]] void wake() {
    const std::scoped_lock lock(mutex_);
    woken_.notify_all();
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
