// Carries out one call at a time without ever waiting: first the comparison of digests, and then each piece in turn.
#pragma once

#include <algorithm>
#include <optional>

#include "weft/comm/mpi/algorithms.hpp"

namespace weft::detail::mpi {

class Transfer {
 public:
  Transfer(PointToPoint& p2p, Groups& groups, Index chunk_bytes)
      : groups_(groups), chunk_bytes_(std::min(chunk_bytes, Buckets::budget)), space_{Schedule(p2p, chunk_bytes_)} {}

  /// Begins a comparison of digests among all ranks, and nothing else.
  void begin(Digest digest) {
    reset(digest);
    plan_comparison();
  }

  /// Begins `call`, which must fit the mesh and outlive the transfer. With `compares`, nothing is written unless all
  /// ranks are in the same call.
  void begin(const Collective& call, bool compares) {
    reset(compares ? digest_of(call) : Digest{});
    call_ = &call;
    group_ = &groups_.along(call.axes);
    buckets_.begin(call, group_->members(), group_->self, block_limit(call));
    const std::optional<Piece> first = buckets_.next();
    if (compares && first && can_carry_digest(*first)) {
      return Algorithms(space_, *group_).all_reduce_by_butterfly(*first, call.reduction, true);
    }
    if (compares) plan_comparison();
    plan(first);
  }

  /// Goes on until it would have to wait for a message.
  Status advance() {
    for (;;) {
      const Status status = space_.schedule.advance();
      if (status != Status::done || call_ == nullptr) return status;
      space_.schedule.clear();
      plan(buckets_.next());
    }
  }

  /// The outcome of the comparison, once `advance` has got past it or has found a mismatch.
  const DigestSummary& summary() const { return space_.schedule.summary(); }

 private:
  /// A network has long round trips, so a piece has at least this many chunks under way at once.
  static constexpr int chunks_between_hosts = 32;
  /// On one host, copying a larger payload behind its digest takes longer than sending the digest alone.
  static constexpr Index max_payload_on_one_host = Index{32} << 10;

  void reset(Digest digest) {
    call_ = nullptr;
    space_.schedule.clear();
    space_.schedule.set_digest(digest);
  }

  /// An all-reduce of nothing.
  void plan_comparison() { Algorithms(space_, groups_.all_ranks()).all_reduce_by_butterfly({}, Reduction::sum, true); }

  void plan(const std::optional<Piece>& piece) {
    if (piece) return Algorithms(space_, *group_).plan(*call_, *piece);
    call_ = nullptr;
  }

  /// Whether `piece` can travel in the messages of the comparison, which then costs no round of its own.
  bool can_carry_digest(const Piece& piece) {
    if (call_->operation != Operation::all_reduce || group_ != &groups_.all_ranks()) return false;
    const Index limit = std::min(chunk_bytes_, group_->spans_hosts ? Schedule::max_payload : max_payload_on_one_host);
    return piece.count * size_of(compute_type(piece.type)) <= limit &&
           !Algorithms(space_, *group_).prefers_direct(piece);
  }

  /// The most bytes in one block of a piece.
  Index block_limit(const Collective& call) const {
    const int members = group_->members();
    const int chunks = group_->spans_hosts ? std::max(members, int{chunks_between_hosts}) : members;
    const Index piece = std::min(chunks * chunk_bytes_, Index{Buckets::budget});
    const bool is_broadcast = call.operation == Operation::broadcast;
    if (call.operation == Operation::all_reduce || (is_broadcast && group_->native != MPI_COMM_NULL)) return piece;
    return is_broadcast ? std::min(chunk_bytes_, piece / members) : piece / members;
  }

  Groups& groups_;
  Index chunk_bytes_;
  Workspace space_;
  Buckets buckets_{Buckets::Mode::lend};
  const Collective* call_ = nullptr;  ///< Null once its last piece has been planned and unpacked.
  const Group* group_ = nullptr;
};

}  // namespace weft::detail::mpi
