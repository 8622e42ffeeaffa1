// Messages between ranks, and waiting for them with a deadline and without hogging a core.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "weft/comm/collective.hpp"
#include "weft/comm/mpi/runtime.hpp"
#include "weft/runtime/running_clock.hpp"
#include "weft/runtime/yield.hpp"

namespace weft::detail::mpi {

/// Owns a duplicate of the user's communicator, so that no message of ours meets one of theirs.
class Wire {
 public:
  /// What the rank is waiting in, for the message of a timeout: a call, or else the words.
  struct Activity {
    const Collective* call;
    const char* words;
  };

  Wire(MPI_Comm original, std::chrono::milliseconds timeout)
      : ranks_(ranks_in(original)), rank_(rank_in(original)), timeout_(timeout) {
    requests_.reserve(2 * static_cast<std::size_t>(ranks_));
    MPI_Comm duplicate = MPI_COMM_NULL;
    check(MPI_Comm_idup(original, &duplicate, &requests_.emplace_back()));
    complete();
    communicator_ = duplicate;
    check(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
    if (!crowded(communicator_)) spins_ = 4000;
  }
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() {
    if (!finalized()) MPI_Comm_free(&communicator_);
  }

  int ranks() const { return ranks_; }
  int rank() const { return rank_; }

  enum class Tag { data, meeting, question, answer };

  void send(int peer, const void* from, Index bytes, Tag tag = Tag::data) {
    check(MPI_Isend(from, static_cast<int>(bytes), MPI_BYTE, peer, static_cast<int>(tag), communicator_,
                    &requests_.emplace_back()));
  }

  void receive(int peer, void* to, Index most_bytes, Tag tag = Tag::data) {
    check(MPI_Irecv(to, static_cast<int>(most_bytes), MPI_BYTE, peer, static_cast<int>(tag), communicator_,
                    &requests_.emplace_back()));
  }

  /// Waits for all that has been posted. A message cannot be taken back, so a timeout ends the job.
  void complete() {
    while (!complete_within(timeout_)) ignores_timeout ? report_waiting() : time_out();
  }

  /// After false, MPI owns the buffers for good.
  [[nodiscard]] bool complete_within(std::chrono::milliseconds patience) {
    for (int poll = 0; poll < spins_; ++poll) {
      if (test()) return true;
    }
    const auto start = Clock::now();
    while (!test()) {
      const auto waited = Clock::now() - start;
      if (waited >= patience) return false;
      // A nap costs tens of microseconds at least, so only a long wait can afford one.
      if (waited < nap && try_yield()) continue;
      answer_questions();
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 32, nap));
    }
    return true;
  }

  Activity activity{nullptr, "the construction of a strategy"};
  /// Whether this rank is done, and the others may rightly take any time. The launcher ends the job if one dies.
  bool ignores_timeout = false;

 private:
  using Clock = RunningClock;
  static constexpr std::chrono::milliseconds nap{1};

  bool test() {
    int done = 0;
    check(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE));
    if (done != 0) requests_.clear();
    return done != 0;
  }

  [[noreturn, gnu::cold]] void time_out() {
    end_job(text("MPI rank ", rank_, " timed out after ", timeout_.count(), " ms in ",
                 activity.call != nullptr ? activity.call->describe() : activity.words, ", waiting for ", call_roll(),
                 ". If that is slow and not stuck, raise MpiOptions::timeout"));
  }

  /// Says once what the job is waiting for, in case that rank is stuck.
  [[gnu::cold]] void report_waiting() {
    if (std::exchange(has_reported_, true)) return;
    print_error(text("warning: MPI rank ", rank_, " has waited ", timeout_.count(),
                     " ms for ranks that are still working alone, and goes on waiting"));
  }

  /// The peer that a rank waits for may itself be waiting. Waiting ranks answer, so the silent ones are to blame.
  std::string call_roll() {
    if (communicator_ == MPI_COMM_NULL) return "the other ranks";
    std::vector<bool> present(ranks_);
    for (int peer = 0; peer < ranks_; ++peer) signal(peer, Tag::question);
    for (const auto end = Clock::now() + std::chrono::seconds(1); Clock::now() < end;) {
      answer_questions();
      for (int peer = 0; (peer = take_signal(Tag::answer)) >= 0;) present[peer] = true;
      std::this_thread::sleep_for(nap);
    }
    std::string absent;
    for (int peer = 0; peer < ranks_; ++peer) {
      if (!present[peer]) absent += text(absent.empty() ? "" : ", ", "rank ", peer);
    }
    return absent.empty() ? "ranks that came too late, or are waiting in a different call" : absent;
  }

  void answer_questions() {
    if (communicator_ == MPI_COMM_NULL) return;
    for (int peer = 0; (peer = take_signal(Tag::question)) >= 0;) signal(peer, Tag::answer);
  }

  void signal(int peer, Tag tag) {
    send(peer, nullptr, 0, tag);
    check(MPI_Request_free(&requests_.back()));
    requests_.pop_back();
  }

  /// Its sender, or -1 if there is none.
  int take_signal(Tag tag) {
    int found = 0;
    MPI_Status status;
    check(MPI_Iprobe(MPI_ANY_SOURCE, static_cast<int>(tag), communicator_, &found, &status));
    if (found == 0) return -1;
    check(MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, communicator_, MPI_STATUS_IGNORE));
    return status.MPI_SOURCE;
  }

  int ranks_;
  int rank_;
  std::chrono::milliseconds timeout_;
  bool has_reported_ = false;
  int spins_ = 2;  ///< Polls before the first yield. Without a core each, more would only keep the peer off this one.
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::vector<MPI_Request> requests_;
};

}  // namespace weft::detail::mpi
