// What a transport gives each replica, and what a strategy asks of a transport.
#pragma once

#include <concepts>

#include "weft/comm/collective.hpp"
#include "weft/core/function_ref.hpp"

namespace weft {
namespace detail {
class DeviceArrays;
}

/// One replica's link to the others. Every replica must make the same calls in the same order.
class Communicator {
 public:
  Communicator(const Topology& topology, int rank) : topology_(topology), rank_(rank) {}
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  const Topology& topology() const { return topology_; }
  int rank() const { return rank_; }

  /// Returns when the call is complete here. A reduction leaves the same bits on every replica of a group, and halves
  /// accumulate in float. If it throws, it has written nothing.
  virtual void perform(const Collective& call) = 0;

  /// Begins a call, and returns whether it is still in flight. If so, the caller leaves its inputs and outputs alone
  /// until `finish_oldest` has ended it, and calls `progress` now and then. `call` itself need not outlive this. A
  /// transport that gains nothing by overlapping calls with computation leaves these three as they are. One that
  /// overrides them also ends the calls that a job leaves in flight when it throws.
  virtual bool start(const Collective& call) { return perform(call), false; }
  /// Moves the calls in flight along, without waiting.
  virtual void progress() {}
  /// Waits for the first of the calls in flight. If this or `start` throws, none is in flight afterwards.
  virtual void finish_oldest() {}

  /// Null unless the replica runs on a GPU, and `perform` takes segments in its memory.
  virtual detail::DeviceArrays* device_arrays() { return nullptr; }

 private:
  Topology topology_;
  int rank_;
};

/// The work of one replica. `local` numbers the replicas of this process from 0.
using ReplicaJob = FunctionRef<void(int local, Communicator&)>;

/// A transport starts the replicas of this process and connects them to all the others. `run` calls the job on each
/// at once, and rethrows the first failure when all have stopped. The ranks of a process are consecutive. A transport
/// may also have a static `available_replicas(options...)`, for a strategy that is not told how many to start.
template <class T>
concept Transport = std::constructible_from<T, const Topology&> && requires(T& transport, ReplicaJob job) {
  { transport.local_replicas() } -> std::same_as<int>;
  { transport.first_rank() } -> std::same_as<int>;
  transport.run(job);
};

namespace detail {

/// False if the transport has a static member `is_one_process`. A strategy then omits the code that compares processes.
template <class Link>
inline constexpr bool may_span_processes = !requires { Link::is_one_process; };

/// A barrier between the processes of a transport that has `replicas` in all. It has no timeout if the transport has a
/// `wait_for_processes()` of its own, and is otherwise an ordinary collective.
template <class Link>
void wait_for_processes(Link& transport, [[maybe_unused]] int replicas) {
  if constexpr (requires { transport.wait_for_processes(); }) {
    transport.wait_for_processes();
  } else if (transport.local_replicas() != replicas) {
    transport.run([](int /*local*/, Communicator& link) {
      link.perform({{}, Reduction::sum, link.topology().all_axes(), Operation::barrier});
    });
  }
}

}  // namespace detail
}  // namespace weft
