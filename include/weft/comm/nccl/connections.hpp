// One replica's NCCL communicators: one for the whole mesh, and one for each set of axes that it has used.
#pragma once

#include <nccl.h>

#include <map>
#include <string_view>
#include <utility>

#include "weft/comm/nccl/watchdog.hpp"
#include "weft/comm/topology.hpp"
#include "weft/core/function_ref.hpp"
#include "weft/runtime/cuda/check.hpp"

namespace weft::detail::nccl {

inline bool is_capturing(cudaStream_t stream) noexcept {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cuda::check_quietly(cudaStreamIsCapturing(stream, &status));
  return status != cudaStreamCaptureStatusNone;
}

constexpr bool failed(ncclResult_t status) { return status != ncclSuccess && status != ncclInProgress; }

/// The NCCL calls between one `ncclGroupStart` and its `ncclGroupEnd`. After one has failed, the rest are skipped.
struct GroupCall {
  ncclComm_t communicator;
  cudaStream_t stream;
  ncclResult_t status = ncclSuccess;

  template <class Call, class... Arguments>
  void add(Call call, Arguments... arguments) {
    if (!failed(status)) status = call(arguments..., communicator, stream);
  }
};

/// The communicators are non-blocking, since only those can be aborted whatever they are doing. After any member
/// function has thrown, only `abort` may be called. The replica's GPU must be current, except for `abort` and
/// `check_health`.
class Connections {
 public:
  Connections(Topology topology, int rank, const Watchdog& watchdog)
      : topology_(std::move(topology)), rank_(rank), watchdog_(watchdog) {}
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections() { abort(); }

  /// One replica makes this, and all give it to `open`.
  ncclUniqueId make_id() const {
    ncclUniqueId id;
    check(ncclGetUniqueId(&id), "starting up");
    return id;
  }

  bool is_open() const { return world_ != nullptr; }

  void open(const ncclUniqueId& id) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    check(ncclCommInitRankConfig(&world_, topology_.replicas(), id, rank_, &config), "connecting");
    wait_until_ready(world_, "connecting");
  }

  /// The communicator of this replica's group along `axes`, or null if there is none yet.
  ncclComm_t find(MeshAxes axes) const {
    if (topology_.group_size(axes) == topology_.replicas()) return world_;
    const auto found = groups_.find(axes);
    return found == groups_.end() ? nullptr : found->second;
  }

  /// Every replica must call this together, with no collective in flight.
  void split(MeshAxes axes) {
    // NCCL fills in the handle later, from a thread of its own.
    ncclComm_t& group = groups_[axes];
    const int color = topology_.group_member(rank_, axes, 0);
    check(ncclCommSplit(world_, color, topology_.index_in_group(rank_, axes), &group, nullptr), "forming groups");
    wait_until_ready(world_, "forming groups");
    watchdog_.wait_until([&] { return __atomic_load_n(&group, __ATOMIC_ACQUIRE) != nullptr; }, rank_, "its group");
    wait_until_ready(group, "forming groups");
  }

  /// Fuses the calls that `issue` makes into one launch, which is on `stream` on return. `issue` must not throw.
  void launch(MeshAxes axes, cudaStream_t stream, FunctionRef<void(GroupCall&)> issue) const {
    const ncclComm_t communicator = find(axes);
    if (communicator == nullptr) fail("replica ", rank_, " enqueued a collective that the replicas had not agreed on");
    const bool capturing = is_capturing(stream);
    check(ncclGroupStart(), "starting a collective");
    GroupCall group{communicator, stream};
    issue(group);
    const ncclResult_t ended = ncclGroupEnd();
    check(failed(group.status) ? group.status : ended, "starting a collective");
    if (!capturing) return wait_until_ready(communicator, "starting a collective");
    // NCCL records the launch on a thread of its own. The capture must not end before that is done, and an abort cannot
    // stop that thread during a capture. So this waits even after a peer has failed.
    const auto recorded = [&] { return state_of(communicator, "starting a collective") == ncclSuccess; };
    watchdog_.wait_through_failures(recorded, rank_, "NCCL to record a collective");
  }

  /// Throws if a communicator has an asynchronous error. That is the only sign of a network fault, whose collectives
  /// never finish.
  void check_health() const {
    for_each([&](ncclComm_t communicator) { state_of(communicator, "running a collective"); });
  }

  /// Lets what is in flight finish. Every replica must call this together, with no graph left that captured a launch.
  void close() {
    for_each([&](ncclComm_t communicator) {
      check(ncclCommFinalize(communicator), "closing");
      wait_until_ready(communicator, "closing");
    });
    for (auto& [axes, group] : groups_) check(ncclCommDestroy(std::exchange(group, nullptr)), "closing");
    groups_.clear();
    if (is_open()) check(ncclCommDestroy(std::exchange(world_, nullptr)), "closing");
  }

  /// Stops what is in flight. No graph that captured a launch may be left.
  void abort() noexcept {
    if (!is_open()) return;
    // Outside a group, one abort could wait for another communicator's stuck kernel. This is the last resort, so a
    // refusal can only be ignored.
    static_cast<void>(ncclGroupStart());
    for_each([](ncclComm_t communicator) { static_cast<void>(ncclCommAbort(communicator)); });
    static_cast<void>(ncclGroupEnd());
    world_ = nullptr;
    groups_.clear();
  }

 private:
  /// `doing` completes "NCCL failed while ...".
  void check(ncclResult_t status, std::string_view doing) const {
    if (!failed(status)) return;
    fail("NCCL failed on replica ", rank_, " while ", doing, ": ", ncclGetErrorString(status), " (",
         ncclGetLastError(nullptr), ")");
  }

  ncclResult_t state_of(ncclComm_t communicator, std::string_view doing) const {
    ncclResult_t state = ncclSuccess;
    check(ncclCommGetAsyncError(communicator, &state), doing);
    check(state, doing);
    return state;
  }

  /// Waits until the last non-blocking call on `communicator` has completed.
  void wait_until_ready(ncclComm_t communicator, std::string_view doing) const {
    watchdog_.wait_until([&] { return state_of(communicator, doing) == ncclSuccess; }, rank_, "its peers in NCCL");
  }

  /// Visits the parent communicator first, which is the order in which a stuck split must be aborted.
  template <class F>
  void for_each(const F& f) const {
    if (is_open()) f(world_);
    for (const auto& [axes, group] : groups_) {
      if (group != nullptr) f(group);
    }
  }

  Topology topology_;
  int rank_;
  const Watchdog& watchdog_;
  ncclComm_t world_ = nullptr;
  std::map<MeshAxes, ncclComm_t> groups_;
};

}  // namespace weft::detail::nccl
