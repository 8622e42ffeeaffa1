// NVTX's ranges.
#include <nvtx3/nvToolsExt.h>

#include "machine.hpp"

namespace {
thread_local int depth = 0;
}

int nvtxRangePushA(const char* message) {
  using weft::simulator::detail::machine;
  const std::scoped_lock lock(machine().mutex);
  ++machine().counters.ranges[message];
  return depth++;
}

int nvtxRangePop() { return --depth; }
