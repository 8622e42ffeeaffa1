// Turns SIGTERM and SIGINT into a request to stop, for as long as a `StopRequest` exists.
#pragma once

#include <signal.h>  // NOLINT(modernize-deprecated-headers): sigaction is POSIX.

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>

namespace weft::detail {

/// A repeated signal ends the process, in case it is stuck. Several of these can exist at once, and all see each
/// signal. The last one to be destroyed restores the previous handlers.
class StopRequest {
 public:
  StopRequest() {
    const std::lock_guard lock(mutex);
    if (listeners++ > 0) return;
    interrupts = terminations = 0;
    for (std::size_t i = 0; i < signals.size(); ++i) {
      sigaction(signals[i], nullptr, &previous[i]);
      if (previous[i].sa_handler == SIG_IGN) continue;
      struct sigaction action{};
      action.sa_handler = handle_signal;
      sigemptyset(&action.sa_mask);
      action.sa_flags = SA_RESTART;
      sigaction(signals[i], &action, nullptr);
    }
  }

  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;

  ~StopRequest() {
    const std::lock_guard lock(mutex);
    if (--listeners > 0) return;
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &previous[i], nullptr);
  }

  bool was_made() const { return received != received_before_; }

 private:
  static_assert(std::atomic<unsigned>::is_always_lock_free);
  static constexpr std::array signals{SIGTERM, SIGINT};

  /// The second SIGINT ends the process, but only the third SIGTERM: the second is often a copy of the first, which a
  /// launcher has forwarded.
  static void handle_signal(int number) {
    ++received;
    if (number == SIGINT ? ++interrupts < 2 : ++terminations < 3) return;
    signal(number, SIG_DFL);
    raise(number);
  }

  static inline std::atomic<unsigned> received = 0;
  static inline std::atomic<unsigned> interrupts = 0;
  static inline std::atomic<unsigned> terminations = 0;
  static inline std::mutex mutex;
  static inline int listeners = 0;
  static inline std::array<struct sigaction, signals.size()> previous{};

  unsigned received_before_ = received;
};

}  // namespace weft::detail
