// A joinable thread. Unlike `std::thread`, it may be abandoned in a child process, and it instantiates no templates.
#pragma once

#include <pthread.h>

#include "weft/core/error.hpp"

namespace weft::detail {

/// Its destructor does nothing: the owner joins a thread that it has started, unless `fork` has left that behind.
class Thread {
 public:
  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  /// Runs `body(argument)`, which must not throw.
  void start(void (*body)(void*), void* argument) {
    body_ = body;
    argument_ = argument;
    const int error = pthread_create(&handle_, nullptr, enter, this);
    if (error != 0) fail("could not start a thread (errno ", error, "). Use fewer threads, or raise `ulimit -u`");
  }

  void join() const { pthread_join(handle_, nullptr); }

 private:
  static void* enter(void* self) noexcept {
    const Thread& thread = *static_cast<const Thread*>(self);
    thread.body_(thread.argument_);
    return nullptr;
  }

  pthread_t handle_{};
  void (*body_)(void*) = nullptr;
  void* argument_ = nullptr;
};

}  // namespace weft::detail
