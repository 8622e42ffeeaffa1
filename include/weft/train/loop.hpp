// The training loop, which knows nothing of strategies, batches or models.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>

#include "weft/core/function_ref.hpp"
#include "weft/train/loop_report.hpp"
#include "weft/train/loop_schedule.hpp"
#include "weft/train/stop_request.hpp"

namespace weft::detail {

/// What the loop drives. Every process makes the same calls in the same order.
class Trainer {
 public:
  /// The steps of an epoch that were taken before it was opened, and those that are left, if that is known.
  struct EpochSteps {
    std::int64_t done;
    std::optional<std::int64_t> available;
  };

  /// What the open pass has given so far, and how long this process has waited for it.
  struct Input {
    std::int64_t examples;
    double seconds_waited;
  };

  virtual ~Trainer() = default;

  /// Opens the pass of this epoch: where a checkpoint left it, or else at its beginning.
  virtual EpochSteps open_epoch(std::int64_t epoch) = 0;
  virtual bool has_batch() = 0;
  virtual void take_step() = 0;
  /// Waits for the steps that devices are still working on.
  virtual void finish_steps() = 0;
  /// Zeros, if the pass has no data.
  virtual Input input() const = 0;
  virtual void close_epoch() = 0;

  struct Resumption {
    std::int64_t step;
    std::int64_t epochs;
    bool evaluation_due;
  };

  /// Throws if the run has diverged. Otherwise it saves, if there is a folder and anything new to save. The save may
  /// go on in the background, unless it `is_last`: no step will follow.
  virtual void checkpoint(std::int64_t step, std::int64_t epochs, bool evaluation_due, bool is_last) = 0;
  /// Loads the newest checkpoint, if there is one.
  virtual std::optional<Resumption> resume() = 0;

  /// A barrier. It has no timeout, since one process may summarize or evaluate alone.
  virtual void wait_for_processes() = 0;
  /// The largest number that any process gives.
  virtual int all_reduce_max(int own) = 0;
};

class Loop {
 public:
  using Measure = std::function<train::Scalars()>;
  using Plot = std::function<train::Plots()>;

  Loop(const LoopSchedule& schedule, const train::LoopOptions& options, bool is_first, Trainer& trainer,
       const Measure& summarize, const Measure& evaluate, const Plot& plot)
      : schedule_(schedule),
        report_(options, is_first),
        has_files_(!options.model_dir.empty()),
        trainer_(&trainer),
        summarize_(&summarize),
        evaluate_(&evaluate),
        plot_(&plot) {}

