// A barrier that a thread can leave for good or cancel, which releases the others instead of hanging them.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "weft/runtime/event_count.hpp"

namespace weft::detail {

class Barrier {
 public:
  /// The number of arrivals that completes it.
  using Round = std::uint64_t;

  explicit Barrier(int threads) : threads_(static_cast<std::uint64_t>(threads)), event_(threads) {}

  /// A thread whose round did not complete must not arrive again.
  [[nodiscard]] Round arrive() {
    const std::uint64_t ticket = state_++;
    if (ticket >= cancelled) return never;
    const Round round = (ticket / threads_ + 1) * threads_;
    if (ticket + 1 == round) event_.notify_all();
    return round;
  }

  void wait(Round round) {
    event_.wait_until([&] { return settled(round); });
  }

  /// Whether the round was settled in time, one way or the other.
  [[nodiscard]] bool wait(Round round, std::chrono::milliseconds timeout) {
    return event_.wait_until([&] { return settled(round); }, timeout);
  }

  /// Whether every thread arrived. Once a round is settled, all get the same answer.
  bool completed(Round round) const {
    const std::uint64_t state = state_;
    if (state < cancelled) return state >= round;
    return round != never && (state - cancelled) >> latecomer_bits >= round / threads_;
  }

  /// Makes sure that the round never completes, unless it is settled already. Returns whether it did that.
  [[nodiscard]] bool cancel(Round round) {
    const std::uint64_t frozen = cancelled + ((round / threads_ - 1) << latecomer_bits);
    for (std::uint64_t state = state_; state < round;) {
      if (!state_.compare_exchange_weak(state, frozen)) continue;
      event_.notify_all();
      return true;
    }
    return false;
  }

  /// A thread that has left never arrives, so every round that it is missing from is settled as incomplete.
  void leave() {
    ++departures_;
    event_.notify_all();
  }

  /// Whether every thread left in time.
  [[nodiscard]] bool wait_until_empty(std::chrono::milliseconds timeout) {
    return event_.wait_until([&] { return departures_ == threads_; }, timeout);
  }

  /// Only while no thread uses the barrier.
  void reset() {
    state_.store(0, std::memory_order_relaxed);
    departures_.store(0, std::memory_order_relaxed);
  }

 private:
  // The state counts arrivals. After `cancel` it holds that bit, then the number of completed rounds, and in its low
  // bits room for the increments of threads that arrive late.
  static constexpr std::uint64_t cancelled = std::uint64_t{1} << 63;
  static constexpr int latecomer_bits = 16;
  static constexpr Round never = cancelled;

  bool settled(Round round) const { return state_ >= round || departures_ > 0; }

  std::uint64_t threads_;
  EventCount event_;
  alignas(64) std::atomic<std::uint64_t> state_ = 0;
  std::atomic<std::uint64_t> departures_ = 0;
};

}  // namespace weft::detail
