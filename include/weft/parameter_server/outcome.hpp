// The state that a task's futures share with the coordinator: its result, or why it has none.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include "weft/core/error.hpp"

namespace weft {

/// What the future of a task throws if another's error came first. The task has had no effect on the variables.
class TaskCancelled : public Error {
 public:
  using Error::Error;
};

namespace detail::ps {

class Outcome {
 public:
  enum class State { pending, completed, failed, cancelled };

  /// `content` is the result's bytes, or else the reason that there is none.
  void settle(State state, std::string content) {
    const std::lock_guard lock(mutex_);
    state_ = state;
    content_ = std::move(content);
    settled_.notify_all();
  }

  bool is_settled() const {
    const std::lock_guard lock(mutex_);
    return state_ != State::pending;
  }

  const std::string& wait() const {
    std::unique_lock lock(mutex_);
    settled_.wait(lock, [&] { return state_ != State::pending; });
    if (state_ == State::failed) fail(content_);
    if (state_ == State::cancelled) throw TaskCancelled("weft: " + content_);
    return content_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable settled_;
  State state_ = State::pending;
  std::string content_;
};

}  // namespace detail::ps
}  // namespace weft
