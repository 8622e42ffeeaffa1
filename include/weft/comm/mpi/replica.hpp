// One rank's communicator in the `Mpi` transport. Ranks compare a digest of whatever they do next: a collective, a
// return from the job, or a failure. So all reach the same decision: go on, throw together, or end the job.
#pragma once

#include <chrono>
#include <exception>
#include <optional>
#include <string>
#include <thread>

#include "weft/comm/communicator.hpp"
#include "weft/comm/mpi/call_queue.hpp"
#include "weft/comm/mpi/options.hpp"
#include "weft/comm/mpi/transfer.hpp"

namespace weft::detail::mpi {

/// Calls in flight travel one after another, in the order in which they were started. So they use the same messages as
/// blocking calls do, and when one is mismatched, no later one has sent anything.
class Replica final : public Communicator {
 public:
  Replica(const Topology& mesh, const MpiOptions& options)
      : Communicator(mesh, rank_in(options.communicator)),
        checks_(options.check_mismatches),
        overlap_(options.overlap),
        p2p_(options.communicator, checked_timeout(options.timeout, "MpiOptions::timeout")),
        groups_(p2p_, topology()),
        transfer_(p2p_, groups_, options.chunk_bytes) {
    Hasher settings;
    settings.add(options.check_mismatches, options.chunk_bytes, options.native_collectives.has_value(),
                 options.native_collectives.value_or(false));
    for (int axis = 0; axis < mesh.axis_count(); ++axis) settings.add(mesh.group_size(1U << axis));
    transfer_.begin(digest_of(settings));
    if (!complete()) {
      fail(
          "the MPI ranks differ in their mesh, MpiOptions::check_mismatches, MpiOptions::chunk_bytes or "
          "MpiOptions::native_collectives");
    }
    groups_.make_native(options.native_collectives);
  }

  void perform(const Collective& call) override {
    if (!early_return_error_.empty()) fail(early_return_error_);
    drain();
    p2p_.activity = {&call, nullptr};
    if (!call.fits(topology())) {
      if (checks_) agree(digest_of(call), &call);
      call.validate(topology());
    }
    begin(call);
    if (!complete()) handle_mismatch(digest_of(call), &call);
  }

  bool start(const Collective& call) override {
    // Behind calls in flight, a blocking call would wait for them all, even in a group that gains nothing by overlap.
    const bool overlaps = in_flight_.size() > 0 || overlap_.value_or(groups_.along(call.axes).spans_hosts);
    if (!overlaps || !early_return_error_.empty() || !call.fits(topology())) return perform(call), false;
    or_end_job([&] {
      in_flight_.push(call);
      if (completed_ == in_flight_.size() - 1) begin(in_flight_[completed_]);
    });
    progress();
    return true;
  }

  void progress() override {
    for (int poll = 0; poll < polls_per_progress && advance_in_flight() == Status::pending;) ++poll;
  }

  void finish_oldest() override {
    if (in_flight_.size() == 0) return;
    for (Status status = advance_in_flight(); completed_ == 0; status = advance_in_flight()) {
      if (status == Status::mismatched) {
        const Collective& call = in_flight_[0];
        in_flight_.clear();
        handle_mismatch(digest_of(call), &call);
      }
      p2p_.wait_all();
    }
    in_flight_.pop();
    --completed_;
  }

  void serve(ReplicaJob job) {
    early_return_error_.clear();
    try {
      job(0, *this);
      drain();
    } catch (...) {
      if (early_return_error_.empty() && !(drain_after_failure() && all_ranks_report(Digest::failed)))
        end_for_failure();
      throw;
    }
    if (!early_return_error_.empty()) fail(early_return_error_);
    p2p_.activity = {nullptr, "the end of a run"};
    if (checks_) agree(Digest::returned, nullptr);
  }

  /// Lets the other ranks take any time to come to the next comparison of calls.
  void ignore_next_timeout() { p2p_.ignores_timeout = true; }

  /// Waits for the other ranks to close too. Returns false if the job is ending instead. MPI may then still use this
  /// object's buffers, so it must not be destroyed.
  [[nodiscard]] bool close(bool unwinding) {
    if (ending) return false;
    if (finalized()) return true;
    if (!unwinding) {
      p2p_.activity = {nullptr, "the destruction of its strategy"};
      ignore_next_timeout();
      agree(Digest::closed, nullptr);
    } else if (!all_ranks_report(Digest::unwinding)) {
      // A destructor cannot read the exception that is unwinding. The delay lets the program's handler print it.
      end_soon(std::chrono::seconds(1), unwinding_message(rank()));
    }
    return !ending;
  }

