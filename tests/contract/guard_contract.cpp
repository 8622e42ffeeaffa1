// A run is protected from NaN, a second job, changed settings, suspension and slow peers, on every replica alike.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <limits>
#include <string>
#include <thread>
#include <utility>
#include <vector>
#include <weft/fully_sharded.hpp>
#include <weft/train/fit.hpp>

#include "support/contract.hpp"
#include "support/errors.hpp"
#include "support/numbered.hpp"

namespace guard_contract {

using namespace weft;
using namespace std::chrono_literals;
using namespace test::numbered;
using test::expect_error;
using testing::ElementsAre;
using train::entry;
namespace fs = std::filesystem;

using Weight = Tensor<float, 12>;
struct Rule {
  Tensor<float> rate;
  Tensor<std::int32_t> step;
};

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

Weight weight_ending_in(float last) {
  Weight weight;
  weight(11) = last;
  return weight;
}

struct Guard : testing::Test {
  void TearDown() override {
    strategy.wait_for_processes();
    if (strategy.first_rank() == 0) fs::remove_all(folder);
  }

  /// Epochs of two steps, each of which calls `after_step`.
  template <class... Entries>
  train::LoopResult fit(const Entries&... entries) {
    const auto data = [&](std::int64_t epoch, const DataPosition& start) {
      return strategy.distribute<Batch>(Dataset{{examples}},
                                        {.batch_size = 4, .shuffle = Key{seed + epoch}, .start = start});
    };
    const auto step = [&](const auto& /*batch*/) { after_step(++steps); };
    return train::fit(strategy, options, train::Task{data, step, {}, evaluate}, entries...);
  }

  std::vector<std::int64_t> saved() const { return train::Checkpoints(folder).steps(); }

