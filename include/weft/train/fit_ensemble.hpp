// `fit_ensemble`: trains an ensemble until each member has stopped.
#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <utility>
#include <vector>

#include "weft/optim/early_stopping.hpp"
#include "weft/train/fit.hpp"

namespace weft {
namespace train {

/// A member's `optim::StoppingState`, on the host.
struct MemberReport {
  std::int64_t steps;
  std::int64_t best_step;
  float best_loss;
  bool stopped;
  bool diverged;
};

struct EnsembleResult {
  LoopResult loop;
  std::vector<MemberReport> members;
};

/// Where each member stands, in every process.
template <class Owner, class Model, Index Capacity, Name... Axes>
std::vector<MemberReport> report(Owner& strategy,
                                 const Varying<Ensemble<optim::EarlyStopping<Model>, Capacity>, Axes...>& stopping) {
  constexpr auto state_of = compile(each_member([](const optim::EarlyStopping<Model>& own) { return own.state; }));
  const NamedArrays all = gather_members(strategy, strategy.run(state_of, stopping));
  const auto steps = all.at<std::int64_t>("steps");
  std::vector<MemberReport> reports;
  for (Index i = 0; i < steps.size(); ++i) {
    reports.push_back({steps(i), all.at<std::int64_t>("best_step")(i), all.at<float>("best_loss")(i),
                       all.at<bool>("stopped")(i), all.at<bool>("diverged")(i)});
  }
  return reports;
}

}  // namespace train

namespace detail {

/// A pass with no data, which goes on while a condition holds. It tests the condition once every `interval` steps.
class PassWhile {
 public:
  PassWhile(std::function<bool()> condition, std::int64_t interval, std::int64_t taken)
      : condition_(std::move(condition)), interval_(interval), taken_(taken) {}

  struct Iterator {
    PassWhile* pass = nullptr;

    None operator*() const { return {}; }
    void operator++() const { ++pass->taken_; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !pass->goes_on(); }
  };

  Iterator begin() { return {this}; }
  static std::default_sentinel_t end() { return {}; }

  DataPosition position() const {
    DataPosition position;
    position.examples = position.steps = taken_;
    return position;
  }

 private:
  bool goes_on() {
    if (taken_ % interval_ == 0 && std::exchange(asked_at_, taken_) != taken_) holds_ = condition_();
    return holds_;
  }

  std::function<bool()> condition_;
  std::int64_t interval_;
  std::int64_t taken_;
  std::int64_t asked_at_ = -1;
  bool holds_ = true;
};

}  // namespace detail

namespace train {

/// Calls `step()`, which updates `models` through `stopping`, until every member has stopped or `options.steps` are
/// taken. Then each model gets its best weights. It resumes as `fit` does, from checkpoints that hold "model",
/// "stopping" and the other `entries`.
template <class Owner, class Model, Index Capacity, Name... Axes, class... Entries>
EnsembleResult fit_ensemble(Owner& strategy, LoopOptions options, const std::function<void()>& step,
                            Varying<Ensemble<Model, Capacity>, Axes...>& models,
                            Varying<Ensemble<optim::EarlyStopping<Model>, Capacity>, Axes...>& stopping,
                            const Entries&... entries) {
  if (options.steps < 1) weft::detail::fail("an ensemble's fit needs a limit of steps, since a member may never stop");
  if (const int count = models[0].total.item(); count != stopping[0].total.item())
    weft::detail::fail("there are ", count, " models, but ", stopping[0].total.item(), " members of `stopping`");
  options.epochs = 1;

  const auto count = [&] {
    Scalars counts{{"running", 0}, {"diverged", 0}};
    for (const MemberReport& member : report(strategy, stopping)) {
      counts["running"] += member.stopped ? 0 : 1;
      counts["diverged"] += member.diverged ? 1 : 0;
    }
    return counts;
  };
  const auto pass = [&](std::int64_t /*epoch*/, const DataPosition& start) {
    return weft::detail::PassWhile([&] { return count()["running"] > 0; }, options.steps_per_loop, start.steps.item());
  };
  // `stopping` reports a member that diverges, and keeps its best weights, so the run goes on even if all of them do.
  const auto unchecked = []<class Given>(const Given& given) -> decltype(auto) {
    if constexpr (std::is_same_v<Given, Fixed>) {
      return (given);
    } else {
      return entry(given.name, given.value, {.may_hold_nan = true});
    }
  };
  const LoopResult loop =
      fit(strategy, options, Task{pass, [&](None /*batch*/) { step(); }, count}, unchecked(entry("model", models)),
          unchecked(entry("stopping", stopping)), unchecked(entries)...);

  constexpr auto restore =
      compile(each_member([](Model& model, const optim::EarlyStopping<Model>& own) { own.restore(model); }));
  strategy.run(restore, models, std::as_const(stopping));
  return {loop, report(strategy, stopping)};
}

}  // namespace train
}  // namespace weft
