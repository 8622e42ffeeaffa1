// 100,000 steps of `fit` on two replicas, with shuffled epochs, metrics, summaries, event files and checkpoints.
#include <gtest/gtest.h>

#include <cstdint>
#include <iostream>
#include <optional>
#include <random>
#include <vector>
#include <weft/train/fit.hpp>
#include <weft/weft.hpp>

#include "io/scratch.hpp"
#include "soak/footprint.hpp"

namespace {

using namespace weft;

struct Mlp {
  nn::Linear<2, 16> hidden;
  nn::Linear<16, 2> head;
  constexpr auto operator()(const auto& x) const { return head(relu(hidden(x))); }
};

struct Example {
  Tensor<float, 2> point;
  std::int32_t label;
};

struct Batch {
  Tensor<float, 8, 2> point;
  Tensor<std::int32_t, 8> label;
  Tensor<bool, 8> valid;
};

constexpr auto loss_of = [](const Mlp& model, const Batch& batch) {
  return global_mean(nn::cross_entropy(model(batch.point), batch.label), batch.valid);
};

constexpr auto train_step = compile([](Mlp& model, optim::Adam<Mlp>& adam, metrics::Mean& mean, const Batch& batch) {
  mean.update(nn::cross_entropy(model(batch.point), batch.label), batch.valid);
  adam.update(model, grad(loss_of)(model, batch));
});

/// The label says whether the two signs differ, which no linear model can learn.
std::vector<Example> quadrants(int count) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> coordinate(-1, 1);
  std::vector<Example> examples;
  while (std::ssize(examples) < count) {
    const float x = coordinate(random);
    const float y = coordinate(random);
    examples.push_back({{x, y}, x * y < 0 ? 1 : 0});
  }
  return examples;
}

TEST(Training, HoldsNoMoreAtTheEnd) {
  constexpr std::int64_t steps = 100'000;
  const test::Scratch scratch;
  const std::vector<Example> examples = quadrants(1590);  // A hundred batches, of which the last is short.
  Strategy<Cpu, Threads> strategy(2);
  auto model = strategy.replicate(nn::init<Mlp>(Key{0}));
  auto adam = strategy.replicate(optim::Adam<Mlp>{});
  auto mean = strategy.local_variable(metrics::Mean{});
  double loss = 0;
  std::optional<test::Footprint> early;
  std::optional<test::Footprint> late;

  const train::Task task{.data =
                             [&](std::int64_t epoch, const DataPosition& start) {
                               return strategy.distribute<Batch>(examples, {.shuffle = Key{epoch}, .start = start});
                             },
                         .step = [&](const auto& batch) { strategy.run(train_step, model, adam, mean, batch); },
                         .summarize =
                             [&] {
                               loss = strategy.read(mean).result();
                               strategy.reset(mean);
                               return train::Scalars{{"loss", loss}};
                             },
                         .evaluate =
                             [&] {
                               (early ? late : early).emplace();
                               return train::Scalars{};
                             }};
  const train::LoopOptions options{.steps = steps,
                                   .evaluation_interval = steps / 10,
                                   .checkpoint_interval = 500,
                                   .model_dir = scratch.path,
                                   .progress = false};
  const train::LoopResult result =
      train::fit(strategy, options, task, train::entry("model", model), train::entry("adam", adam));

  std::cout << result.step << " steps in " << result.epochs << " epochs, to a loss of " << loss << '\n';
  EXPECT_EQ(adam->step.item(), steps);
  EXPECT_LT(loss, 0.05);
  EXPECT_EQ(train::Checkpoints(scratch.path).steps(), (std::vector<std::int64_t>{steps - 1000, steps - 500, steps}));
  test::expect_no_growth(early.value(), late.value());
}

}  // namespace
