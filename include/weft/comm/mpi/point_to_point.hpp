// Non-blocking sends and receives between ranks, and a wait for them that has a timeout and does not hog a core.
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

/// Owns a duplicate of the user's communicator, so that Weft's messages never match the user's.
class PointToPoint {
 public:
  /// What the rank is waiting in, for the message of a timeout: a collective, or if that is null, the `description`.
  struct Activity {
    const Collective* call;
    const char* description;
  };

  PointToPoint(MPI_Comm original, std::chrono::milliseconds timeout)
      : ranks_(ranks_in(original)), rank_(rank_in(original)), timeout_(timeout) {
    requests_.reserve(2 * static_cast<std::size_t>(ranks_));
    MPI_Comm duplicate = MPI_COMM_NULL;
    check(MPI_Comm_idup(original, &duplicate, &requests_.emplace_back()));
    wait_all();
    communicator_ = duplicate;
    check(MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN));
    host_ = this_host(communicator_);
    if (!host_.is_oversubscribed) spins_ = 4000;
  }
  PointToPoint(const PointToPoint&) = delete;
  PointToPoint& operator=(const PointToPoint&) = delete;
  ~PointToPoint() {
    if (!finalized()) MPI_Comm_free(&communicator_);
  }

  int ranks() const { return ranks_; }
  int rank() const { return rank_; }
  MPI_Comm communicator() const { return communicator_; }
  const Host& host() const { return host_; }

  enum class Tag { data, digest, ping, pong };

  void send(int peer, const void* from, Index bytes, Tag tag = Tag::data) {
    check(MPI_Isend(from, static_cast<int>(bytes), MPI_BYTE, peer, static_cast<int>(tag), communicator_,
                    &requests_.emplace_back()));
  }

  void receive(int peer, void* to, Index max_bytes, Tag tag = Tag::data) {
    check(MPI_Irecv(to, static_cast<int>(max_bytes), MPI_BYTE, peer, static_cast<int>(tag), communicator_,
                    &requests_.emplace_back()));
  }

  /// Where to put the request of another non-blocking call, so that `test` and the waits cover it.
  MPI_Request* new_request() { return &requests_.emplace_back(); }

  /// Whether all that has been posted is complete. MPI moves messages along only inside calls such as this.
  bool test() {
    if (requests_.empty()) return true;
    int done = 0;
    check(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE));
    if (done != 0) requests_.clear();
    return done != 0;
  }

  /// Waits for every send and receive that has been posted. MPI cannot take a message back, so a timeout ends the job.
  void wait_all() {
    while (!wait_all_within(timeout_)) ignores_timeout ? report_waiting() : time_out();
  }

  /// Returns false on a timeout. MPI may then use the buffers at any time, so they must never be freed or reused.
  [[nodiscard]] bool wait_all_within(std::chrono::milliseconds limit) {
    for (int poll = 0; poll < spins_; ++poll) {
      if (test()) return true;
    }
    const auto start = Clock::now();
    while (!test()) {
      const auto waited = Clock::now() - start;
      if (waited >= limit) return false;
      // A sleep takes at least tens of microseconds, so a short wait only yields.
      if (waited < max_sleep && try_yield()) continue;
      answer_pings();
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 32, max_sleep));
    }
    return true;
  }

  Activity activity{nullptr, "the construction of a strategy"};
  /// Set while this rank has finished and the others may rightly take any time. If one of them dies, the launcher ends
  /// the job.
  bool ignores_timeout = false;

 private:
  using Clock = RunningClock;
  static constexpr std::chrono::milliseconds max_sleep{1};

  [[noreturn, gnu::cold]] void time_out() {
    end_job(text("MPI rank ", rank_, " timed out after ", timeout_.count(), " ms in ",
                 activity.call != nullptr ? activity.call->describe() : activity.description, ", waiting for ",
                 unresponsive_ranks(), ". If that is slow and not stuck, raise MpiOptions::timeout"));
  }

  /// Says once what the job is waiting for, in case that rank is stuck.
  [[gnu::cold]] void report_waiting() {
    if (std::exchange(has_reported_, true)) return;
    print_error(text("warning: MPI rank ", rank_, " has waited ", timeout_.count(),
                     " ms for ranks that are still working alone, and goes on waiting"));
  }

  /// Names the ranks to blame for a timeout. The peer that this rank waits for may itself be waiting for another, so
  /// this pings every rank. Those that are waiting answer, and the rest are listed.
  std::string unresponsive_ranks() {
    if (communicator_ == MPI_COMM_NULL) return "the other ranks";
    std::vector<bool> present(ranks_);
    for (int peer = 0; peer < ranks_; ++peer) signal(peer, Tag::ping);
    for (const auto end = Clock::now() + std::chrono::seconds(1); Clock::now() < end;) {
      answer_pings();
      for (int peer = 0; (peer = take_signal(Tag::pong)) >= 0;) present[peer] = true;
      std::this_thread::sleep_for(max_sleep);
    }
    std::string absent;
    for (int peer = 0; peer < ranks_; ++peer) {
      if (!present[peer]) absent += text(absent.empty() ? "" : ", ", "rank ", peer);
    }
    return absent.empty() ? "ranks that came too late, or are waiting in a different call" : absent;
  }

  void answer_pings() {
    if (communicator_ == MPI_COMM_NULL) return;
    for (int peer = 0; (peer = take_signal(Tag::ping)) >= 0;) signal(peer, Tag::pong);
  }

  void signal(int peer, Tag tag) {
    send(peer, nullptr, 0, tag);
    check(MPI_Request_free(&requests_.back()));
    requests_.pop_back();
  }

  /// Receives one empty message with this tag. Returns its sender, or -1 if none has come.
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
  /// How often a wait polls before it first yields. If ranks share cores, spinning only keeps the peer from running.
  int spins_ = 2;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  Host host_{};
  std::vector<MPI_Request> requests_;
};

}  // namespace weft::detail::mpi
