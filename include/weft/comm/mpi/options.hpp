// The options of the `Mpi` transport.
#pragma once

#include <chrono>
#include <optional>

#include "weft/comm/buckets.hpp"
#include "weft/comm/mpi/runtime.hpp"

namespace weft {

struct MpiOptions {
  /// Its ranks become the replicas. Weft works on a duplicate, so the original stays the caller's to use and to free.
  MPI_Comm communicator = MPI_COMM_WORLD;
  /// How long a rank waits for its peers before it ends the job.
  std::chrono::milliseconds timeout = detail::default_timeout;
  /// Whether ranks compare their calls before each collective and at the end of each run. Without that, a mismatch
  /// gives a timeout or a wrong answer.
  bool check_mismatches = true;
  /// The most data in one of Weft's own messages. Large segments are cut into pieces of a bounded number of chunks, and
  /// small ones packed, so it also bounds extra memory.
  Index chunk_bytes = detail::default_chunk_bytes;
  /// Whether collectives travel while a step computes. By default they do in groups that span hosts. On one host the
  /// same cores would do the copying either way.
  std::optional<bool> overlap = std::nullopt;
  /// Whether large collectives go to MPI's own non-blocking ones. By default they do in groups of four or more ranks
  /// that span hosts.
  std::optional<bool> native_collectives = std::nullopt;
};

}  // namespace weft
