// Tells an object that it has been copied into a child process, where its threads do not exist.
#pragma once

#include <pthread.h>

#include <atomic>

namespace weft::detail {

/// Records which process made it. Checking that takes no system call.
class ProcessMark {
 public:
  ProcessMark() {
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  }

  bool is_inherited() const { return forks_ != forks.load(std::memory_order_relaxed); }

 private:
  static inline std::atomic<unsigned> forks =
      0;  ///< The number of forks between the program's first process and this one.

  unsigned forks_ = forks;
};

}  // namespace weft::detail
