// One GPU's end of the `Nccl` transport.
#pragma once

#include <exception>
#include <span>

#include "weft/comm/device_communicator.hpp"
#include "weft/comm/nccl/meeting.hpp"
#include "weft/comm/nccl/options.hpp"
#include "weft/comm/nccl/staging.hpp"

namespace weft::detail::nccl {

/// What the replicas of a process have in common.
struct Commons {
  Commons(int replicas, int first, const NcclOptions& options)
      : watchdog(options.timeout),
        first_rank(first),
        chunk_bytes(checked_chunk_bytes(options.chunk_bytes, "NcclOptions::chunk_bytes")),
        meeting(replicas, options.timeout) {}

  Watchdog watchdog;
  int first_rank;
  Index chunk_bytes;
  ncclUniqueId id{};
  Meeting meeting;
};

class alignas(64) Replica final : public DeviceCommunicator {
 public:
  /// `device` must be current.
  Replica(Commons& commons, const Topology& topology, int rank, int device)
      : DeviceCommunicator(topology, rank),
        commons_(commons),
        device_(device),
        stream_(cuda::make_stream()),
        staging_(device, commons.chunk_bytes, stream_.get()),
        connections_(topology, rank, commons.watchdog) {}

  int device() const override { return device_; }
  cudaStream_t stream() const override { return stream_.get(); }

  unsigned agree(std::span<const Collective> calls, int variant, unsigned choices) override {
    for (const Collective& call : calls) call.validate(topology());
    return meet({calls, variant, choices});
  }

  void enqueue(const Collective& call) override {
    owes_peers_ = true;
    abort_on_failure(stream(), [&] {
      call.validate(topology());
      const Part part = part_in(call);
      part.is_local() ? part.enqueue_locally(stream()) : part.enqueue(connections_, stream());
    });
  }

  void wait(cudaStream_t awaited) override {
    const auto finished = [&] {
      const cudaError_t status = cudaStreamQuery(awaited);
      if (status != cudaErrorNotReady) cuda::check(status, "running a step with collectives");
      connections_.check_health();
      return status == cudaSuccess;
    };
    abort_on_failure(awaited, [&] { commons_.watchdog.wait_until(finished, rank(), "its collectives to finish"); });
    owes_peers_ = false;
  }

  /// The segments may lie on the host or on any GPU. A call that is refused or mismatched writes nothing, but if a GPU
  /// or the network fails midway, the chunks that had already arrived stay in the outputs.
  void perform(const Collective& call) override {
    call.validate(topology());
    const Part part = part_in(call);
    // Allocation can wait for the GPUs, so it must not happen once a peer may have started.
    staging_.make_room_for(part);
    meet({{&call, 1}, std::nullopt});
    abort_on_failure(stream(), [&] {
      staging_.relay(part, [&](const Collective& chunk) {
        enqueue(chunk);
        wait(stream());
      });
      cuda::check(cudaStreamSynchronize(stream()), "copying the results of a collective");
    });
    owes_peers_ = false;
  }

  void serve(ReplicaJob job) {
    const cuda::OnDevice selected(device_);
    try {
      job(local(), *this);
      if (commons_.meeting.spans_processes()) take_leave();
    } catch (...) {
      // Otherwise the peers' collectives can finish, and aborting them would spoil their results for nothing.
      if (owes_peers_) {
        commons_.meeting.crew().note_failure(local());
        commons_.watchdog.raise(text("weft: the collectives were aborted, because replica ", rank(), " failed"));
        abort(stream());
      }
      throw;
    }
  }

  /// Drops the connections, and whatever is in flight on them. The next meeting makes new ones.
  void abort(cudaStream_t dependent) noexcept {
    owes_peers_ = false;
    if (!connections_.is_open()) return;
    if (drop_graphs) drop_graphs();
    connections_.abort();
    // What was queued behind the collectives now runs, and must not outlast the error.
    cuda::check_quietly(cudaStreamSynchronize(dependent));
  }

  void close() noexcept {
    if (!connections_.is_open()) return;
    try {
      const cuda::OnDevice selected(device_);
      if (drop_graphs) drop_graphs();
      connections_.close();
    } catch (const std::exception& error) {
      commons_.watchdog.raise(error.what());
      abort(stream());
    }
  }

 private:
  int local() const { return rank() - commons_.first_rank; }
  Part part_in(const Collective& call) const { return {call, topology(), rank()}; }

  unsigned meet(const Intent& intent) {
    commons_.watchdog.check();
    const unsigned choices = commons_.meeting.attend(local(), intent);
    owes_peers_ = true;
    for (const Collective& call : intent.calls) {
      if (part_in(call).is_local() || connections_.find(call.axes) != nullptr) continue;
      abort_on_failure(stream(), [&] { connect(intent, call.axes); });
    }
    return choices;
  }

  /// A job may have caught the error that aborted its process's connections, and then the others must drop theirs.
  void take_leave() {
    const unsigned intact = commons_.watchdog.raised() ? 0 : 1;
    if (commons_.meeting.attend(local(), {{}, std::nullopt, intact, true}) != 0) return;
    commons_.watchdog.raise("weft: another process aborted the collectives");
  }

  void connect(const Intent& intent, MeshAxes axes) {
    if (!connections_.is_open()) {
      if (rank() == 0) commons_.id = connections_.make_id();
      commons_.meeting.share(local(), intent, commons_.id);
      connections_.open(commons_.id);
    }
    if (connections_.find(axes) == nullptr) connections_.split(axes);
    // A peer that is still connecting allocates, which can deadlock with a collective that waits for it.
    commons_.meeting.attend(local(), intent);
  }

  /// Aborts before the exception leaves, because a destructor that frees device memory would wait for a stuck kernel.
  template <class F>
  void abort_on_failure(cudaStream_t dependent, const F& f) {
    try {
      f();
    } catch (const std::exception& error) {
      commons_.watchdog.raise(error.what());
      // An unfinished capture holds on to the connections, so then the abort is left to the end of the run.
      if (!is_capturing(stream())) abort(dependent);
      throw;
    }
  }

  Commons& commons_;
  int device_;
  cuda::Stream stream_;
  Staging staging_;
  Connections connections_;
  bool owes_peers_ = false;  ///< From a meeting until the collectives that it announced have finished here.
};

}  // namespace weft::detail::nccl
