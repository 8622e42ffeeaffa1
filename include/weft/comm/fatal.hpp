// What transports share for failures that no exception can report, because a peer is stuck or out of reach.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"

namespace weft::detail {

inline constexpr std::chrono::milliseconds default_timeout = std::chrono::minutes(10);

/// How long a replica that is about to end the job gives its peers to stop as well.
inline constexpr std::chrono::milliseconds grace_period = std::chrono::seconds(5);

/// Capped, so that adding it to a clock cannot overflow.
inline std::chrono::milliseconds checked_timeout(std::chrono::milliseconds timeout, std::string_view option) {
  if (timeout.count() <= 0) fail(option, " must be positive, and is ", timeout.count(), " ms");
  constexpr std::chrono::milliseconds century = std::chrono::hours(24 * 365 * 100);
  return timeout < century ? timeout : century;
}

[[gnu::cold]] inline std::string message_of(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return text(error.what());
  } catch (...) {
    return text("an exception that is not a std::exception");
  }
}

[[gnu::cold]] inline void print_error(const std::string& message) {
  std::fflush(stdout);
  std::fprintf(stderr, "weft: %s\n", message.c_str());
  std::fflush(stderr);
}

/// Skips destructors, which would free memory that running threads use, or wait for those threads.
[[noreturn]] inline void end_process(const std::string& message) {
  print_error(message);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace weft::detail
