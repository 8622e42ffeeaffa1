// One replica's communicator in the `Nccl` transport.
#pragma once

#include <atomic>
#include <bitset>
#include <exception>
#include <functional>
#include <span>
#include <thread>

#include "weft/comm/device_communicator.hpp"
#include "weft/comm/nccl/options.hpp"
#include "weft/comm/nccl/rendezvous.hpp"
#include "weft/comm/nccl/run_tracker.hpp"
#include "weft/comm/nccl/staging.hpp"

namespace weft::detail::nccl {

/// What the replicas of a process have in common.
struct SharedState {
  SharedState(int replicas, int first, const NcclOptions& options)
      : watchdog(options.timeout),
        first_rank(first),
        chunk_bytes(checked_chunk_bytes(options.chunk_bytes, "NcclOptions::chunk_bytes")),
        rendezvous(replicas, options.timeout) {}

  Watchdog watchdog;
  int first_rank;
  Index chunk_bytes;
  ncclUniqueId id{};
  Rendezvous rendezvous;
  RunTracker runs;
  std::function<void()> abort_all;  ///< For a thread that finds a fault between runs.
};

class alignas(64) Replica final : public DeviceCommunicator, private DeviceArrays {
 public:
  /// `device` must be current.
  Replica(SharedState& shared, const Topology& topology, int rank, int device)
      : DeviceCommunicator(topology, rank),
        shared_(shared),
        device_(device),
        steps_(cuda::DeviceStream::of(device)),
        stream_(cuda::make_stream()),
        staging_(device, shared.chunk_bytes, stream_.get()),
        connections_(topology, rank, shared.watchdog) {
    Staging::load_kernels();
  }

  int device() const override { return device_; }
  cudaStream_t stream() const override { return stream_.get(); }

  unsigned agree(std::span<const Collective> calls, int variant, unsigned choices) override {
    for (const Collective& call : calls) call.validate(topology());
    return agree_and_connect({calls, variant, choices});
  }

  void enqueue(const Collective& call) override {
    launch_pending_ = true;
    abort_on_failure([&] {
      call.validate(topology());
      const LocalCall local_call = local_call_of(call);
      local_call.is_local() ? local_call.enqueue_locally(stream()) : local_call.enqueue(connections_, stream());
    });
  }

  void note_launched() override { launch_pending_ = false; }

  void wait(cudaEvent_t awaited) override {
    if (!connected_) return cuda::check(cudaEventSynchronize(awaited), "waiting for a GPU");
    if (serving_ != std::this_thread::get_id()) return wait_from_outside(awaited);
    abort_on_failure([&] { poll(awaited, [&] { connections_.check_health(); }); });
  }

  /// The segments may lie on the host or on any GPU. A call that is refused or mismatched writes nothing, but if a GPU
  /// or the network fails midway, the chunks that had already arrived stay in the outputs.
  void perform(const Collective& call) override { perform_and_divide(call, 1); }

  DeviceArrays* device_arrays() override { return this; }

  void serve(ReplicaJob job) {
    const cuda::OnDevice selected(device_);
    serving_ = std::this_thread::get_id();
    const struct Leave {
      std::atomic<std::thread::id>& serving;
      ~Leave() { serving = std::thread::id(); }
    } leave{serving_};
    try {
      job(local(), *this);
      if (shared_.rendezvous.spans_processes()) finish_run();
    } catch (...) {
      if (launch_pending_) {
        shared_.rendezvous.threads().note_failure(local());
        shared_.watchdog.raise(text("weft: the collectives were aborted, because replica ", rank(), " failed"));
        abort();
      } else if (connected_ && !shared_.watchdog.raised()) {
        // The failure may lead the transport to disconnect, which must not spoil the steps before it.
        steps_.synchronize();
      }
      throw;
    }
  }

  /// Drops the connections, and whatever is in flight on them. The next collective makes new ones.
  void abort() noexcept {
    launch_pending_ = false;
    if (!connections_.is_open()) return;
    if (drop_graphs) drop_graphs();
    connections_.abort();
    connected_ = false;
    // What was queued behind the collectives now runs, and must not outlast the error.
    for (cudaStream_t behind : {stream(), steps_.get()}) cuda::check_quietly(cudaStreamSynchronize(behind));
  }

  void close() noexcept {
    if (!connections_.is_open()) return;
    try {
      const cuda::OnDevice selected(device_);
      if (drop_graphs) drop_graphs();
      connections_.close();
      connected_ = false;
    } catch (const std::exception& error) {
      shared_.watchdog.raise(error.what());
      abort();
    }
  }

 private:
  int local() const { return rank() - shared_.first_rank; }
  LocalCall local_call_of(const Collective& call) const { return {call, topology(), rank()}; }

  const Memory& memory() const override { return cuda::memory_of(device_); }
  void perform_mean(const Collective& call) override { perform_and_divide(call, topology().group_size(call.axes)); }
  void transpose(const void* from, void* to, const RunMatrix& matrix) override {
    const cuda::OnDevice selected(device_);
    transpose_runs(from, to, matrix, steps_.get());
  }

