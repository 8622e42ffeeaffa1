// What the CUDA back end asks of a transport, beyond the blocking collectives of `Communicator`.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <span>

#include "weft/comm/communicator.hpp"
#include "weft/runtime/cuda/device_stream.hpp"

namespace weft {

/// Its `wait(event)` may be called after a job has returned, and by any thread, since steps outlast their calls.
class DeviceCommunicator : public Communicator, public detail::cuda::Supervisor {
 public:
  using Communicator::Communicator;

  /// The replica's GPU, which is current whenever its job runs.
  virtual int device() const = 0;

  /// The one stream on which all of this replica's collectives run.
  virtual cudaStream_t stream() const = 0;

  /// Meets the other replicas on the host, and throws unless all are about to enqueue the same `calls`. A collective
  /// that reaches a GPU without its peers can only be aborted, so this comes before each step. `variant` must match
  /// too. Returns the bits of `choices` that every replica has set.
  virtual unsigned agree(std::span<const Collective> calls, int variant, unsigned choices) = 0;

  /// Puts a collective on device memory into `stream()`, which may be capturing. It allocates nothing, and so refuses
  /// what plans never ask for: reducing halves, a reduce-scatter of floats by min or max, and receiving with no output.
  virtual void enqueue(const Collective& call) = 0;

  /// Says that all the calls agreed on are on the GPU, so a later failure of this replica need not abort them. From
  /// `agree` until then a peer's collective may be waiting for this one, so nothing may wait for a GPU in the driver.
  virtual void note_launched() {}

  /// Called before the transport aborts or replaces its connections, which cannot go while a graph that captured them
  /// exists: in the replica's job, or while it has none. The back end sets it, and clears it when it is destroyed.
  std::function<void()> drop_graphs;
};

}  // namespace weft
