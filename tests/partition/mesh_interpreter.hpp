// Runs the plan of a partitioned program on every replica of a mesh in lock step, with interpreted kernels.
#pragma once

#include <deque>
#include <vector>

#include "plan/interpreters.hpp"
#include "weft/comm/topology.hpp"
#include "weft/plan/backend.hpp"

namespace planning {

class MeshInterpreter {
 public:
  /// `bindings` has those of each replica. This adds the buffers of the shards, at just the sizes that they need.
  MeshInterpreter(const Plan& plan, const Topology& topology, int shards, std::vector<std::vector<Array>>& bindings)
      : topology_(topology) {
    for (std::vector<Array>& own : bindings) {
      const int first = static_cast<int>(own.size());
      own.resize(first + plan.main.shard_buffers);
      PlanInterpreter& replica = replicas_.emplace_back(plan, own, false);
      replica.shards = shards;
      for (const Launch& launch : replica.view().main_launches()) {
        for (const Place& place : replica.view().places_of(launch)) {
          if (place.binding >= first) own[place.binding].resize(place.among(shards).bytes(), NAN);
        }
      }
    }
  }

  void run() {
    const PlanView view = replicas_[0].view();
    for_each_site(view, view.main_launches(), [&](const Site& site) {
      const Kernel& kernel = view.kernel_of(*site.launch);
      for (PlanInterpreter& replica : replicas_) replica.enter(site);
      for (int slot = 0; kernel.kind == KernelKind::collective && slot < kernel.slots; slot += 2)
        exchange(unpack<CollectiveOp>(kernel.attributes), slot);
      for (int rank = 0; kernel.kind != KernelKind::collective && rank < topology_.replicas(); ++rank)
        run(kernel, rank);
    });
  }

 private:
  void run(const Kernel& kernel, int rank) {
    if (kernel.operation != Registered<ReplicaFact>::id) return replicas_[rank].run(kernel);
    const auto fact = unpack<ReplicaFact>(kernel.attributes);
    replicas_[rank].store(0, 0,
                          fact.counts ? topology_.group_size(fact.axes) : topology_.index_in_group(rank, fact.axes));
  }

  /// Padding is NaN, so that it shows if it ever counts.
  void exchange(const CollectiveOp& op, int slot) {
    const Index sent = replicas_[0].places()[slot].count;
    const Index received = replicas_[0].places()[slot + 1].count;
    std::vector<Array> inputs(replicas_.size());
    for (int rank = 0; rank < topology_.replicas(); ++rank) {
      for (Index i = 0; i < sent; ++i) inputs[rank].push_back(replicas_[rank].cell(slot, i));
    }
    for (int rank = 0; rank < topology_.replicas(); ++rank) {
      const auto from = [&](Index member, Index i) {
        return i < sent ? inputs[topology_.group_member(rank, op.axes, static_cast<int>(member))][i] : NAN;
      };
      const Index first =
          op.operation == Operation::reduce_scatter ? topology_.index_in_group(rank, op.axes) * received : 0;
      for (Index i = 0; i < received; ++i) {
        double value = op.operation == Operation::all_gather ? from(i / sent, i % sent) : from(op.root, first + i);
        for (int member = 1; reduces(op.operation) && member < topology_.group_size(op.axes); ++member)
          fold(op.reduction, member, value, from(member, first + i));
        replicas_[rank].store(slot + 1, i, value);
      }
    }
  }

  const Topology& topology_;
  std::deque<PlanInterpreter> replicas_;
};

}  // namespace planning
