// Faults for saves to meet, and a wait for what a background thread does.
#pragma once

#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <string>
#include <thread>
#include <weft/core/function_ref.hpp>

#include "io/scratch.hpp"

namespace test {

/// While this lives, a write that takes a file past `bytes` fails, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

inline void flip_last_bit(const std::filesystem::path& file) {
  std::string bytes = read_file(file);
  bytes.back() ^= 1;
  write_file(file, bytes);
}

/// Whether `condition` comes to hold within 30 seconds.
inline bool eventually(weft::FunctionRef<bool()> condition) {
  for (int naps = 0; naps < 30'000 && !condition(); ++naps) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return condition();
}

}  // namespace test
