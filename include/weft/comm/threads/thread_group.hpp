// Replicas as threads of one process: starts them, lets them meet, and reports the first failure.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/comm/errors.hpp"
#include "weft/comm/fatal.hpp"
#include "weft/comm/threads/barrier.hpp"
#include "weft/core/error.hpp"
#include "weft/core/shape.hpp"
#include "weft/runtime/team.hpp"

namespace weft::detail {

/// A `Request` is what a replica brings to a meeting. It has `matches(other)` and `describe()`.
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
    overdue_.clear();
    barrier_.reset();
    running_ = false;
    if (failure) std::rethrow_exception(failure);
  }
  void run(Team::Job job) {
    run(job, [] {});
  }

  /// For tidying up while no job runs. `chore` must neither throw nor meet.
  void on_each_thread(Team::Job chore) { static_cast<void>(team_.try_run(chore)); }

  /// Waits for all replicas, and throws on all unless their requests match. Otherwise it calls `together`, which must
  /// not throw, and may read every `request_of`.
  template <class Together>
  void rendezvous(int rank, const Request& request, const Together& together) {
    Member& self = members_[rank];
    self.request = &request;
    self.meetings.store(self.meetings.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if (self.stranded || !gather(rank)) strand(rank);
    const std::string mismatch = find_mismatch();
    if (mismatch.empty()) together();
    // Nobody can leave between the two barriers, and nobody's request may go before the second: so it has no deadline.
    barrier_.wait(barrier_.arrive());
    if (!mismatch.empty()) fail(mismatch);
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
    std::atomic<Index> meetings = 0;  ///< That it has come to, in the current run.
    std::atomic<bool> working = false;
    bool stranded = false;   ///< Whether a meeting has fallen through during the current run.
    bool timed_out = false;  ///< Whether it was this replica that called it off.
  };

  /// Whether all came. A meeting that is called off stays so, and a latecomer never sees the requests of those that
  /// left.
  bool gather(int rank) {
    const Barrier::Round round = barrier_.arrive();
    while (!barrier_.wait(round, timeout_)) call_off(rank, round);
    return barrier_.completed(round);
  }

  [[gnu::cold]] void call_off(int rank, Barrier::Round round) {
    const std::string absent = list([&](const Member& member) { return member.meetings < members_[rank].meetings; });
    if (absent.empty()) return;
    std::string message =
        text("replica ", rank, " timed out after ", timeout_.count(), " ms in ", request_of(rank).describe(),
             ", waiting for ", absent, ". If that is slow and not stuck, raise ", option_);
    const std::scoped_lock lock(mutex_);
    members_[rank].timed_out = barrier_.cancel(round);
    if (members_[rank].timed_out) overdue_ = std::move(message);
  }

  [[noreturn, gnu::cold]] void strand(int rank) {
    members_[rank].stranded = true;
    const std::scoped_lock lock(mutex_);
    if (!overdue_.empty()) fail(overdue_);
    fail(early_return(rank, request_of(rank).describe(), first_to_leave_));
  }

  void serve(Team::Job job, int rank) noexcept {
    Member& self = members_[rank];
    self.stranded = self.timed_out = false;
    self.working.store(true, std::memory_order_relaxed);
    try {
      job(rank);
    } catch (...) {
      note_failure(rank);
    }
    self.working.store(false, std::memory_order_relaxed);
    self.meetings.store(0, std::memory_order_relaxed);
    claim(first_to_leave_, rank);
    barrier_.leave();
    if (self.timed_out || first_to_fail_ == rank) await_stragglers(self.timed_out);
  }

  /// Those that have already missed a deadline do not get a whole new one.
  [[gnu::cold]] void await_stragglers(bool timed_out) {
    if (barrier_.wait_until_empty(timed_out || timeout_ < grace_period ? grace_period : timeout_)) return;
    end_process(text("the process ends, because ", list([](const Member& member) { return member.working.load(); }),
                     " did not stop after this failure: ", timed_out ? overdue_ : message_of(failure_)));
  }

  std::string list(FunctionRef<bool(const Member&)> wanted) const {
    std::string names;
    for (int rank = 0; rank < size(); ++rank) {
      if (wanted(members_[rank])) names += text(names.empty() ? "" : ", ", "replica ", rank);
    }
    return names;
  }

  static bool claim(std::atomic<int>& title, int rank) {
    int holder = nobody;
    return title.compare_exchange_strong(holder, rank);
  }

  std::string find_mismatch() const {
    for (int rank = 1; rank < size(); ++rank) {
      if (request_of(rank).matches(request_of(0))) continue;
      return disagreement(request_of(0).describe(), rank, request_of(rank).describe());
    }
    return {};
  }

  std::chrono::milliseconds timeout_;
  std::string_view option_;
  Barrier barrier_;
  std::vector<Member> members_;
  std::atomic<bool> running_ = false;
  std::atomic<int> first_to_leave_ = nobody;
  std::atomic<int> first_to_fail_ = nobody;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::string overdue_;  ///< The message of the current run's timeout, if it has had one.
  Team team_;
};

}  // namespace weft::detail
