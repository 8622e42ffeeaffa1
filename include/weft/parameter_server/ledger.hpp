// The coordinator's books: the queue, what each worker is doing, and what follows from each message and deadline.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/parameter_server/options.hpp"
#include "weft/parameter_server/outcome.hpp"
#include "weft/parameter_server/protocol.hpp"

namespace weft::detail::ps {

/// It never waits, and one thread uses it at a time.
class Ledger {
 public:
  Ledger(const Port& port, const ParameterServerOptions& options)
      : port_(port), options_(options), desks_(options.workers) {}

  const TaskCounts& counts() const { return counts_; }
  bool has_room() const { return std::ssize(queue_) < options_.queue_capacity; }
  bool is_idle() const { return queue_.empty() && std::ranges::none_of(desks_, &Desk::in_flight); }
  bool has_error() const { return error_.has_value(); }
  std::string take_error() { return *std::exchange(error_, std::nullopt); }

  std::shared_ptr<const Outcome> add(int function, std::string arguments) {
    auto outcome = std::make_shared<Outcome>();
    queue_.push_back({counts_.scheduled++, function, std::move(arguments), outcome});
    dispatch();
    return outcome;
  }

  /// Cancels what is queued, and whatever would be queued again, until the error is taken. The first error stands.
  void halt(const std::string& error) {
    if (!error_) error_ = error;
    for (const Job& job : std::exchange(queue_, {})) cancel(job);
  }

  void hear(Message& message) {
    if (message.kind == Kind::committed) {
      confirm(desks_.at(message.subject), message);
    } else {
      accept_report(port_.roles().worker_at(message.sender), message);
    }
    dispatch();
  }

  /// Acts on the deadlines that have passed, and returns a time before which no other will, not even a new one.
  Clock::time_point watch_the_clock() {
    const auto now = Clock::now();
    for (int worker = 0; worker < options_.workers; ++worker) {
      Desk& desk = desks_[worker];
      if (!desk.has_deadline() || desk.deadline > now) continue;
      if (desk.state == State::committing) port_.time_out(Roles::server_node(*desk.unconfirmed.begin()));
      if (desk.state == State::away) desk.state = State::free;
      if (desk.state == State::running) {
        lose(worker, State::silent, text("was silent for ", options_.task_timeout.count(), " ms"));
      }
    }
    dispatch();
    auto next = now + options_.task_timeout;
    for (const Desk& desk : desks_) next = desk.has_deadline() ? std::min(next, desk.deadline) : next;
    return next;
  }

 private:
  struct Job {
    std::int64_t number = 0;
    int function = 0;
    std::string arguments;
    std::shared_ptr<Outcome> outcome;
    int attempts = 0;
  };

  /// A `silent` worker is free again once it reports, and one that is `away` at its deadline.
  enum class State { free, running, committing, away, silent, gone };

  struct Desk {
    State state = State::free;
    Clock::time_point deadline;
    Job job;
    std::int64_t started_after = 0;  ///< So many updates, all of which the job's pulls see.
    std::string result;
    std::vector<int> unconfirmed;  ///< The servers that have yet to apply its push.

    bool in_flight() const { return state == State::running || state == State::committing; }
    bool has_deadline() const { return in_flight() || state == State::away; }
    bool is_lost() const { return state == State::silent || state == State::gone; }
  };

  void dispatch() {
    if (!queue_.empty() && std::ranges::all_of(desks_, &Desk::is_lost)) {
      const Job job = next_job();
      return fail_job(job, text("has no worker left to run it. The last was ", last_loss_));
    }
    // Taking turns keeps every worker's data in use when the bound lets few run at once.
    for (int looked = 0, first = next_worker_; looked < options_.workers && !queue_.empty(); ++looked) {
      const int worker = (first + looked) % options_.workers;
      if (desks_[worker].state != State::free) continue;
      if (!stays_fresh()) return;
      start(worker, next_job());
      next_worker_ = worker + 1;
    }
  }

  Job next_job() {
    Job job = std::move(queue_.front());
    queue_.pop_front();
    return job;
  }

  /// Whether the bound would hold with one more task in flight, even if the oldest were to finish last.
  bool stays_fresh() const {
    std::int64_t oldest = counts_.applied;
    for (const Desk& desk : desks_) oldest = desk.in_flight() ? std::min(oldest, desk.started_after) : oldest;
    const std::int64_t overtakers = counts_.applied - oldest + std::ranges::count_if(desks_, &Desk::in_flight);
    return !options_.max_staleness || overtakers <= *options_.max_staleness;
  }

  void start(int worker, Job job) {
    port_.send(port_.roles().worker_node(worker), {Kind::run, job.function}, job.arguments);
    desks_[worker] = {State::running, Clock::now() + options_.task_timeout, std::move(job), counts_.applied, {}, {}};
  }

  void accept_report(int worker, Message& report) {
    Desk& desk = desks_.at(worker);
    if (report.kind == Kind::unavailable) {
      constexpr std::chrono::milliseconds century = std::chrono::hours(24 * 365 * 100);
      desk.deadline = Clock::now() + std::min(std::chrono::milliseconds(report.number), century);
      return lose(worker, report.number < 0 ? State::gone : State::away, text("became unavailable: ", report.body));
    }
    // A late report is of a task that has been handed on.
    if (std::exchange(desk.state, State::free) == State::silent) return;
    if (report.kind == Kind::threw) return fail_job(desk.job, text("failed on worker ", worker, ": ", report.body));
    desk.result = std::move(report.body);
    if (report.kind == Kind::returned) return complete(desk);
    desk.state = State::committing;
    desk.deadline = Clock::now() + port_.mailboxes().timeout();
    for (int server = 0; server < options_.servers; ++server) {
      port_.send(Roles::server_node(server), {Kind::commit, worker});
      desk.unconfirmed.push_back(server);
    }
  }

  void confirm(Desk& desk, const Message& confirmation) {
    counts_.max_staleness = std::max(counts_.max_staleness, confirmation.number);
    std::erase(desk.unconfirmed, Roles::server_at(confirmation.sender));
    if (!desk.unconfirmed.empty()) return;
    ++counts_.applied;
    complete(desk);
  }

  void lose(int worker, State state, const std::string& how) {
    last_loss_ = text("worker ", worker, ", which ", how);
    if (std::exchange(desks_[worker].state, state) != State::running) return;
    Job job = std::move(desks_[worker].job);
    if (error_) return cancel(job);
    if (++job.attempts == options_.max_attempts) {
      return fail_job(job, text("lost its worker ", job.attempts, " times (max_attempts). The last was ", last_loss_));
    }
    ++counts_.retried;
    queue_.push_front(std::move(job));
  }

  void complete(Desk& desk) {
    ++counts_.completed;
    desk.state = State::free;
    desk.job.outcome->settle(Outcome::State::completed, std::move(desk.result));
  }

  void fail_job(const Job& job, const std::string& how) {
    ++counts_.failed;
    const std::string error = text("task ", job.number, " ", how);
    job.outcome->settle(Outcome::State::failed, error);
    halt(error);
  }

  void cancel(const Job& job) {
    ++counts_.cancelled;
    job.outcome->settle(Outcome::State::cancelled, text("task ", job.number, " was cancelled, because ", *error_));
  }

  const Port& port_;
  ParameterServerOptions options_;
  std::deque<Job> queue_;
  std::vector<Desk> desks_;  ///< One for each worker.
  int next_worker_ = 0;
  TaskCounts counts_;
  std::optional<std::string> error_;
  std::string last_loss_;
};

}  // namespace weft::detail::ps
