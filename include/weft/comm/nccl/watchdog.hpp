// Waiting for GPUs and for NCCL, in a way that a deadline or any replica's failure can end.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "weft/comm/fatal.hpp"
#include "weft/runtime/running_clock.hpp"
#include "weft/runtime/yield.hpp"

namespace weft::detail::nccl {

/// All the replicas of a process share one.
class Watchdog {
 public:
  explicit Watchdog(std::chrono::milliseconds timeout) : timeout_(checked_timeout(timeout, "NcclOptions::timeout")) {}

  /// Makes every `check` and `wait_until` throw `message`, until `reset`. The first message stays.
  void raise(std::string_view message) {
    const std::scoped_lock lock(mutex_);
    if (raised_) return;
    message_ = message;
    raised_ = true;
  }

  bool raised() const { return raised_; }
  void check() const {
    if (!raised_) return;
    const std::scoped_lock lock(mutex_);
    throw Error(message_);
  }

  /// Call it only while no replica is running.
  void reset() { raised_ = false; }

  /// Polls `done`. `awaited` completes "waiting for ...".
  template <class Done>
  void wait_until(const Done& done, int rank, std::string_view awaited) const {
    // Success does not skip the check: a peer's aborted kernels send junk, which can let this replica's finish.
    const auto checked = [&] {
      const bool finished = done();
      check();
      return finished;
    };
    wait_through_failures(checked, rank, awaited);
  }

  /// The same, but only the deadline can end it.
  template <class Done>
  void wait_through_failures(const Done& done, int rank, std::string_view awaited) const {
    using namespace std::chrono;
    const auto start = RunningClock::now();
    while (!done()) {
      const auto waited = duration_cast<microseconds>(RunningClock::now() - start);
      if (duration_cast<milliseconds>(waited) >= timeout_) {
        fail("replica ", rank, " timed out after ", timeout_.count(), " ms, waiting for ", awaited,
             ". If that is slow and not stuck, raise NcclOptions::timeout");
      }
      // A sleep takes at least tens of microseconds, so a short wait only yields.
      if (waited < milliseconds(10) && try_yield()) continue;
      std::this_thread::sleep_for(std::min(waited / 200, microseconds(1000)));
    }
  }

 private:
  std::chrono::milliseconds timeout_;
  mutable std::mutex mutex_;
  std::string message_;
  std::atomic<bool> raised_ = false;
};

}  // namespace weft::detail::nccl
