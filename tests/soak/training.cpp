// 100,000 steps of `fit` on two replicas, with shuffled epochs, metrics, summaries, event files and checkpoints.
#include <gtest/gtest.h>

#include <cstdint>
#include <iostream>
#include <optional>
#include <vector>
#include <weft/train/fit.hpp>
#include <weft/weft.hpp>

#include "io/scratch.hpp"
#include "soak/footprint.hpp"
#include "soak/quadrants.hpp"

namespace {

using namespace weft;
using namespace test::quadrants;

TEST(Training, HoldsNoMoreAtTheEnd) {
  constexpr std::int64_t steps = 100'000;
  const test::Scratch scratch;
  const std::vector<Example> examples = make_examples(1590);  // A hundred batches, of which the last is short.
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
