// The error messages that all transports share.
#pragma once

#include <string>
#include <string_view>

#include "weft/core/shape.hpp"

namespace weft::detail {

[[gnu::cold]] inline std::string disagreement(std::string_view first_call, Index other, std::string_view other_call) {
  return text("replicas disagree on a collective: replica 0 called ", first_call, " and replica ", other, " called ",
              other_call);
}

[[gnu::cold]] inline std::string early_return(Index caller, std::string_view call, Index absent) {
  return text("replica ", caller, " called ", call, ", but replica ", absent, " returned without calling it");
}

[[noreturn]] inline void refuse_second_run() {
  fail("a strategy runs one function at a time, and this one is already running");
}

inline Index checked_chunk_bytes(Index bytes, std::string_view option) {
  if (bytes < 1) fail(option, " must be positive, and is ", bytes);
  return bytes;
}

}  // namespace weft::detail
