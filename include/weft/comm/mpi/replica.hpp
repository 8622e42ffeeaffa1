// One rank's communicator in the `Mpi` transport. Ranks exchange a digest of whatever they do next: a collective, a
// return from the job, or a failure. So all reach the same decision: go on, throw together, or end the job.
#pragma once

#include <chrono>
#include <exception>
#include <string>
#include <thread>

#include "weft/comm/communicator.hpp"
#include "weft/comm/mpi/collectives.hpp"
#include "weft/comm/mpi/options.hpp"

namespace weft::detail::mpi {

class Replica final : public Communicator {
 public:
  Replica(const Topology& mesh, const MpiOptions& options)
      : Communicator(mesh, rank_in(options.communicator)),
        checks_(options.check_mismatches),
        p2p_(options.communicator, checked_timeout(options.timeout, "MpiOptions::timeout")),
        exchange_(p2p_),
        collectives_(p2p_, topology(), options.chunk_bytes) {
    Hasher settings;
    settings.add(options.check_mismatches, options.chunk_bytes);
    for (int axis = 0; axis < mesh.axis_count(); ++axis) settings.add(mesh.group_size(1U << axis));
    exchange_.exchange(digest_of(settings));
    if (!unanimous(exchange_.digests())) {
      fail("the MPI ranks differ in their mesh, MpiOptions::check_mismatches or MpiOptions::chunk_bytes");
    }
  }

  void perform(const Collective& call) override {
    if (!early_return_error_.empty()) fail(early_return_error_);
    p2p_.activity = {&call, nullptr};
    const Index payload = collectives_.pack_payload(call, exchange_);
    if (checks_ || payload > 0 || call.operation == Operation::barrier) agree(digest_of(call), &call, payload);
    if (payload > 0) return collectives_.reduce_payloads(call, exchange_);
    call.validate(topology());
    collectives_.perform(call);
  }

  void serve(ReplicaJob job) {
    early_return_error_.clear();
    try {
      job(0, *this);
    } catch (...) {
      if (early_return_error_.empty() && !all_ranks_report(Digest::failed)) {
        end_job(text("MPI rank ", rank(), " failed, so the job ends: ", message_of(std::current_exception())));
      }
      throw;
    }
    if (!early_return_error_.empty()) fail(early_return_error_);
    p2p_.activity = {nullptr, "the end of a run"};
    if (checks_) agree(Digest::returned, nullptr, 0);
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
      agree(Digest::closed, nullptr, 0);
    } else if (!all_ranks_report(Digest::unwinding)) {
      // A destructor cannot read the exception that is unwinding. The delay lets the program's handler print it.
      end_soon(std::chrono::seconds(1), unwinding_message(rank()));
    }
    return !ending;
  }

 private:
  static std::string unwinding_message(int rank) {
    return text("an exception destroyed the strategy of MPI rank ", rank, ", but not of all ranks, so the job ends");
  }

  bool all_ranks_report(Digest outcome) {
    return exchange_.exchange_within(grace_period, outcome) && unanimous(exchange_.digests());
  }

  void agree(Digest digest, const Collective* call, Index payload) {
    exchange_.exchange(digest, payload);
    p2p_.ignores_timeout = false;
    if (!unanimous(exchange_.digests())) handle_mismatch(call);
  }

  [[noreturn, gnu::cold]] void handle_mismatch(const Collective* call) {
    const std::span<const Digest> digests = exchange_.digests();
    if (const int peer = first_with(digests, Digest::failed); peer >= 0) {
      await_end(text("MPI rank ", peer, " failed, so the job ends"));
    }
    if (const int peer = first_with(digests, Digest::unwinding); peer >= 0) await_end(unwinding_message(peer));
    if (const int peer = first_with(digests, Digest::closed); peer >= 0) {
      const std::string message = text("MPI rank ", peer, " destroyed its strategy");
      if (digests[rank()] == Digest::closed) await_end(message + " before the others");
      end_job(text(message, ", but rank ", rank(), call != nullptr ? " called " + call->describe() : " ran it again"));
    }
    const std::string message = explain_mismatch(digests, call, [&](const void* own, void* all, Index bytes) {
      const Segment segment{own, all, bytes, DType::u8};
      collectives_.perform({{&segment, 1}, Reduction::sum, topology().all_axes(), Operation::all_gather});
    });
    if (first_with(digests, Digest::returned) >= 0) early_return_error_ = message;
    fail(message);
  }

  /// For when a peer knows the cause and is ending the job. This rank waits, so that the peer can print the cause
  /// first.
  [[noreturn]] static void await_end(const std::string& message) {
    std::this_thread::sleep_for(grace_period);
    end_job(message);
  }

  bool checks_;
  PointToPoint p2p_;
  DigestExchange exchange_;
  Collectives collectives_;
  std::string early_return_error_;  ///< Once a peer has returned early: what the rest of this run throws.
};

}  // namespace weft::detail::mpi
