// A background thread that works through numbered steps, a bounded distance ahead of the thread that uses them.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "weft/core/error.hpp"
#include "weft/core/function_ref.hpp"
#include "weft/core/shape.hpp"
#include "weft/runtime/fork.hpp"
#include "weft/runtime/thread.hpp"

namespace weft::detail {

/// Calls `work(step)` for each step below `steps`, while fewer than `depth` are done and not yet released.
class ReadAhead {
 public:
  /// `work` must outlive it.
  ReadAhead(FunctionRef<void(Index)> work, Index steps, int depth) : work_(work), steps_(steps), depth_(depth) {
    thread_.start([](void* self) { static_cast<ReadAhead*>(self)->serve(); }, this);
  }
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  /// Waits for the step in progress, and starts no other.
  ~ReadAhead() {
    if (process_.is_inherited()) {  // The thread is not here to be woken or joined, so this forgets it.
      std::construct_at(&changed_);
      return;
    }
    update([this] { stopping_ = true; });
    thread_.join();
  }

  /// Waits until a step is done, or throws what its work threw. A step out of order restarts the work there.
  void await(Index step) {
    if (process_.is_inherited()) fail("a pass that prefetches cannot go on after fork. Call distribute in the child");
    std::unique_lock lock(mutex_);
    if (step != wanted_) {
      wanted_ = none;
      while (working_) changed_.wait(lock);
      wanted_ = done_ = step;
      failure_ = nullptr;
      changed_.notify_all();
    }
    while (done_ <= step && !failure_) changed_.wait(lock);
    if (done_ > step) return;
    wanted_ = none;
    std::rethrow_exception(failure_);
  }

  /// Lets the work overwrite what it made for the awaited step.
  void release() {
    update([this] { ++wanted_; });
  }

 private:
  static constexpr Index none = -1;

  template <class Change>
  void update(const Change& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  bool has_work() const { return wanted_ != none && !failure_ && done_ < std::min(wanted_ + depth_, steps_); }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      while (!stopping_ && !has_work()) changed_.wait(lock);
      if (stopping_) return;
      working_ = true;
      const Index step = done_;
      lock.unlock();
      std::exception_ptr failure = attempt(step);
      lock.lock();
      working_ = false;
      failure_ = std::move(failure);
      if (!failure_) ++done_;
      changed_.notify_all();
    }
  }

  std::exception_ptr attempt(Index step) noexcept {
    try {
      work_(step);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  ProcessMark process_;
  FunctionRef<void(Index)> work_;
  Index steps_;
  int depth_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Index wanted_ = 0;  ///< The steps from here up to `done_` are ready.
  Index done_ = 0;
  std::exception_ptr failure_;  ///< Of step `done_`.
  bool working_ = false;
  bool stopping_ = false;
  Thread thread_;
};

}  // namespace weft::detail
