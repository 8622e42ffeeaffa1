// `fit`: trains to a target, with summaries, evaluations and checkpoints, and resumes by itself.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "weft/strategy/strategy.hpp"
#include "weft/train/checkpoints.hpp"
#include "weft/train/loop.hpp"
#include "weft/train/run_guard.hpp"

namespace weft {
namespace train {

/// Every process calls each of these at the same steps, so they may use the strategy.
template <class Data, class Step>
struct Task {
  /// `data(epoch, start)` returns `strategy.distribute<Batch>(examples, {..., .start = start})`. Epochs count from 0.
  Data data;
  /// `step(batch)` trains on one of those batches.
  Step step;
  /// Reports on the steps since it was last called.
  std::function<Scalars()> summarize = {};
  std::function<Scalars()> evaluate = {};
  /// What TensorBoard is to show with each summary. It is called only if there is a `model_dir`.
  std::function<Plots()> plot = {};
  /// To accumulate gradients: `step` gets this many batches, or the rest of the epoch, and then `update` is called. The
  /// loop counts all that as one step.
  int batches_per_step = 1;
  std::function<void()> update = {};
};

/// A histogram of each float leaf of `tree`, wherever it lives, tagged `group/PATH`.
template <class Tree>
std::map<std::string, Histogram> histograms_of(std::string_view group, const Tree& tree) {
  std::map<std::string, Histogram> histograms;
  const auto add = [&]<class Leaf>([[maybe_unused]] std::string_view path, [[maybe_unused]] const Leaf& leaf) {
    if constexpr (FloatElement<typename Leaf::value_type>) {
      const Leaf copy = to(host, leaf);
      histograms[weft::detail::text(group, "/", path)] = Histogram::of(std::span(copy.data(), Leaf::size()));
    }
  };
  for_each_leaf_with_path(add, tree);
  return histograms;
}

}  // namespace train

namespace detail {

/// What a checkpoint holds of the loop itself.
struct LoopState {
  Tensor<std::int64_t> epochs;
  DataPosition position;
};

/// The size and order of the dataset that a position is in. A pipeline has a fingerprint for a size, and a stream
/// neither.
inline std::string describe_dataset(const DataPosition& position) {
  const Pass pass = Pass::saved_at(position);
  if (pass.size == 0 || pass.size == Pass::unknown) return "";
  return text(pass.size > 0 ? text(pass.size, " examples") : pass.describe_pipeline(),
              pass.shuffled != 0 ? text(" shuffled by key ", position.key.item()) : " in order");
}

/// Separates the last arguments of `fit`: an entry is returned, and a fixed value is added to `declared`.
template <class Value>
auto separate_argument(const train::Entry<Value>& entry, NamedTexts& /*declared*/) {
  return std::tie(entry);
}
inline std::tuple<> separate_argument(const train::Fixed& fixed, NamedTexts& declared) {
  for (const auto& [name, value] : fixed.values) {
    if (!declared.emplace(name, value).second) fail("train::fit was given two fixed values named '", name, "'");
  }
  return {};
}

/// Connects the loop to a `train::Task`. `Entries` is a tuple of references.
template <class Owner, class Task, class Entries>
class TaskTrainer final : public Trainer {
 public:
  TaskTrainer(Owner& strategy, const train::LoopOptions& options, Task& task, const Entries& entries,
              NamedTexts declared)
      : strategy_(strategy),
        task_(task),
        entries_(entries),
        guard_(ProcessGroup(strategy), options, state_dict(), std::move(declared)) {}

  EpochSteps open_epoch(std::int64_t epoch) override {
    const DataPosition& start = state_.position;
    Pass& pass = pass_.emplace(task_.data(epoch, start));
    if (pass.position().examples.item() != start.examples.item()) {
      fail("the task's data would repeat examples after a resume. Give distribute the option .start = start");
    }
    metadata_.data = describe_dataset(pass.position());
    next_ = pass.begin();
    const std::int64_t done = ceil_div(start.steps.item(), task_.batches_per_step);
    if constexpr (requires { pass.size(); }) {
      return {done, ceil_div(pass.size(), task_.batches_per_step)};
    } else {
      return {done, std::nullopt};
    }
  }

  bool has_batch() override { return next_ != pass_->end(); }