  train::LoopResult run() {
    const std::optional<Trainer::Resumption> resumed = trainer_->resume();
    if (resumed) {
      result_.resumed_from = resumed->step;
      result_.epochs = resumed->epochs;
    }
    result_.step = summarized_at_ = result_.resumed_from.value_or(0);
    if (result_.resumed_from) report_.say(text("resumed from step ", result_.step));
    const bool evaluation_due = resumed && resumed->evaluation_due;
    if (is_finished() && !evaluation_due) {
      evaluate();
      return result_;
    }

    const StopRequest stop;
    report_.open_events(result_.resumed_from ? result_.step + 1 : 0);
    if (poll(false) == Status::failed) raise_failure();
    if (evaluation_due) {
      evaluate();
      checkpoint(false, Status::going);
    }
    while (!is_finished() && !result_.interrupted) run_epoch(stop);
    if (whole_run_.examples > 0) std::tie(result_.examples_per_second, result_.input_wait) = rates_of(whole_run_);
    if (result_.interrupted) {
      report_.say(text("interrupted at step ", result_.step, has_files_ ? "; run it again to resume" : ""));
    }
    return result_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  enum class Status { going, stopping, failed };

  /// Of some steps.
  struct Effort {
    double seconds = 0;
    double seconds_waited = 0;
    std::int64_t examples = 0;
  };

  /// The examples a second, and the greatest share of the time that any process waited for them.
  std::pair<double, double> rates_of(const Effort& effort) {
    constexpr double parts = 1e6;
    const auto own = static_cast<int>(std::min(effort.seconds_waited / effort.seconds, 1.0) * parts);
    return {static_cast<double>(effort.examples) / effort.seconds, trainer_->all_reduce_max(own) / parts};
  }

  bool is_finished() const { return schedule_.is_finished(result_.step, result_.epochs); }

  void run_epoch(const StopRequest& stop) {
    const auto [done, available] = trainer_->open_epoch(result_.epochs);
    if (done == 0 && !measured([&] { return trainer_->has_batch(); }))
      fail("epoch ", result_.epochs + 1, " has no batches to train on");
    report_.begin_epoch(result_.epochs, done, schedule_.steps_ahead(result_.step, available));
    for (bool ended = false; !ended && !is_finished() && !result_.interrupted;) {
      const std::int64_t before = result_.step;
      ended = !measured([&] { return take_steps(schedule_.loop_after(before)); });
      report_.advance(result_.step - before);
      if (ended) {
        trainer_->close_epoch();
        ++result_.epochs;
      }
      between_loops(schedule_.due(before, result_.step, ended, is_finished()), stop);
    }
  }

  /// Returns whether the epoch has more.
  bool take_steps(std::int64_t count) {
    for (; count > 0 && trainer_->has_batch(); --count, ++result_.step) trainer_->take_step();
    const bool has_more = trainer_->has_batch();
    trainer_->finish_steps();
    return has_more;
  }

  /// Counts `work` as training, and returns what it does.
  bool measured(FunctionRef<bool()> work) {
    const Trainer::Input before = trainer_->input();
    const Clock::time_point start = Clock::now();
    const bool result = work();
    const std::chrono::duration<double> time = Clock::now() - start;
    const Trainer::Input after = trainer_->input();
    for (Effort* const effort : {&since_summary_, &whole_run_}) {
      effort->seconds += time.count();
      effort->seconds_waited += after.seconds_waited - before.seconds_waited;
      effort->examples += after.examples - before.examples;
    }
    return result;
  }

  /// The checkpoint comes before the evaluation, which may be long or fail. It records that an evaluation is due, so
  /// that a run which resumes from it makes one. It is written again if the evaluation changes an entry.
  void between_loops(LoopSchedule::Due due, const StopRequest& stop) {
    if (due.summary) summarize();
    const bool evaluates = due.evaluation && *evaluate_;
    Status status = poll(stop.was_made());
    if (due.checkpoint || status != Status::going) checkpoint(evaluates, status);
    if (evaluates && status != Status::failed) {
      evaluate();
      status = poll(stop.was_made());
      if (due.checkpoint || status != Status::going) checkpoint(false, status);
    }
    if (status == Status::failed) raise_failure();
    result_.interrupted = status == Status::stopping && !is_finished();
  }

  void checkpoint(bool evaluation_due, Status status) {
    if (has_files_) report_.erase_bar();
    trainer_->checkpoint(result_.step, result_.epochs, evaluation_due, status != Status::going || is_finished());
  }

  void summarize() {
    if (result_.step == summarized_at_) return;
    report_.erase_bar();
    train::Scalars scalars = *summarize_ ? (*summarize_)() : train::Scalars{};
    const train::Plots plots = *plot_ && has_files_ ? (*plot_)() : train::Plots{};
    if (*summarize_ || *plot_) trainer_->wait_for_processes();
    scalars.emplace("steps_per_second", static_cast<double>(result_.step - summarized_at_) / since_summary_.seconds);
    if (since_summary_.examples > 0) {
      const auto [examples_per_second, input_wait] = rates_of(since_summary_);
      scalars.insert({{"examples_per_second", examples_per_second}, {"input_wait", input_wait}});
    }
    report_.record(result_.step, "train", scalars);
    report_.record(result_.step, plots);
    summarized_at_ = result_.step;
    since_summary_ = {};
  }

  void evaluate() {
    if (!*evaluate_) return;
    report_.erase_bar();
    result_.evaluation = (*evaluate_)();
    trainer_->wait_for_processes();
    report_.record(result_.step, "evaluation", result_.evaluation);
  }

  /// Agrees with the other processes on whether to go on: the worst status of any of them.
  Status poll(bool was_asked_to_stop) {
    const Status own = report_.failure() ? Status::failed : was_asked_to_stop ? Status::stopping : Status::going;
    return static_cast<Status>(trainer_->all_reduce_max(static_cast<int>(own)));
  }

  [[noreturn]] void raise_failure() const {
    throw report_.failure().value_or(Error("weft: cannot write events in the first process, which says why"));
  }

  LoopSchedule schedule_;
  LoopReport report_;
  bool has_files_;
  Trainer* trainer_;
  const Measure* summarize_;
  const Measure* evaluate_;
  const Plot* plot_;
  train::LoopResult result_;
  std::int64_t summarized_at_ = 0;
  Effort since_summary_;
  Effort whole_run_;
};

}  // namespace weft::detail
