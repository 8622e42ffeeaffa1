// The training loop, which knows nothing of strategies, batches or models.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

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

  virtual ~Trainer() = default;

  /// Opens the pass of this epoch: where a checkpoint left it, or else at its beginning.
  virtual EpochSteps open_epoch(std::int64_t epoch) = 0;
  virtual bool has_batch() = 0;
  virtual void take_step() = 0;
  /// Waits for the steps that devices are still working on.
  virtual void finish_steps() = 0;
  virtual void close_epoch() = 0;

  struct Resumption {
    std::int64_t step;
    std::int64_t epochs;
    bool evaluation_due;
  };

  /// Throws if the run has diverged. Otherwise it saves, if there is a folder and anything new to save.
  virtual void checkpoint(std::int64_t step, std::int64_t epochs, bool evaluation_due) = 0;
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

  Loop(const LoopSchedule& schedule, const train::LoopOptions& options, bool is_first, Trainer& trainer,
       const Measure& summarize, const Measure& evaluate)
      : schedule_(schedule),
        report_(options, is_first),
        has_files_(!options.model_dir.empty()),
        trainer_(&trainer),
        summarize_(&summarize),
        evaluate_(&evaluate) {}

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
      checkpoint(false);
    }
    while (!is_finished() && !result_.interrupted) run_epoch(stop);
    if (result_.interrupted) {
      report_.say(text("interrupted at step ", result_.step, has_files_ ? "; run it again to resume" : ""));
    }
    return result_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  enum class Status { going, stopping, failed };

  bool is_finished() const { return schedule_.is_finished(result_.step, result_.epochs); }

  void run_epoch(const StopRequest& stop) {
    const auto [done, available] = trainer_->open_epoch(result_.epochs);
    if (done == 0 && !trainer_->has_batch()) fail("epoch ", result_.epochs + 1, " has no batches to train on");
    report_.begin_epoch(result_.epochs, done, schedule_.steps_ahead(result_.step, available));
    for (bool ended = false; !ended && !is_finished() && !result_.interrupted;) {
      const std::int64_t before = result_.step;
      ended = !take_steps(schedule_.loop_after(before));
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
    const Clock::time_point start = Clock::now();
    for (; count > 0 && trainer_->has_batch(); --count, ++result_.step) trainer_->take_step();
    const bool has_more = trainer_->has_batch();
    trainer_->finish_steps();
    training_time_ += Clock::now() - start;
    return has_more;
  }

  /// The checkpoint comes before the evaluation, which may be long or fail. It records that an evaluation is due, so
  /// that a run which resumes from it makes one. It is written again if the evaluation changes an entry.
  void between_loops(LoopSchedule::Due due, const StopRequest& stop) {
    if (due.summary) summarize();
    const bool evaluates = due.evaluation && *evaluate_;
    Status status = poll(stop.was_made());
    if (due.checkpoint || status != Status::going) checkpoint(evaluates);
    if (evaluates && status != Status::failed) {
      evaluate();
      status = poll(stop.was_made());
      if (due.checkpoint || status != Status::going) checkpoint(false);
    }
    if (status == Status::failed) raise_failure();
    result_.interrupted = status == Status::stopping && !is_finished();
  }

  void checkpoint(bool evaluation_due) {
    if (has_files_) report_.erase_bar();
    trainer_->checkpoint(result_.step, result_.epochs, evaluation_due);
  }

  void summarize() {
    if (result_.step == summarized_at_) return;
    report_.erase_bar();
    train::Scalars scalars = *summarize_ ? (*summarize_)() : train::Scalars{};
    if (*summarize_) trainer_->wait_for_processes();
    scalars.emplace("steps_per_second", static_cast<double>(result_.step - summarized_at_) / training_time_.count());
    report_.record(result_.step, "train", scalars);
    summarized_at_ = result_.step;
    training_time_ = {};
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
  train::LoopResult result_;
  std::int64_t summarized_at_ = 0;
  std::chrono::duration<double> training_time_{};  ///< Since the last summary.
};

}  // namespace weft::detail
