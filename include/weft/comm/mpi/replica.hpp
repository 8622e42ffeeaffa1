// One rank's end of the `Mpi` transport. Whatever a rank does next, be it a call, a return or a failure, it takes to
// a meeting, so that all ranks reach one verdict: go on, throw together, or end the job.
#pragma once

#include <chrono>
#include <exception>
#include <string>
#include <thread>

#include "weft/comm/communicator.hpp"
#include "weft/comm/mpi/mover.hpp"
#include "weft/comm/mpi/options.hpp"

namespace weft::detail::mpi {

class Replica final : public Communicator {
 public:
  Replica(const Topology& mesh, const MpiOptions& options)
      : Communicator(mesh, rank_in(options.communicator)),
        checks_(options.check_mismatches),
        wire_(options.communicator, checked_timeout(options.timeout, "MpiOptions::timeout")),
        meeting_(wire_),
        mover_(wire_, topology(), options.chunk_bytes) {
    Hasher settings;
    settings.add(options.check_mismatches, options.chunk_bytes);
    for (int axis = 0; axis < mesh.axis_count(); ++axis) settings.add(mesh.group_size(1U << axis));
    meeting_.attend(digest_of(settings));
    if (!unanimous(meeting_.digests())) {
      fail("the MPI ranks differ in their mesh, MpiOptions::check_mismatches or MpiOptions::chunk_bytes");
    }
  }

  void perform(const Collective& call) override {
    if (!stranded_.empty()) fail(stranded_);
    wire_.activity = {&call, nullptr};
    const Index payload = mover_.load(call, meeting_);
    if (checks_ || payload > 0 || call.operation == Operation::barrier) agree(digest_of(call), &call, payload);
    if (payload > 0) return mover_.unload(call, meeting_);
    call.validate(topology());
    mover_.move(call);
  }

  void serve(ReplicaJob job) {
    stranded_.clear();
    try {
      job(0, *this);
    } catch (...) {
      if (stranded_.empty() && !all_share(Digest::failed)) {
        end_job(text("MPI rank ", rank(), " failed, so the job ends: ", message_of(std::current_exception())));
      }
      throw;
    }
    if (!stranded_.empty()) fail(stranded_);
    wire_.activity = {nullptr, "the end of a run"};
    if (checks_) agree(Digest::returned, nullptr, 0);
  }

  /// Lets the other ranks take any time to come to the next comparison of calls.
  void ignore_next_timeout() { wire_.ignores_timeout = true; }

  /// False if the job is ending instead. MPI may then still own this object's buffers.
  [[nodiscard]] bool close(bool unwinding) {
    if (ending) return false;
    if (finalized()) return true;
    if (!unwinding) {
      wire_.activity = {nullptr, "the destruction of its strategy"};
      ignore_next_timeout();
      agree(Digest::closed, nullptr, 0);
    } else if (!all_share(Digest::unwinding)) {
      // A destructor cannot see the exception, so the handler that it is heading for gets the time to print it.
      end_soon(std::chrono::seconds(1), left_alone(rank()));
    }
    return !ending;
  }

 private:
  static std::string left_alone(int rank) {
    return text("an exception destroyed the strategy of MPI rank ", rank, ", but not of all ranks, so the job ends");
  }

  bool all_share(Digest fate) { return meeting_.attend_within(grace_period, fate) && unanimous(meeting_.digests()); }

  void agree(Digest digest, const Collective* call, Index payload) {
    meeting_.attend(digest, payload);
    wire_.ignores_timeout = false;
    if (!unanimous(meeting_.digests())) disagree(call);
  }

  [[noreturn, gnu::cold]] void disagree(const Collective* call) {
    const std::span<const Digest> digests = meeting_.digests();
    if (const int peer = first_with(digests, Digest::failed); peer >= 0) {
      await_end(text("MPI rank ", peer, " failed, so the job ends"));
    }
    if (const int peer = first_with(digests, Digest::unwinding); peer >= 0) await_end(left_alone(peer));
    if (const int peer = first_with(digests, Digest::closed); peer >= 0) {
      const std::string message = text("MPI rank ", peer, " destroyed its strategy");
      if (digests[rank()] == Digest::closed) await_end(message + " before the others");
      end_job(text(message, ", but rank ", rank(), call != nullptr ? " called " + call->describe() : " ran it again"));
    }
    const std::string message = explain_mismatch(digests, call, [&](const void* own, void* all, Index bytes) {
      const Segment segment{own, all, bytes, DType::u8};
      mover_.move({{&segment, 1}, Reduction::sum, topology().all_axes(), Operation::all_gather});
    });
    if (first_with(digests, Digest::returned) >= 0) stranded_ = message;
    fail(message);
  }

  /// A peer knows more and is ending the job, which this rank must not do before that peer has printed why.
  [[noreturn]] static void await_end(const std::string& message) {
    std::this_thread::sleep_for(grace_period);
    end_job(message);
  }

  bool checks_;
  Wire wire_;
  Meeting meeting_;
  Mover mover_;
  std::string stranded_;  ///< Why the rest of this run must fail, once a peer has left it.
};

}  // namespace weft::detail::mpi