 private:
  /// One test moves about one fragment of a message, and a message that is not sent eagerly first needs a handshake.
  static constexpr int polls_per_progress = 16;

  static std::string unwinding_message(int rank) {
    return text("an exception destroyed the strategy of MPI rank ", rank, ", but not of all ranks, so the job ends");
  }

  void begin(const Collective& call) {
    p2p_.activity = {&call, nullptr};
    transfer_.begin(call, checks_ || call.operation == Operation::barrier);
  }

  /// Waits for the transfer that has begun. Returns false on a mismatch.
  [[nodiscard]] bool complete() {
    Status status = transfer_.advance();
    for (; status == Status::pending; status = transfer_.advance()) p2p_.wait_all();
    p2p_.ignores_timeout = false;
    return status == Status::done;
  }

  /// Completes as many calls in flight as it can without waiting. Returns the status of the first that it cannot.
  Status advance_in_flight() {
    Status status = Status::done;
    or_end_job([&] {
      while (completed_ < in_flight_.size() && (status = transfer_.advance()) == Status::done) {
        if (++completed_ < in_flight_.size()) begin(in_flight_[completed_]);
      }
    });
    return status;
  }

  void drain() {
    while (in_flight_.size() > 0) finish_oldest();
  }

  /// Returns false unless the peers, which may be failing too, do their part promptly.
  bool drain_after_failure() {
    if (!completes_promptly([&] { return advance_in_flight(); })) return false;
    in_flight_.clear();
    completed_ = 0;
    return true;
  }

  bool all_ranks_report(Digest outcome) {
    transfer_.begin(outcome);
    return completes_promptly([&] { return transfer_.advance(); });
  }

  /// If it returns false, this object must not be used again.
  bool completes_promptly(FunctionRef<Status()> advance) {
    Status status = advance();
    while (status == Status::pending && p2p_.wait_all_within(grace_period)) status = advance();
    return status == Status::done;
  }

  /// For work on calls in flight, which can fail only for want of memory, and cannot then be taken back.
  template <class F>
  void or_end_job(const F& work) {
    try {
      work();
    } catch (...) {
      end_for_failure();
    }
  }

  [[noreturn, gnu::cold]] void end_for_failure() const {
    end_job(text("MPI rank ", rank(), " failed, so the job ends: ", message_of(std::current_exception())));
  }

  void agree(Digest digest, const Collective* call) {
    transfer_.begin(digest);
    if (!complete()) handle_mismatch(digest, call);
  }

  [[noreturn, gnu::cold]] void handle_mismatch(Digest own, const Collective* call) {
    const DigestSummary summary = transfer_.summary();
    if (const int peer = summary.first_with(Digest::failed); peer >= 0) {
      await_end(text("MPI rank ", peer, " failed, so the job ends"));
    }
    if (const int peer = summary.first_with(Digest::unwinding); peer >= 0) await_end(unwinding_message(peer));
    if (const int peer = summary.first_with(Digest::closed); peer >= 0) {
      const std::string message = text("MPI rank ", peer, " destroyed its strategy");
      if (own == Digest::closed) await_end(message + " before the others");
      end_job(text(message, ", but rank ", rank(), call != nullptr ? " called " + call->describe() : " ran it again"));
    }
    const Mismatch mismatch = explain_mismatch(own, call, p2p_.ranks(), [&](const void* from, void* all, Index bytes) {
      const Segment segment{from, all, bytes, DType::u8};
      const Collective gather{{&segment, 1}, Reduction::sum, topology().all_axes(), Operation::all_gather};
      transfer_.begin(gather, false);
      static_cast<void>(complete());
    });
    if (mismatch.is_early_return) early_return_error_ = mismatch.message;
    fail(mismatch.message);
  }

  /// For when a peer knows the cause and is ending the job. This rank waits, so that the peer can print the cause
  /// first.
  [[noreturn]] static void await_end(const std::string& message) {
    std::this_thread::sleep_for(grace_period);
    end_job(message);
  }

  bool checks_;
  std::optional<bool> overlap_;
  PointToPoint p2p_;
  Groups groups_;
  Transfer transfer_;
  CallQueue in_flight_;
  int completed_ = 0;  ///< How many of `in_flight_` only await `finish_oldest`. The next is in `transfer_`.
  std::string early_return_error_;  ///< Once a peer has returned early: what the rest of this run throws.
};

}  // namespace weft::detail::mpi
