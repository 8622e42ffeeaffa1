// What a back end must offer, and the parts that all back ends have in common.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>

#include "weft/comm/communicator.hpp"
#include "weft/plan/frozen.hpp"
#include "weft/plan/site.hpp"
#include "weft/plan/workspace.hpp"

namespace weft {

/// Where a replica sits.
struct Seat {
  Communicator& communicator;
  int local;           ///< Its number among the replicas of this process,
  int local_replicas;  ///< of which there are this many.
};

/// A back end runs plans for one thread, on tensors in its `memory`. It is made from a `Seat` for a replica, and by
/// default otherwise. It can `upload` from its `staging_memory`, which the host can write. Beyond what is checked here
/// it has `execute<Program>(bindings)`, which runs `plan_of<Program>` on the given addresses. A device may
/// finish both later, in order, and the memory's `copy` and `synchronize` then wait for it.
template <class B>
concept Backend = std::default_initializable<B> && std::constructible_from<B, const Seat&> &&
                  requires(B& backend, std::span<const Transfer> transfers) {
                    { backend.memory() } -> std::convertible_to<const detail::Memory&>;
                    { backend.staging_memory() } -> std::convertible_to<const detail::Memory&>;
                    backend.upload(transfers);
                  };

namespace detail {

/// A back end's plans are made for the CPU's kernels, unless it has another `target`.
template <class B>
inline constexpr Target target_of = Target::cpu;
template <class B>
  requires requires { B::target; }
inline constexpr Target target_of<B> = B::target;

/// `plan`, for the replicas that `link` connects.
inline PlanView fitted_to(PlanView plan, const Communicator* link) {
  if (plan.shard_axis != 0) plan.shards = link->topology().group_size(plan.shard_axis);
  return plan;
}

/// The bytes that a collective touches in one slot. A block that is gathered from its shards, or scattered to them,
/// needs more than it has if the shards do not divide its rows. The `places` have the sizes of this run.
inline Index bytes_with_padding(const Place* places, int slot, int shards) {
  const Place& other = places[slot ^ 1];
  return places[slot].rows == 0 && other.rows > 0 ? other.bytes() * shards : places[slot].bytes();
}

/// The call that one launch makes, on places that have the sizes of this run. It describes its segments in `segments`.
inline Collective collective_of(const Kernel& kernel, const Place* places, void* const* addresses, Segment* segments) {
  const auto op = unpack<CollectiveOp>(kernel.attributes);
  const auto count = static_cast<std::size_t>(kernel.slots / 2);
  Collective call{{segments, count}, op.reduction, op.axes, op.operation, op.root};
  call.route = Route(op.route);
  const Index blocks = op.operation == Operation::all_to_all ? op.members : 1;
  const int counted = op.operation == Operation::reduce_scatter ? 1 : 0;
  for (int slot = 0; slot < kernel.slots; slot += 2) {
    *segments++ = {addresses[slot], addresses[slot + 1], places[slot + counted].count / blocks, places[slot].type};
  }
  return call;
}

inline std::int32_t value_of(const ReplicaFact& fact, const Communicator& communicator) {
  const Topology& topology = communicator.topology();
  return fact.counts ? topology.group_size(fact.axes) : topology.index_in_group(communicator.rank(), fact.axes);
}

}  // namespace detail
}  // namespace weft
