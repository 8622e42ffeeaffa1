// Ensembles: members train, stop and fail each on their own.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <vector>
#include <weft/train.hpp>

#include "support/backend.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

using Replicas = Strategy<test::Backend, test::Transport>;
using Model = nn::Linear<2, 1>;
using Points = Tensor<float, 4, 2>;

struct Trainer {
  optim::Nadam<Model> nadam{0.05f};
  Tensor<float, 4, 1> target;
  Tensor<float> clip_norm;
  Tensor<float> penalty;  ///< Added to the validation loss.
};

constexpr auto step_of_one = [](Model& model, Trainer& own, optim::EarlyStopping<Model>& stopping, const Points& x) {
  // This mean must not reach the members on other replicas.
  const auto [loss, grads] =
      value_and_grad([&](const Model& m) { return global_mean(square(m(x) - own.target)); })(model);
  stopping.update(own.nadam, model, optim::clip_by_global_norm(grads, own.clip_norm), loss + own.penalty,
                  own.penalty < 100);
};
constexpr auto step_of_all = compile(each_member(step_of_one));

Model model_of(int number) { return {reals<float, 2, 1>(number), {}}; }
Trainer trainer_of(int number) { return {{0.05f}, reals<float, 4, 1>(1000 + number), 0.01f * float(1 + number), {}}; }
const Points points = reals<float, 4, 2>(7);

struct Fit {
  static constexpr Index capacity = 120;

  Fit(int replicas, int count, int patience)
      : strategy(replicas),
        models(make_ensemble<capacity>(strategy, count, model_of)),
        trainers(make_ensemble<capacity>(strategy, count, trainer_of)),
        stopping(make_ensemble<capacity>(strategy, count,
                                         [&](int) { return optim::EarlyStopping<Model>{patience, 1e-3f}; })) {}

  void steps(int count) {
    while (count-- > 0) strategy.run(step_of_all, models, trainers, stopping, points);
  }
  void change(int number, FunctionRef<void(Trainer&)> edit) {
    const auto apply = [&](Ensemble<Trainer, capacity>& share) {
      if (!share.holds(number)) return;
      Trainer trainer = share.member(number);
      edit(trainer);
      share.set_member(number, trainer);
    };
    strategy.run(apply, trainers);
  }
  train::EnsembleResult finish(const train::LoopOptions& options) {
    return train::fit_ensemble(
        strategy, options, [&] { steps(1); }, models, stopping, train::entry("trainer", trainers));
  }
  Tensor<float, 2, 1> weight(int number) { return member_of(strategy, models, number).weight; }

  Replicas strategy;
  PerReplica<Ensemble<Model, capacity>> models;
  PerReplica<Ensemble<Trainer, capacity>> trainers;
  PerReplica<Ensemble<optim::EarlyStopping<Model>, capacity>> stopping;
};

TEST(Ensemble, AMemberTrainsAsIfAloneEvenWhenAnotherTurnsNan) {
  auto model = place(model_of(7));
  auto trainer = place(trainer_of(7));
  auto stopping = place(optim::EarlyStopping<Model>{1000});
  Fit one(1, 120, 1000);
  Fit two(2, 120, 1000);
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 5; ++i) compile<test::Backend>(step_of_one)(model, trainer, stopping, place(points));
    for (Fit* fit : {&one, &two}) {
      fit->steps(5);
      expect_same(fit->weight(7), fetch(model.weight), epsilons<float>(16, 1));
      fit->change(3, [](Trainer& own) { own.target(1, 0) = static_cast<float>(not_a_number); });
    }
  }
  expect_same(two.weight(119), one.weight(119), epsilons<float>(16, 1));

  const std::vector reports = train::report(two.strategy, two.stopping);
  ASSERT_EQ(reports.size(), 120);
  for (int number = 0; number < 120; ++number) {
    EXPECT_EQ(reports[number].diverged, number == 3);
    EXPECT_EQ(reports[number].steps, number == 3 ? 5 : 10);
  }
  EXPECT_TRUE(std::isfinite(two.weight(3)(0, 0)));
}

TEST(Ensemble, AStopIsPermanent) {
  Fit fit(1, 3, 2);
  fit.change(2, [](Trainer& own) { own.penalty = 100; });  // Never acceptable, so its patience never starts.
  fit.steps(1);
  fit.change(1, [](Trainer& own) { own.penalty = 50; });
  fit.steps(2);
  EXPECT_FALSE(train::report(fit.strategy, fit.stopping)[1].stopped);
  fit.steps(1);
  const Tensor at_stop = fit.weight(1);
  fit.change(1, [](Trainer& own) { own.penalty = -50; });
  fit.steps(4);

  const std::vector reports = train::report(fit.strategy, fit.stopping);
  EXPECT_TRUE(reports[1].stopped && !reports[1].diverged);
  EXPECT_EQ(reports[1].steps, 3);
  EXPECT_EQ(reports[1].best_step, 0);
  expect_same(fit.weight(1), at_stop);
  EXPECT_FALSE(reports[2].stopped);
  EXPECT_EQ(reports[2].best_step, -1);

  const Tensor never_best = fit.weight(2);
  EXPECT_EQ(fit.finish({.steps = 1, .progress = false}).members[2].steps, 9);
  expect_same(fit.weight(1), model_of(1).weight);
  EXPECT_NEAR(fit.weight(2)(0, 0), never_best(0, 0), 0.1);
}

TEST(Ensemble, AFitEndsWhenAllHaveStoppedAndResumesOnOtherReplicas) {
  const auto folder = std::filesystem::path(testing::TempDir()) / detail::text("weft-ensemble-", getpid());
  Fit whole(1, 5, 3);
  const auto expected = whole.finish({.steps = 500, .steps_per_loop = 4, .progress = false});
  EXPECT_LT(expected.loop.step, 500);

  Fit(3, 5, 3).finish({.steps = 6, .model_dir = folder, .progress = false});
  Fit resumed(2, 5, 3);
  const auto result = resumed.finish({.steps = 500, .steps_per_loop = 4, .model_dir = folder, .progress = false});
  EXPECT_EQ(result.loop.resumed_from, 6);
  EXPECT_EQ(result.loop.step, expected.loop.step);
  for (int number = 0; number < 5; ++number) {
    EXPECT_TRUE(result.members[number].stopped);
    EXPECT_EQ(result.members[number].steps, result.members[number].best_step + 4);
    EXPECT_EQ(result.members[number].best_step, expected.members[number].best_step);
    expect_same(resumed.weight(number), whole.weight(number), epsilons<float>(16, 1));
  }
  expect_error([&] { Fit(1, 4, 3).finish({.steps = 9, .model_dir = folder}); },
               {"f32[5, 2, 1] in the file", "f32[4, 2, 1]"});
  std::filesystem::remove_all(folder);
}

TEST(Ensemble, RefusesWhatDoesNotFit) {
  expect_error([] { make_ensemble<120>(121, model_of); }, {"121 members", "capacity to 121"});
  expect_error([] { make_ensemble<120>(2, model_of).member(2); }, {"member 2 is not among the 2"});
  Fit fit(2, 1, 1);
  expect_error([&] { fit.weight(1); }, {"member 1 is out of range"});
  expect_error([&] { fit.finish({}); }, {"limit of steps"});
  fit.trainers = Fit(2, 2, 1).trainers;
  expect_error([&] { fit.steps(1); }, {"ensembles of 1 and 2 members"});
}

}  // namespace
