// One GPU's end of the `Nccl` transport.
#pragma once

#include <atomic>
#include <bitset>
#include <exception>
#include <functional>
#include <span>
#include <thread>

#include "weft/comm/device_communicator.hpp"
#include "weft/comm/nccl/meeting.hpp"
#include "weft/comm/nccl/options.hpp"
#include "weft/comm/nccl/runs.hpp"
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
  Runs runs;
  std::function<void()> abort_all;  ///< For a thread that finds a fault between runs.
};

class alignas(64) Replica final : public DeviceCommunicator {
 public:
  /// `device` must be current.
  Replica(Commons& commons, const Topology& topology, int rank, int device)
      : DeviceCommunicator(topology, rank),
        commons_(commons),
        device_(device),
        steps_(cuda::DeviceStream::of(device)),
        stream_(cuda::make_stream()),
        staging_(device, commons.chunk_bytes, stream_.get()),
        connections_(topology, rank, commons.watchdog) {
    Staging::load_kernels();
  }

  int device() const override { return device_; }
  cudaStream_t stream() const override { return stream_.get(); }

  unsigned agree(std::span<const Collective> calls, int variant, unsigned choices) override {
    for (const Collective& call : calls) call.validate(topology());
    return meet({calls, variant, choices});
  }

  void enqueue(const Collective& call) override {
    owes_peers_ = true;
    abort_on_failure([&] {
      call.validate(topology());
      const Part part = part_in(call);
      part.is_local() ? part.enqueue_locally(stream()) : part.enqueue(connections_, stream());
    });
  }

  void note_launched() override { owes_peers_ = false; }

  void wait(cudaEvent_t awaited) override {
    if (!connected_) return cuda::check(cudaEventSynchronize(awaited), "waiting for a GPU");
    if (serving_ != std::this_thread::get_id()) return wait_from_outside(awaited);
    abort_on_failure([&] { poll(awaited, [&] { connections_.check_health(); }); });
  }

  /// The segments may lie on the host or on any GPU. A call that is refused or mismatched writes nothing, but if a GPU
  /// or the network fails midway, the chunks that had already arrived stay in the outputs.
  void perform(const Collective& call) override {
    call.validate(topology());
    const Part part = part_in(call);
    const Intent intent{{&call, 1}, std::nullopt};
    staging_.make_room_for(part);
    finish_earlier_steps(call);
    meet(intent);
    abort_on_failure([&] {
      staging_.pass(part, [&](const Collective& chunk) {
        enqueue(chunk);
        wait(cuda::end_of(stream()).get());
      });
      cuda::check(cudaStreamSynchronize(stream()), "copying the results of a collective");
    });
    note_launched();
    // The replicas of other groups may not have launched yet, and what the job does next may wait in the driver.
    commons_.meeting.wait_for_neighbours(local(), intent);
  }

  void serve(ReplicaJob job) {
    const cuda::OnDevice selected(device_);
    serving_ = std::this_thread::get_id();
    const struct Leave {
      std::atomic<std::thread::id>& serving;
      ~Leave() { serving = std::thread::id(); }
    } leave{serving_};
    try {
      job(local(), *this);
      if (commons_.meeting.spans_processes()) take_leave();
    } catch (...) {
      if (owes_peers_) {
        commons_.meeting.threads().note_failure(local());
        commons_.watchdog.raise(text("weft: the collectives were aborted, because replica ", rank(), " failed"));
        abort();
      } else if (connected_ && !commons_.watchdog.raised()) {
        // The failure may lead the transport to disconnect, which must not spoil the steps before it.
        steps_.synchronize();
      }
      throw;
    }
  }

  /// Drops the connections, and whatever is in flight on them. The next meeting makes new ones.
  void abort() noexcept {
    owes_peers_ = false;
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
      commons_.watchdog.raise(error.what());
      abort();
    }
  }

 private:
  int local() const { return rank() - commons_.first_rank; }
  Part part_in(const Collective& call) const { return {call, topology(), rank()}; }

  /// They may be using the segments, and collectives must reach a GPU in one order.
  void finish_earlier_steps(const Collective& call) const {
    std::bitset<cuda::most_devices> devices;
    devices.set(static_cast<std::size_t>(device_));
    for (const Segment& segment : call.segments) {
      for (const void* address : {segment.input, static_cast<const void*>(segment.output)}) {
        const int device = address != nullptr ? cuda::location_of(address) : cuda::on_host;
        if (device != cuda::on_host) devices.set(static_cast<std::size_t>(device));
      }
    }
    for (int device = 0; device < cuda::most_devices; ++device) {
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
    commons_.watchdog.wait_until(finished, rank(), "its collectives to finish");
  }

  /// For a thread that is not running this replica's job. During a run it leaves the connections to the replicas, which
  /// see the watchdog and abort.
  void wait_from_outside(cudaEvent_t awaited) {
    try {
      poll(awaited, [&] { commons_.runs.if_idle([&] { connections_.check_health(); }); });
    } catch (const std::exception& error) {
      commons_.watchdog.raise(error.what());
      commons_.runs.note_failure();
      commons_.runs.if_idle(commons_.abort_all);
      throw;
    }
  }

  unsigned meet(const Intent& intent) {
    commons_.watchdog.check();
    const unsigned choices = commons_.meeting.attend(local(), intent);
    owes_peers_ = true;
    for (const Collective& call : intent.calls) {
      if (part_in(call).is_local() || connections_.find(call.axes) != nullptr) continue;
      abort_on_failure([&] { connect(intent, call.axes); });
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
    cuda::DeviceStream::finish_collectives();
    if (!connections_.is_open()) {
      if (rank() == 0) commons_.id = connections_.make_id();
      commons_.meeting.share(local(), intent, commons_.id);
      connections_.open(commons_.id);
      connected_ = true;
    }
    if (connections_.find(axes) == nullptr) connections_.split(axes);
    // A peer that is still connecting allocates, which can deadlock with a collective that waits for it.
    commons_.meeting.attend(local(), intent);
  }

  /// Aborts before the exception leaves, so that no destructor waits for a stuck kernel.
  template <class F>
  void abort_on_failure(const F& f) {
    try {
      f();
    } catch (const std::exception& error) {
      commons_.watchdog.raise(error.what());
      // An unfinished capture holds on to the connections, so then the abort is left to the end of the run.
      if (!is_capturing(stream())) abort();
      throw;
    }
  }

  Commons& commons_;
  int device_;
  const cuda::DeviceStream& steps_;
  cuda::Stream stream_;
  Staging staging_;
  Connections connections_;
  std::atomic<bool> connected_ = false;   ///< Unlike `connections_`, any thread may read it at any time.
  std::atomic<std::thread::id> serving_;  ///< The thread that is running this replica's job, if one is.
  bool owes_peers_ = false;               ///< From a meeting until the collectives that it announced are on the GPU.
};

}  // namespace weft::detail::nccl
