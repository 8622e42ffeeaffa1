// One replica's communicator in `Nested`. Calls are compared across the whole job before they are split into steps, so
// that a mismatch names the user's calls and throws on every replica.
#pragma once

#include <cstdint>
#include <string>

#include "weft/comm/digest.hpp"
#include "weft/comm/nested/collectives.hpp"

namespace weft::detail {

class alignas(64) NestedReplica final : public Communicator {
 public:
  NestedReplica(const Topology& topology, int rank, Index chunk_bytes)
      : Communicator(topology, rank), collectives_(levels_, chunk_bytes) {}

  void perform(const Collective& call) override {
    levels_.whole = &call;
    agree(digest_of(call), &call);
    call.validate(topology());
    if (call.operation != Operation::barrier) collectives_.perform(call);
  }

  void serve(ReplicaJob job, int local, Communicator& inner, Communicator& outer) {
    levels_.attach(inner, outer);
    early_return_error_.clear();
    job(local, *this);
    end_of_run_.axes = topology().all_axes();
    levels_.whole = &end_of_run_;
    agree(Digest::returned, nullptr);
  }

 private:
  void agree(Digest digest, const Collective* call) {
    if (!early_return_error_.empty()) fail(early_return_error_);
    if (levels_.all_equal(static_cast<std::uint64_t>(digest))) return;
    const auto gather = [&](const void* own, void* all, Index bytes) { levels_.gather(own, all, bytes); };
    const Mismatch mismatch = explain_mismatch(digest, call, topology().replicas(), gather);
    if (mismatch.is_early_return) early_return_error_ = mismatch.message;
    fail(mismatch.message);
  }

  Levels levels_;
  HierarchicalCollectives collectives_;
  Collective end_of_run_{{}, Reduction::sum, 0, Operation::barrier};
  std::string early_return_error_;  ///< Once a peer has returned early: what the rest of this run throws.
};

}  // namespace weft::detail
