// What a user tells a parameter server, and what it reports.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>

#include "weft/comm/fatal.hpp"
#include "weft/core/function_ref.hpp"

namespace weft {

struct ParameterServerOptions {
  int servers = 1;
  /// 0 means one for each core, or for each MPI rank that the coordinator and the servers leave.
  int workers = 0;
  /// The most updates that a server may apply between a task's first pull and that task's own update.
  std::optional<int> max_staleness = std::nullopt;
  /// How many tasks may wait for a worker before `schedule` blocks.
  int queue_capacity = 256;
  /// How long a worker may take over a task before the task goes to another.
  std::chrono::milliseconds task_timeout = detail::default_timeout;
  /// A task that has lost this many workers is an error.
  int max_attempts = 10;
};

/// What has become of the tasks of one coordinator.
struct TaskCounts {
  std::int64_t scheduled = 0;
  std::int64_t completed = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t applied = 0;        ///< Completed tasks that pushed. Every server has applied each once.
  std::int64_t retried = 0;        ///< Attempts that were given up, and queued again.
  std::int64_t max_staleness = 0;  ///< The greatest that a server has seen.
};

namespace detail::ps {

/// `options`, checked and with the number of workers settled.
inline ParameterServerOptions checked(ParameterServerOptions options, FunctionRef<int(int taken)> spare_nodes) {
  const auto require = [](const char* name, int value, int least, int most = std::numeric_limits<int>::max()) {
    if (value < least) fail("ParameterServerOptions::", name, " must be at least ", least, ", and is ", value);
    if (value > most) fail("ParameterServerOptions::", name, " must be at most ", most, ", and is ", value);
  };
  constexpr int max_nodes = 1 << 14;
  require("servers", options.servers, 1, max_nodes);
  require("workers", options.workers, 0, max_nodes);
  require("max_staleness", options.max_staleness.value_or(0), 0);
  require("queue_capacity", options.queue_capacity, 1);
  require("max_attempts", options.max_attempts, 1);
  options.task_timeout = checked_timeout(options.task_timeout, "ParameterServerOptions::task_timeout");
  if (options.workers == 0) options.workers = std::max(1, spare_nodes(1 + options.servers));
  return options;
}

}  // namespace detail::ps
}  // namespace weft