  test::Strategy<> strategy;
  const fs::path folder =
      testing::TempDir() + "weft-guard-" +
      detail::ProcessGroup(strategy).broadcast<std::string>([] { return std::to_string(::getpid()); });
  train::LoopOptions options{.epochs = 8, .model_dir = folder, .progress = false};
  int examples = 8;
  int seed = 0;
  int steps = 0;
  std::function<void(int step)> after_step = [](int /*step*/) {};
  std::function<train::Scalars()> evaluate;
};

TEST_F(Guard, ANanStopsTheRunAndItsFiniteCheckpointsStay) {
  for (const float bad : {not_a_number, std::numeric_limits<float>::infinity()}) {
    auto weight = strategy.replicate(Weight{});
    after_step = [&](int step) {
      if (step == 5) weight = strategy.replicate(weight_ending_in(bad));
    };
    for (int attempt = 0; attempt < 2; ++attempt) {  // The second starts from objects that have diverged.
      steps = saved().empty() ? 0 : 4;
      expect_error([&] { fit(entry("weight", weight)); }, {"diverged: weight holds", "at step 6"});
      EXPECT_THAT(saved(), ElementsAre(2, 4));
    }
  }
}

TEST_F(Guard, ANanInOneShardStopsEveryProcess) {
  const train::Checkpoints checkpoints(folder);
  const auto save = [&](int step, float last) {
    FullySharded sharded(strategy, weight_ending_in(last), optim::Sgd<Weight>{});
    checkpoints.save(strategy, step, entry("weight", sharded.model()));
  };
  save(1, 0);
  expect_error([&] { save(2, not_a_number); }, {"weight holds NaN at step 2"});
  EXPECT_THAT(saved(), ElementsAre(1));
}

TEST_F(Guard, AnEnsembleGoesOnWhileOneMemberIsFinite) {
  const auto with_finite = [&](int count) {
    return make_ensemble<3>(strategy, 3, [&](int n) { return weight_ending_in(n < count ? 0 : not_a_number); });
  };
  auto members = with_finite(3);
  after_step = [&](int step) { members = with_finite(step < 5 ? 1 : 0); };
  expect_error([&] { fit(entry("members", members)); }, {"members holds NaN at step 6"});
  EXPECT_THAT(saved(), ElementsAre(2, 4));
}

TEST_F(Guard, AChangedSettingIsRefusedByNameUnlessItIsAccepted) {
  const auto fit_with = [&](float rate, float last_members_rate, int table) {
    auto rule = strategy.replicate(Rule{rate, {}});
    auto rates = make_ensemble<3>(strategy, 3, [&](int n) { return Tensor<float>(n < 2 ? 1 : last_members_rate); });
    ++options.epochs;
    fit(entry("rule", rule), entry("rates", rates), train::fixed("table", weight_ending_in(static_cast<float>(table))));
    return rule->rate.item();
  };
  options.epochs = 0;
  fit_with(1e-2f, 2, 0);
  expect_error([&] { fit_with(1e-5f, 2, 0); }, {"rule.rate was 0.01 and is 1e-05", "accept_changes=rule.rate"});
  expect_error([&] { fit_with(1e-2f, 3, 0); }, {"accept_changes=rates"});
  expect_error([&] { fit_with(1e-2f, 2, 1); }, {"accept_changes=table"});
  EXPECT_EQ(steps, 2);

  options.accept_changes = {"rule.rate"};
  EXPECT_EQ(fit_with(1e-5f, 2, 0), 1e-5f);
  options.accept_changes = {};
  options.checkpoint_interval = 1;
  EXPECT_EQ(fit_with(1e-5f, 2, 0), 1e-5f);
  EXPECT_EQ(steps, 12);
}

TEST_F(Guard, OtherDataIsRefusedAtTheEndOfAnEpoch) {
  options.epochs = 1;
  fit();
  options.epochs = 2;
  examples = 12;
  expect_error([&] { fit(); }, {"data was 8 examples", "is 12 examples", "accept_changes=data"});
  examples = 8;
  seed = 1;
  expect_error([&] { fit(); }, {"data was 8 examples shuffled by key"});
  options.accept_changes = {"data"};
  EXPECT_EQ(fit().step, 4);
}

TEST_F(Guard, ASecondJobIsRefusedUntilTheFirstIsKilled) {
  pid_t first_job = 0;
  if (strategy.first_rank() == 0) {
    first_job = fork();
    if (first_job == 0) {
      alarm(60);
      const train::Checkpoints checkpoints(folder);
      checkpoints.save(0, entry("loop", detail::LoopState{}));
      std::ifstream(folder / ".lock").close();  // As a backup of the folder would.
      raise(SIGSTOP);
      _exit(0);
    }
    EXPECT_EQ(waitpid(first_job, nullptr, WUNTRACED), first_job);
  }
  expect_error([&] { fit(); }, {folder.string() + " is in use by another job"});
  expect_error([&] { train::Checkpoints(folder).save(strategy, 9, entry("x", 1)); }, {"in use by another job"});
  EXPECT_EQ(steps, 0);
  if (first_job != 0) {
    kill(first_job, SIGKILL);
    waitpid(first_job, nullptr, 0);
  }
  EXPECT_EQ(fit().step, 16);
  strategy.wait_for_processes();
  EXPECT_FALSE(fs::exists(folder / ".lock"));
}

TEST_F(Guard, TheCheckpointComesBeforeTheEvaluationWhichAResumedRunMakesUp) {
  Tensor<std::int32_t> evaluations;
  evaluate = [&]() -> train::Scalars { throw Error("weft: no test data"); };
  expect_error([&] { fit(entry("evaluations", evaluations)); }, {"no test data"});
  EXPECT_THAT(saved(), ElementsAre(2));

  evaluate = [&] { return train::Scalars{{"count", (evaluations += 1).item()}}; };
  for (options.epochs = 2; options.epochs < 4; ++options.epochs) {
    evaluations = 0;
    fit(entry("evaluations", evaluations));
    EXPECT_EQ(evaluations.item(), options.epochs);
  }
}

constexpr auto timeout = 1500ms;

TEST(Patience, ProcessesThatHaveFinishedWaitForOneThatWorksAlone) {
  if (!test::spans_processes()) GTEST_SKIP() << "one process waits for no other";
  test::Strategy<> strategy(test::replicas(), test::TransportOptions{.timeout = timeout});
  const auto work_alone = [&] {
    if (strategy.first_rank() == 0) std::this_thread::sleep_for(timeout + 300ms);
    return train::Scalars{{"done", 1}};
  };
  const auto data = [&](std::int64_t /*epoch*/, const DataPosition& start) {
    return strategy.distribute<Batch>(Dataset{{4}}, {.batch_size = 4, .start = start});
  };
  const train::Task task{data, [](const auto& /*batch*/) {}, {}, work_alone};
  EXPECT_EQ(train::fit(strategy, {.epochs = 1, .progress = false}, task).evaluation.at("done"), 1);
  work_alone();
}

TEST(Patience, TimeSpentSuspendedDoesNotCount) {
  test::Strategy<> strategy(test::replicas(), test::TransportOptions{.timeout = timeout});
  strategy.run([] { barrier(); });
  const pid_t job = getpid();
  const pid_t scheduler = fork();
  if (scheduler == 0) {
    std::this_thread::sleep_for(100ms);
    kill(job, SIGSTOP);
    std::this_thread::sleep_for(timeout + 300ms);
    kill(job, SIGCONT);
    _exit(0);
  }
  const auto counts = strategy.run([] {
    // The others are waiting for this replica when the job stops, and it still has work to do afterwards.
    for (int nap = 0; replica_index() == 0 && nap < 30; ++nap) std::this_thread::sleep_for(10ms);
    return all_reduce<Sum>(Tensor<int>(1));
  });
  EXPECT_EQ(counts[0].item(), test::replicas());
  waitpid(scheduler, nullptr, 0);
}

TEST(SameEverywhere, WhatIsTypedAsEqualHasTheFirstProcessesValue) {
  test::Strategy<> strategy;
  const Weight own = weight_ending_in(static_cast<float>(strategy.first_rank() + 1));
  const auto mirrored = strategy.replicate(std::pair(std::vector{own}, strategy.first_rank() + 1));
  for (const auto& [weights, number] : mirrored) {
    EXPECT_EQ(to(host, weights[0])(11), 1);
    EXPECT_EQ(number, 1);
  }
  EXPECT_EQ(own(11), strategy.first_rank() + 1);

  auto variable = strategy.replicate(Weight{});
  strategy.assign(variable, own);
  EXPECT_EQ(to(host, *variable)(11), 1);
  EXPECT_EQ(FullySharded(strategy, own, optim::Sgd<Weight>{}).unshard()(11), 1);
}

TEST(SameEverywhere, PlainArgumentsAndStructuresThatDifferAreAnError) {
  test::Strategy<> strategy;
  constexpr auto add = compile([](Weight& total, const Weight& x) { total += x; });
  auto total = strategy.replicate(Weight{});
  if (test::spans_processes()) {
    const Weight own = weight_ending_in(static_cast<float>(strategy.first_rank()));
    expect_error([&] { strategy.run(add, total, own); }, {"argument 2 of run differs between processes"});
    expect_error([&] { strategy.replicate(std::vector<Weight>(strategy.first_rank())); }, {"differs", "in a length"});
  }
  strategy.run(add, total, weight_ending_in(2));
  EXPECT_EQ(to(host, *total)(11), 2);
}

}  // namespace guard_contract
