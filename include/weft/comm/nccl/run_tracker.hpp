// Tracks whether a run is under way. Steps outlast their runs, so another thread may be waiting for one, and it may use
// the connections only between runs.
#pragma once

#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "weft/core/function_ref.hpp"

namespace weft::detail::nccl {

class RunTracker {
 public:
  /// Calls `run`. Before and after it, throws any failure that another thread found and this one has not yet seen.
  void track(FunctionRef<void()> run) {
    begin();
    try {
      run();
    } catch (...) {
      static_cast<void>(end());  // The run's own failure tells the caller.
      throw;
    }
    if (const std::exception_ptr failure = end()) std::rethrow_exception(failure);
  }

  /// Calls `use` unless a run is under way. None begins meanwhile.
  void if_idle(FunctionRef<void()> use) {
    const std::scoped_lock lock(mutex_);
    if (under_way_ == 0) use();
  }

  /// Call it while handling an exception that aborted steps. If another thread launched them, its `track` throws the
  /// exception too.
  void note_failure() {
    const std::scoped_lock lock(mutex_);
    if (std::this_thread::get_id() != runner_) unreported_ = std::current_exception();
  }

 private:
  void begin() {
    const std::scoped_lock lock(mutex_);
    if (unreported_) std::rethrow_exception(std::exchange(unreported_, nullptr));
    if (under_way_++ == 0) runner_ = std::this_thread::get_id();
  }

  std::exception_ptr end() {
    const std::scoped_lock lock(mutex_);
    --under_way_;
    return std::exchange(unreported_, nullptr);
  }

  std::mutex mutex_;
  int under_way_ = 0;  ///< A second run counts until it is refused.
  std::thread::id runner_;
  std::exception_ptr unreported_;
};

}  // namespace weft::detail::nccl
