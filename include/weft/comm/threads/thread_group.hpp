// Replicas as threads of one process: starts them, synchronizes them, and reports the first failure.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "weft/comm/errors.hpp"
#include "weft/comm/fatal.hpp"
#include "weft/comm/threads/barrier.hpp"
#include "weft/core/error.hpp"
#include "weft/core/fixed_array.hpp"
#include "weft/core/shape.hpp"
#include "weft/runtime/team.hpp"

namespace weft::detail {

/// A `Request` is what a replica presents at a rendezvous. It has `matches(other)` and `describe()`.
template <class Request>
class ThreadGroup {
 public:
  /// `option` is the name under which the user can change `timeout`.
  explicit ThreadGroup(int replicas, std::chrono::milliseconds timeout = default_timeout,
                       std::string_view option = "the transport's timeout")
      : timeout_(checked_timeout(timeout, option)),
        option_(option),
        barrier_(replicas),
        members_(replicas),
        team_(replicas) {}

  int size() const { return team_.size(); }

  /// Calls `job` with each rank, 0 on the calling thread. Once all have stopped it calls `finally`, which must not
  /// throw, and rethrows the first failure. A thread cannot be killed, nor left running in the caller's memory, so if
  /// one is still stuck a while after a failure, this prints the failure and ends the process.
  template <class Finally>
  void run(Team::Job job, const Finally& finally) {
    if (running_.exchange(true)) refuse_second_run();
    on_each_thread([&](int rank) { serve(job, rank); });
    finally();
    const int failed = first_to_fail_.exchange(nobody);
    const std::exception_ptr failure = failed == nobody ? nullptr : std::exchange(failure_, nullptr);
    first_to_leave_ = nobody;
    timeout_message_.clear();
    barrier_.reset();
    running_ = false;
    if (failure) std::rethrow_exception(failure);
  }
  void run(Team::Job job) {
    run(job, [] {});
  }

  /// For cleanup between runs. `task` must neither throw nor call `rendezvous`.
  void on_each_thread(Team::Job task) { static_cast<void>(team_.try_run(task)); }

  /// Waits for all replicas, and throws on all unless their requests match. Otherwise it calls `together`, which must
  /// not throw, and may read every `request_of`.
  template <class Together>
  void rendezvous(int rank, const Request& request, const Together& together) {
    Member& self = members_[rank];
    self.request = &request;
    self.arrivals.store(self.arrivals.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if (self.aborted || !arrive(rank)) fail_on_absence(rank);
    for (int other = 1; other < size(); ++other) {
      if (!request_of(other).matches(request_of(0))) fail_on_mismatch(other);
    }
    together();
    // The second barrier keeps every request alive. No replica can leave between the two, so it needs no timeout.
    barrier_.wait(barrier_.arrive());
  }

  const Request& request_of(int rank) const { return *members_[rank].request; }

  /// Offers the exception being handled as the run's failure. A replica does so before it stops its peers, so that the
  /// cause wins over the failures that it brings about.
  void note_failure(int rank) noexcept {
    if (claim(first_to_fail_, rank)) failure_ = std::current_exception();
  }

 private:
  static constexpr int nobody = -1;

  struct alignas(64) Member {
    const Request* request = nullptr;
    std::atomic<Index> arrivals = 0;  ///< The rendezvous that it has reached in the current run.
    std::atomic<bool> working = false;
    bool aborted = false;    ///< Whether a rendezvous has failed in the current run.
    bool timed_out = false;  ///< Whether this replica cancelled it, on its timeout.
  };

  /// Returns whether all replicas arrived. A cancelled rendezvous stays cancelled, so a late replica never reads the
  /// requests of those that have left.
  bool arrive(int rank) {
    const Barrier::Round round = barrier_.arrive();
    while (!barrier_.wait(round, timeout_)) cancel(rank, round);
    return barrier_.completed(round);
  }

  [[gnu::cold]] void cancel(int rank, Barrier::Round round) {
    const std::string absent = list([&](const Member& member) { return member.arrivals < members_[rank].arrivals; });
    if (absent.empty()) return;
    std::string message =
        text("replica ", rank, " timed out after ", timeout_.count(), " ms in ", request_of(rank).describe(),
             ", waiting for ", absent, ". If that is slow and not stuck, raise ", option_);
    const std::scoped_lock lock(mutex_);
    members_[rank].timed_out = barrier_.cancel(round);
    if (members_[rank].timed_out) timeout_message_.swap(message);
  }

  [[noreturn, gnu::cold]] void fail_on_absence(int rank) {
    members_[rank].aborted = true;
    const std::scoped_lock lock(mutex_);
    if (!timeout_message_.empty()) fail(timeout_message_);
    fail(early_return(rank, request_of(rank).describe(), first_to_leave_));
  }

  void serve(Team::Job job, int rank) noexcept {
    Member& self = members_[rank];
    self.aborted = self.timed_out = false;
    self.working.store(true, std::memory_order_relaxed);
    try {
      job(rank);
    } catch (...) {
      note_failure(rank);
    }
    self.working.store(false, std::memory_order_relaxed);
    self.arrivals.store(0, std::memory_order_relaxed);
    claim(first_to_leave_, rank);
    barrier_.leave();
    if (self.timed_out || first_to_fail_ == rank) await_stragglers(self.timed_out);
  }

  /// Replicas that have already missed the timeout get only the grace period.
  [[gnu::cold]] void await_stragglers(bool timed_out) {
    if (barrier_.wait_until_empty(timed_out || timeout_ < grace_period ? grace_period : timeout_)) return;
    end_process(text("the process ends, because ", list([](const Member& member) { return member.working.load(); }),
                     " did not stop after this failure: ", timed_out ? text(timeout_message_) : message_of(failure_)));
  }

  [[gnu::cold]] std::string list(FunctionRef<bool(const Member&)> wanted) const {
    std::string names;
    for (int rank = 0; rank < size(); ++rank) {
      if (wanted(members_[rank])) append(names, names.empty() ? "" : ", ", "replica ", rank);
    }
    return names;
  }

  static bool claim(std::atomic<int>& winner, int rank) {
    int holder = nobody;
    return winner.compare_exchange_strong(holder, rank);
  }

  /// The requests are described before the second barrier, after which their owners may destroy them.
  [[noreturn, gnu::cold]] void fail_on_mismatch(int other) {
    const std::string message = disagreement(request_of(0).describe(), other, request_of(other).describe());
    barrier_.wait(barrier_.arrive());
    fail(message);
  }

  std::chrono::milliseconds timeout_;
  std::string_view option_;
  Barrier barrier_;
  FixedArray<Member> members_;
  std::atomic<bool> running_ = false;
  std::atomic<int> first_to_leave_ = nobody;
  std::atomic<int> first_to_fail_ = nobody;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::string timeout_message_;  ///< The message of the current run's timeout, if it has had one.
  Team team_;
};

}  // namespace weft::detail
