// How long a save stops training, blocking and in the background, for a state of 384 MiB. TEST_TMPDIR chooses the disk.
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <optional>
#include <thread>
#include <vector>
#include <weft/train/fit.hpp>
#include <weft/weft.hpp>

#include "io/scratch.hpp"
#include "support/numbered.hpp"

namespace {

using namespace weft;
using Layer = Tensor<float, 1024, 1024>;
using Clock = std::chrono::steady_clock;

constexpr int layers = 96;
constexpr int warm_saves = 3;  // These fill the folder, so that each later save prunes.
constexpr int timed_saves = 7;

std::vector<Layer> make_state() {
  std::vector<Layer> state(layers);
  for (float next = 0; Layer & layer : state)
    std::generate_n(layer.data(), Layer::size(), [&] { return next += 0.25f; });
  return state;
}

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// Prints the times, and returns the median of those after the warm-up.
double report(const char* name, std::vector<double> times) {
  const double first = times.front();
  times.erase(times.begin(), times.begin() + warm_saves);
  std::ranges::sort(times);
  const double median = times[times.size() / 2];
  std::cout << name << ": median " << median << " ms, from " << times.front() << " to " << times.back()
            << "; the first took " << first << '\n';
  return median;
}

void expect_under_a_fifth(double background, double blocking) {
  std::cout << "ratio: " << background / blocking << '\n';
  EXPECT_LT(background, blocking / 5);
}

TEST(Pause, OfABackgroundSaveIsUnderAFifthOfABlockingOne) {
  const test::Scratch scratch;
  const train::Checkpoints checkpoints(scratch.path);
  const std::vector<Layer> state = make_state();
  std::vector<double> blocking;
  std::vector<double> background;
  std::vector<double> durable;
  // The two alternate, so that a change in the machine's load falls on both.
  for (int save = 0; save < warm_saves + timed_saves; ++save) {
    Clock::time_point start = Clock::now();
    checkpoints.save(2 * save, train::entry("state", state));
    blocking.push_back(milliseconds_since(start));
    start = Clock::now();
    checkpoints.save_in_background(2 * save + 1, train::entry("state", state));
    background.push_back(milliseconds_since(start));
    checkpoints.wait();
    durable.push_back(milliseconds_since(start));
  }
  const double whole = report("save", blocking);
  report("save_in_background and wait", durable);
  expect_under_a_fifth(report("save_in_background", background), whole);
}

/// The times between the steps of a `fit` that saves after each. In the background, a step leaves a save 2 s to end.
std::vector<double> pauses_of_fit(bool in_background, bool evaluates) {
  using namespace test::numbered;
  const test::Scratch scratch;
  Strategy<Cpu, Threads> strategy(1);
  auto state = strategy.replicate(make_state());
  std::vector<double> pauses;
  std::optional<Clock::time_point> step_ended;
  const auto data = [&](std::int64_t /*epoch*/, const DataPosition& start) {
    return strategy.distribute<Batch>(Dataset{{100}}, {.batch_size = 2, .start = start});
  };
  const auto step = [&](const auto& /*batch*/) {
    if (step_ended) pauses.push_back(milliseconds_since(*step_ended));
    if (in_background) std::this_thread::sleep_for(std::chrono::seconds(2));
    step_ended = Clock::now();
  };
  const train::LoopOptions options{.steps = warm_saves + timed_saves + 1,
                                   .steps_per_loop = 1,
                                   .evaluation_interval = 1,
                                   .checkpoint_interval = 1,
                                   .model_dir = scratch.path,
                                   .progress = false,
                                   .background_checkpoints = in_background};
  train::Task task{data, step};
  if (evaluates) task.evaluate = [] { return train::Scalars{}; };
  train::fit(strategy, options, task, train::entry("state", state));
  return pauses;
}

TEST(Pause, OfFitIsUnderAFifthOfThatWithBlockingSaves) {
  const double blocking = report("fit, blocking", pauses_of_fit(false, false));
  expect_under_a_fifth(report("fit, in the background", pauses_of_fit(true, false)), blocking);
}

/// After an evaluation, `fit` reads the state again to see whether that has changed it.
TEST(Pause, OfFitWithEvaluationsIsShorterInTheBackground) {
  const double blocking = report("fit with evaluations, blocking", pauses_of_fit(false, true));
  const double background = report("fit with evaluations, in the background", pauses_of_fit(true, true));
  std::cout << "ratio: " << background / blocking << '\n';
  EXPECT_LT(background, blocking);
}

}  // namespace
