// One replica's communicator in `Nested`. Calls are compared across the whole job before they are split into steps, so
// that a mismatch names the user's calls and throws on every replica.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "weft/comm/digest.hpp"
#include "weft/comm/nested/collectives.hpp"

namespace weft::detail {

/// The comparison of calls waits for the outer transport, so only the newest call can still be travelling.
class alignas(64) NestedReplica final : public Communicator {
 public:
  NestedReplica(const Topology& topology, int rank, Index chunk_bytes)
      : Communicator(topology, rank), collectives_(levels_, chunk_bytes) {}

  void perform(const Collective& call) override {
    unfinished_ = 0;
    admit(call);
    if (call.operation != Operation::barrier) collectives_.perform(call);
  }

  bool start(const Collective& call) override {
    const int earlier = std::exchange(unfinished_, 0);  // None is in flight if this throws.
    admit(call);
    is_travelling_ = call.operation != Operation::barrier && collectives_.start(call);
    unfinished_ = earlier + (is_travelling_ ? 1 : 0);
    if (!is_travelling_) return false;
    segments_.assign(call.segments.begin(), call.segments.end());
    newest_ = {segments_, call.reduction, call.axes, call.operation};
    return true;
  }

  void progress() override { levels_.progress(); }

  void finish_oldest() override {
    if (unfinished_ > 0 && --unfinished_ == 0) complete_newest();
  }

  /// If the job throws, the outer transport ends the steps in flight, which use only this object's memory.
  void serve(ReplicaJob job, int local, Communicator& inner, Communicator& outer) {
    levels_.attach(inner, outer);
    early_return_error_.clear();
    is_travelling_ = false;
    unfinished_ = 0;
    job(local, *this);
    complete_newest();
    end_of_run_.axes = topology().all_axes();
    levels_.whole = &end_of_run_;
    agree(Digest::returned, nullptr);
  }

 private:
  void admit(const Collective& call) {
    complete_newest();
    levels_.whole = &call;
    agree(digest_of(call), &call);
    call.validate(topology());
  }

  void complete_newest() {
    if (!std::exchange(is_travelling_, false)) return;
    levels_.whole = &newest_;
    collectives_.finish(newest_);
  }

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
  int unfinished_ = 0;  ///< Calls that `finish_oldest` has yet to end. All but the newest are complete.
  bool is_travelling_ = false;
  Collective newest_;
  std::vector<Segment> segments_;  ///< Those of `newest_`.
  Collective end_of_run_{{}, Reduction::sum, 0, Operation::barrier};
  std::string early_return_error_;  ///< Once a peer has returned early: what the rest of this run throws.
};

}  // namespace weft::detail
