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

  /// Synchronizes with the other replicas on the host, and throws unless all are about to enqueue the same `calls` with
  /// the same `variant`. It precedes each step, because a collective that reaches a GPU without its peers can only be
  /// aborted. Returns the bits of `choices` that every replica has set.
  virtual unsigned agree(std::span<const Collective> calls, int variant, unsigned choices) = 0;

  /// Puts a collective on device memory into `stream()`, which may be capturing. It allocates nothing, and so refuses
  /// what plans never ask for: reducing 16-bit values, a reduce-scatter of floats by min or max, and receiving with no
  /// output.
  virtual void enqueue(const Collective& call) = 0;

  /// Says that all the calls agreed on are on the GPU, so a later failure of this replica need not abort them. From
  /// `agree` until then a peer's collective may be waiting for this one, so nothing may wait for a GPU in the driver.
  virtual void note_launched() {}

  /// Destroys the CUDA graphs that captured collectives, since a connection cannot be aborted or replaced while one
  /// exists. The transport calls it in the replica's job, or while none runs. The back end sets it, and clears it when
  /// it is destroyed.
  std::function<void()> drop_graphs;
};

}  // namespace weft
