// The coordinator's state machine: the queue of tasks, what each worker is doing, and the effect of each message and
// deadline.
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
class Scheduler {
 public:
  Scheduler(const Port& port, const ParameterServerOptions& options)
      : port_(port), options_(options), slots_(options.workers) {}

  const TaskCounts& counts() const { return counts_; }
  bool has_room() const { return std::ssize(queue_) < options_.queue_capacity; }
  bool is_idle() const { return queue_.empty() && std::ranges::none_of(slots_, &WorkerSlot::in_flight); }
  bool has_error() const { return error_.has_value(); }
  std::string take_error() { return *std::exchange(error_, std::nullopt); }

  std::shared_ptr<const Outcome> add(int function, std::string arguments) {
    auto outcome = std::make_shared<Outcome>();
    queue_.push_back({counts_.scheduled++, function, std::move(arguments), outcome});
    dispatch();
    return outcome;
  }

  /// Records an error, unless there already is one. Cancels the queued tasks, and until `take_error` any that would be
  /// retried.
  void halt(const std::string& error) {
    if (!error_) error_ = error;
    for (const Job& job : std::exchange(queue_, {})) cancel(job);
  }

  void handle(Message& message) {
    if (message.kind == Kind::committed) {
      confirm(slots_.at(message.subject), message);
    } else {
      accept_report(port_.roles().worker_at(message.sender), message);
    }
    dispatch();
  }

  /// Acts on the deadlines that have passed. Returns when to call it again: no deadline comes earlier, not even one
  /// that is set meanwhile.
  Clock::time_point check_deadlines() {
    const auto now = Clock::now();
    for (int worker = 0; worker < options_.workers; ++worker) {
      WorkerSlot& slot = slots_[worker];
      if (!slot.has_deadline() || slot.deadline > now) continue;
      if (slot.state == State::committing) port_.time_out(Roles::server_node(*slot.unconfirmed.begin()));
      if (slot.state == State::away) slot.state = State::free;
      if (slot.state == State::running) {
        lose_worker(worker, State::silent, text("was silent for ", options_.task_timeout.count(), " ms"));
      }
    }
    dispatch();
    auto next = now + options_.task_timeout;
    for (const WorkerSlot& slot : slots_) next = slot.has_deadline() ? std::min(next, slot.deadline) : next;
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

  /// A `silent` worker has timed out, and is free again once it reports. One that is `away` is free again at its
  /// deadline, and one that is `gone` never.
  enum class State { free, running, committing, away, silent, gone };

  struct WorkerSlot {
    State state = State::free;
    Clock::time_point deadline;
    Job job;
    std::int64_t started_after = 0;  ///< The number of updates that had been applied when the job started.
    std::string result;
    std::vector<int> unconfirmed;  ///< The servers that have yet to apply its push.

    bool in_flight() const { return state == State::running || state == State::committing; }
    bool has_deadline() const { return in_flight() || state == State::away; }
    bool is_lost() const { return state == State::silent || state == State::gone; }
  };

  void dispatch() {
    if (!queue_.empty() && std::ranges::all_of(slots_, &WorkerSlot::is_lost)) {
      const Job job = next_job();
      return fail_job(job, text("has no worker left to run it. The last was ", last_loss_));
    }
    // Round robin, so that every worker's data is used even if the staleness bound lets only a few run at once.
    for (int looked = 0, first = next_worker_; looked < options_.workers && !queue_.empty(); ++looked) {
      const int worker = (first + looked) % options_.workers;
      if (slots_[worker].state != State::free) continue;
      if (!keeps_staleness_bound()) return;
      start(worker, next_job());
      next_worker_ = worker + 1;
    }
  }

  Job next_job() {
    Job job = std::move(queue_.front());
    queue_.pop_front();
    return job;
  }

  /// Whether `max_staleness` would hold with one more task in flight, even if the oldest task were to finish last.
  bool keeps_staleness_bound() const {
    std::int64_t oldest = counts_.applied;
    for (const WorkerSlot& slot : slots_) oldest = slot.in_flight() ? std::min(oldest, slot.started_after) : oldest;
    const std::int64_t staleness = counts_.applied - oldest + std::ranges::count_if(slots_, &WorkerSlot::in_flight);
    return !options_.max_staleness || staleness <= *options_.max_staleness;
  }

  void start(int worker, Job job) {
    port_.send(port_.roles().worker_node(worker), {Kind::run, job.function}, job.arguments);
    slots_[worker] = {State::running, Clock::now() + options_.task_timeout, std::move(job), counts_.applied, {}, {}};
  }

  void accept_report(int worker, Message& report) {
    WorkerSlot& slot = slots_.at(worker);
    if (report.kind == Kind::unavailable) {
      constexpr std::chrono::milliseconds century = std::chrono::hours(24 * 365 * 100);
      slot.deadline = Clock::now() + std::min(std::chrono::milliseconds(report.number), century);
      return lose_worker(worker, report.number < 0 ? State::gone : State::away,
                         text("became unavailable: ", report.body));
    }
    // The task of a worker that timed out has gone to another, so its late report is dropped.
    if (std::exchange(slot.state, State::free) == State::silent) return;
    if (report.kind == Kind::threw) return fail_job(slot.job, text("failed on worker ", worker, ": ", report.body));
    slot.result = std::move(report.body);
    if (report.kind == Kind::returned) return complete(slot);
    slot.state = State::committing;
    slot.deadline = Clock::now() + port_.mailboxes().timeout();
    for (int server = 0; server < options_.servers; ++server) {
      port_.send(Roles::server_node(server), {Kind::commit, worker});
      slot.unconfirmed.push_back(server);
    }
  }

  void confirm(WorkerSlot& slot, const Message& confirmation) {
    counts_.max_staleness = std::max(counts_.max_staleness, confirmation.number);
    std::erase(slot.unconfirmed, Roles::server_at(confirmation.sender));
    if (!slot.unconfirmed.empty()) return;
    ++counts_.applied;
    complete(slot);
  }

  void lose_worker(int worker, State state, const std::string& how) {
    last_loss_ = text("worker ", worker, ", which ", how);
    if (std::exchange(slots_[worker].state, state) != State::running) return;
    Job job = std::move(slots_[worker].job);
    if (error_) return cancel(job);
    if (++job.attempts == options_.max_attempts) {
      return fail_job(job, text("lost its worker ", job.attempts, " times (max_attempts). The last was ", last_loss_));
    }
    ++counts_.retried;
    queue_.push_front(std::move(job));
  }

  void complete(WorkerSlot& slot) {
    ++counts_.completed;
    slot.state = State::free;
    slot.job.outcome->settle(Outcome::State::completed, std::move(slot.result));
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
  std::vector<WorkerSlot> slots_;  ///< One for each worker.
  int next_worker_ = 0;
  TaskCounts counts_;
  std::optional<std::string> error_;
  std::string last_loss_;
};

}  // namespace weft::detail::ps