  void take_step() override {
    for (int taken = 0; taken < task_.batches_per_step && has_batch(); ++taken, ++next_) task_.step(*next_);
    if (task_.update) task_.update();
  }

  Input input() const override {
    if constexpr (requires { pass_->seconds_waited(); })
      return {pass_->position().examples.item(), pass_->seconds_waited()};
    return {};
  }

  void finish_steps() override { strategy_.synchronize(); }

  void close_epoch() override {
    pass_.reset();
    state_.position = DataPosition{};
  }

  void checkpoint(std::int64_t step, std::int64_t epochs, bool evaluation_due, bool is_last) override {
    state_.epochs = epochs;
    if (pass_) state_.position = pass_->position();
    metadata_.evaluation_due = evaluation_due;
    guard_.checkpoint(step, state_dict(), metadata_, is_last);
  }

  std::optional<Resumption> resume() override {
    const auto destinations = [&](const auto&... all) { return destinations_of(strategy_, loop_entry(), all...); };
    const std::optional<std::int64_t> step = guard_.restore(std::apply(destinations, entries_), metadata_);
    if (!step) return std::nullopt;
    check_data();
    if (metadata_.evaluation_due) guard_.note_saved(*step, state_dict());
    return Resumption{*step, state_.epochs.item(), metadata_.evaluation_due};
  }

  void wait_for_processes() override { strategy_.wait_for_processes(); }

  int all_reduce_max(int own) override {
    return strategy_.template reduce<Max>(strategy_.run([own] { return Tensor<std::int32_t>(own); })).item();
  }

 private:
  using Pass = std::invoke_result_t<decltype(Task::data)&, std::int64_t, const DataPosition&>;

  auto loop_entry() { return train::entry("loop", state_); }
  StateDict state_dict() {
    return std::apply([&](const auto&... all) { return state_dict_of(strategy_, loop_entry(), all...); }, entries_);
  }

  /// Throws if the dataset differs from the checkpoint's, unless the options accept that. In mid-epoch, opening the
  /// pass makes this check by itself. Between epochs, this opens the finished epoch again and compares that.
  void check_data() {
    const bool is_between_epochs = std::as_const(state_).position.steps.item() == 0;
    if (metadata_.data.empty() || (!is_between_epochs && !guard_.accepts("data"))) return;
    const std::int64_t epoch = state_.epochs.item() - (is_between_epochs ? 1 : 0);
    const std::string found = describe_dataset(task_.data(epoch, DataPosition{}).position());
    if (found == metadata_.data) return;
    if (!guard_.accepts("data")) guard_.refuse_changes({{"data", metadata_.data, found.empty() ? "a stream" : found}});
    state_.position = DataPosition{};
  }

  Owner& strategy_;
  Task& task_;
  Entries entries_;
  LoopState state_;
  RunGuard::LoopMetadata metadata_;
  RunGuard guard_;
  std::optional<Pass> pass_;
  typename Pass::Iterator next_{};
};

}  // namespace detail

namespace train {

/// Runs `task` until the target in `options`, from the newest checkpoint in `model_dir` if there is one. `entries` are
/// what checkpoints hold, as `entry("model", model)`, and any `fixed` values; the name "loop" is taken. SIGTERM and
/// SIGINT end it early, after a checkpoint. It throws if an entry diverges, if another job has the folder, or if a
/// setting or the data differs from the checkpoint's. Its last checkpoint is on the disk when it returns. Every process
/// calls it with the same options.
template <class Owner, class Data, class Step, class... Entries>
LoopResult fit(Owner& strategy, const LoopOptions& options, Task<Data, Step> task, const Entries&... entries) {
  const weft::detail::LoopSchedule schedule(options);
  if (task.batches_per_step < 1) weft::detail::fail("a step cannot have ", task.batches_per_step, " batches");
  weft::detail::NamedTexts declared;
  const auto saved = std::tuple_cat(weft::detail::separate_argument(entries, declared)...);
  weft::detail::TaskTrainer trainer(strategy, options, task, saved, std::move(declared));
  return weft::detail::Loop(schedule, options, strategy.first_rank() == 0, trainer, task.summarize, task.evaluate,
                            task.plot)
      .run();
}

}  // namespace train
}  // namespace weft