  void perform_and_divide(const Collective& call, int divisor) {
    call.validate(topology());
    const LocalCall local_call = local_call_of(call);
    const LaunchRequest request{{&call, 1}, std::nullopt};
    staging_.make_room_for(local_call);
    finish_earlier_steps(call);
    agree_and_connect(request);
    abort_on_failure([&] {
      staging_.pass(local_call, divisor, [&](const Collective& chunk) {
        enqueue(chunk);
        wait(cuda::end_of(stream()).get());
      });
      cuda::check(cudaStreamSynchronize(stream()), "copying the results of a collective");
    });
    note_launched();
    // Replicas in other groups may not have launched their collectives yet. What the job does next may wait in the
    // driver, which could deadlock with them.
    shared_.rendezvous.local_barrier(local(), request);
  }

  /// Waits for the steps on this GPU and on those that hold the segments. The steps may be using the segments, and
  /// collectives must reach every GPU in the same order.
  void finish_earlier_steps(const Collective& call) const {
    std::bitset<cuda::max_devices> devices;
    devices.set(static_cast<std::size_t>(device_));
    for (const Segment& segment : call.segments) {
      for (const void* address : {segment.input, static_cast<const void*>(segment.output)}) {
        const int device = address != nullptr ? cuda::location_of(address) : cuda::on_host;
        if (device != cuda::on_host) devices.set(static_cast<std::size_t>(device));
      }
    }
    for (int device = 0; device < cuda::max_devices; ++device) {
      if (devices[static_cast<std::size_t>(device)]) cuda::DeviceStream::of(device).synchronize();
    }
  }

  void poll(cudaEvent_t awaited, FunctionRef<void()> check_health) const {
    const auto finished = [&] {
      const cudaError_t status = cudaEventQuery(awaited);
      if (status != cudaErrorNotReady) cuda::check(status, "running a step with collectives");
      check_health();
      return status == cudaSuccess;
    };
    shared_.watchdog.wait_until(finished, rank(), "its collectives to finish");
  }

  /// `wait`, for a thread that is not running this replica's job. During a run it does not touch the connections: it
  /// raises the watchdog, and the replicas abort them.
  void wait_from_outside(cudaEvent_t awaited) {
    try {
      poll(awaited, [&] { shared_.runs.if_idle([&] { connections_.check_health(); }); });
    } catch (const std::exception& error) {
      shared_.watchdog.raise(error.what());
      shared_.runs.note_failure();
      shared_.runs.if_idle(shared_.abort_all);
      throw;
    }
  }

  unsigned agree_and_connect(const LaunchRequest& request) {
    shared_.watchdog.check();
    const unsigned choices = shared_.rendezvous.agree(local(), request);
    launch_pending_ = true;
    for (const Collective& call : request.calls) {
      if (local_call_of(call).is_local() || connections_.find(call.axes) != nullptr) continue;
      abort_on_failure([&] { connect(request, call.axes); });
    }
    return choices;
  }

  /// Tells the other processes that the job has returned. A job may have caught the error that aborted its process's
  /// connections, and then the other processes must abort theirs too.
  void finish_run() {
    const unsigned intact = shared_.watchdog.raised() ? 0 : 1;
    if (shared_.rendezvous.agree(local(), {{}, std::nullopt, intact, true}) != 0) return;
    shared_.watchdog.raise("weft: another process aborted the collectives");
  }

  void connect(const LaunchRequest& request, MeshAxes axes) {
    cuda::DeviceStream::finish_collectives();
    if (!connections_.is_open()) {
      if (rank() == 0) shared_.id = connections_.make_id();
      shared_.rendezvous.broadcast(local(), request, shared_.id);
      connections_.open(shared_.id);
      connected_ = true;
    }
    if (connections_.find(axes) == nullptr) connections_.split(axes);
    // A peer that is still connecting allocates, which can deadlock with a collective that waits for it.
    shared_.rendezvous.agree(local(), request);
  }

  /// Aborts before the exception leaves, so that no destructor waits for a stuck kernel.
  template <class F>
  void abort_on_failure(const F& f) {
    try {
      f();
    } catch (const std::exception& error) {
      shared_.watchdog.raise(error.what());
      // An unfinished capture holds on to the connections, so then the abort is left to the end of the run.
      if (!is_capturing(stream())) abort();
      throw;
    }
  }

  SharedState& shared_;
  int device_;
  const cuda::DeviceStream& steps_;
  cuda::Stream stream_;
  Staging staging_;
  Connections connections_;
  std::atomic<bool> connected_ = false;   ///< Unlike `connections_`, any thread may read it at any time.
  std::atomic<std::thread::id> serving_;  ///< The thread that is running this replica's job, if one is.
  bool launch_pending_ = false;           ///< From a rendezvous until its collectives are on the GPU.
};

}  // namespace weft::detail::nccl
