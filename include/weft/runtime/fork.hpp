// Tells an object that it has been copied into a child process, where its threads do not exist.
#pragma once

#include <pthread.h>

#include <atomic>

namespace weft::detail {

/// Remembers the process that made it, with no system call to check it.
class ProcessMark {
 public:
  ProcessMark() {
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  }

  bool is_inherited() const { return forks_ != forks.load(std::memory_order_relaxed); }

 private:
  static inline std::atomic<unsigned> forks = 0;  ///< Between the program's first process and this one.

  unsigned forks_ = forks;
};

}  // namespace weft::detail
