#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <string>
#include <thread>
#include <utility>
#include <vector>
#include <weft/train.hpp>

#include "io/scratch.hpp"
#include "support/errors.hpp"
#include "support/numbered.hpp"

namespace fit_test {

using namespace weft;
using namespace test::numbered;
using test::expect_error;
using testing::ElementsAre;
using testing::HasSubstr;
using train::entry;
using train::LoopOptions;
namespace fs = std::filesystem;

using Weight = Tensor<float, 3>;

constexpr auto train_step = compile([](Weight& weight, optim::Adam<Weight>& adam, Key& key, const Batch& batch) {
  key = random::fold_in(key, 1);
  const auto loss_of = [](const Weight& w, const Batch& rows, const Key& noise) {
    return global_mean(square(nn::dropout(rows.value * sum(w * w), 0.5f, noise) - 1), rows.valid);
  };
  adam.update(weight, grad(loss_of)(weight, batch, key));
});

/// Ten examples in batches of two, so an epoch has five steps.
struct Training {
  Strategy<Cpu, Threads> strategy{2};
  Mirrored<Weight> weight = strategy.replicate(Weight{1, 2, 3});
  Mirrored<optim::Adam<Weight>> adam = strategy.replicate(optim::Adam<Weight>{});
  Mirrored<Key> key = strategy.replicate(Key{7});
  bool passes_start = true;
  std::function<void(int step)> after_step = [](int /*step*/) {};
  std::vector<int> order;
  std::vector<int> summaries;
  std::vector<int> evaluations;

  int step() const { return static_cast<int>(adam->step.item()); }

  train::LoopResult fit(const LoopOptions& options) {
    const train::Task task{
        .data =
            [&](std::int64_t epoch, const DataPosition& start) {
              return strategy.distribute<Batch>(
                  Dataset{{10}},
                  {.batch_size = 2, .shuffle = Key{epoch}, .start = passes_start ? start : DataPosition{}});
            },
        .step =
            [&](const auto& batch) {
              strategy.run(train_step, weight, adam, key, batch);
              for (const Batch& rows : batch) order.push_back(rows.number(0));
              after_step(step());
            },
        .summarize = [&] { return train::Scalars{{"seen", summaries.emplace_back(step())}}; },
        .evaluate = [&] { return train::Scalars{{"score", evaluations.emplace_back(step())}}; }};
    return train::fit(strategy, options, task, entry("weight", weight), entry("adam", adam), entry("key", key));
  }

  std::vector<float> weights() const { return {(*weight)(0), (*weight)(1), (*weight)(2)}; }
};

class Fit : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  /// A death test's process runs the test again from its start, and must come to the same folder.
  static fs::path shared_folder() {
    const fs::path own = fs::temp_directory_path() / ("weft-fit-" + std::to_string(getpid()));
    setenv("WEFT_FIT_TEST_FOLDER", own.c_str(), /*overwrite=*/0);
    return std::getenv("WEFT_FIT_TEST_FOLDER");
  }

  std::vector<std::int64_t> saved() const { return train::Checkpoints(folder_).steps(); }

  std::string events() const {
    std::string all;
    for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
      if (!file.path().filename().string().starts_with("events.")) continue;
      std::ifstream in(file.path(), std::ios::binary);
      all.append(std::istreambuf_iterator<char>(in), {});
    }
    return all;
  }

  fs::path folder_ = shared_folder();
  LoopOptions options_{
      .steps = 12, .steps_per_loop = 1, .keep_checkpoints = 9, .model_dir = folder_, .progress = false};
};

TEST_F(Fit, ResumesInNewProcessesBitForBit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto stop_at = [&](int last, int signal) {
    Training part;
    part.after_step = [&](int step) {
      if (step == last) std::raise(signal);
    };
    const train::LoopResult result = part.fit(options_);
    std::ofstream log(folder_ / "order", std::ios::app);
    for (const int number : part.order) log << number << std::endl;
    std::_Exit(result.interrupted ? static_cast<int>(result.step) : 0);
  };
  EXPECT_EXIT(stop_at(3, SIGTERM), testing::ExitedWithCode(3), "");
  EXPECT_EXIT(stop_at(5, SIGTERM), testing::ExitedWithCode(5), "");
  EXPECT_EXIT(stop_at(7, SIGTERM), testing::ExitedWithCode(7), "");
  EXPECT_EXIT(stop_at(9, SIGKILL), testing::KilledBySignal(SIGKILL), "");

  Training rest;
  const train::LoopResult result = rest.fit(options_);
  EXPECT_EQ(result.resumed_from, 7);
  EXPECT_EQ(result.step, 12);
  EXPECT_EQ(result.epochs, 2);
  std::ifstream log(folder_ / "order");
  rest.order.insert(rest.order.begin(), std::istream_iterator<int>(log), {});

  Training whole;
  whole.fit({.steps = 12, .progress = false});
  EXPECT_EQ(whole.order.size(), 24);
  EXPECT_EQ(rest.order, whole.order);
  EXPECT_EQ(rest.weights(), whole.weights());
  EXPECT_NE(whole.weights(), Training().weights());
}

TEST_F(Fit, WorksAtEachEpochByDefault) {
  options_.steps_per_loop = 3;
  Training training;
  const train::LoopResult result = training.fit(options_);
  EXPECT_THAT(training.summaries, ElementsAre(5, 10, 12));
  EXPECT_THAT(training.evaluations, ElementsAre(5, 10, 12));
  EXPECT_THAT(saved(), ElementsAre(5, 10, 12));
  EXPECT_EQ(result.evaluation.at("score"), 12);
  EXPECT_EQ(result.resumed_from, std::nullopt);
  EXPECT_FALSE(result.interrupted);
  EXPECT_THAT(events(), HasSubstr(detail::events::scalar("train/seen", 10, 10)));
  EXPECT_THAT(events(), HasSubstr(detail::events::scalar("evaluation/score", 12, 12)));
}

TEST_F(Fit, EvaluationsCutLoopsAndCheckpointsWaitForThem) {
  Training training;
  training.fit({.steps = 100,
                .epochs = 3,
                .steps_per_loop = 4,
                .summary_interval = 8,
                .evaluation_interval = 7,
                .checkpoint_interval = 6,
                .model_dir = folder_,
                .progress = false});
  EXPECT_THAT(training.summaries, ElementsAre(8, 15));
  EXPECT_THAT(training.evaluations, ElementsAre(7, 14, 15));
  EXPECT_THAT(saved(), ElementsAre(7, 12, 15));
}

TEST_F(Fit, AFinishedRunOnlyEvaluatesUntilItsTargetIsRaised) {
  Training().fit(options_);
  const std::string written = events();
  Training again;
  EXPECT_EQ(again.fit(options_).evaluation.at("score"), 12);
  EXPECT_THAT(again.order, ElementsAre());
  EXPECT_EQ(events(), written);

  options_.steps = 13;
  testing::internal::CaptureStdout();
  options_.progress = true;
  EXPECT_EQ(again.fit(options_).step, 13);
  EXPECT_THAT(
      testing::internal::GetCapturedStdout(),
      testing::MatchesRegex("resumed from step 12\nepoch 3, step 13, train: examples_per_second=.* input_wait=.* "
                            "seen=13 steps_per_second=.*\n"
                            "epoch 3, step 13, evaluation: score=13\n"));
  EXPECT_THAT(events(), HasSubstr(detail::events::session_start(13)));
}

TEST_F(Fit, AccumulatedBatchesAreOneStepAndResumeBetweenUpdates) {
  std::vector<int> groups;
  const auto run = [&](std::int64_t steps) {
    Strategy<Cpu, Threads> strategy(2);
    int batches = 0;
    const train::Task task{.data =
                               [&](std::int64_t /*epoch*/, const DataPosition& start) {
                                 return strategy.distribute<Batch>(Dataset{{10}}, {.batch_size = 2, .start = start});
                               },
                           .step = [&](const auto& /*batch*/) { ++batches; },
                           .batches_per_step = 2,
                           .update = [&] { groups.push_back(std::exchange(batches, 0)); }};
    options_.steps = steps;
    return train::fit(strategy, options_, task);
  };
  run(2);
  const train::LoopResult result = run(5);
  EXPECT_THAT(groups, ElementsAre(2, 2, 1, 2, 2));
  EXPECT_EQ(result.epochs, 1);
}

TEST_F(Fit, ReportsItsRateAndItsWaitForInputAndWritesPlots) {
  using std::chrono::milliseconds;
  struct Slow : Dataset {
    auto operator[](Index i) const { return std::this_thread::sleep_for(milliseconds(10)), Dataset::operator[](i); }
  };
  Strategy<Cpu, Threads> strategy(1);
  const train::Picture picture{"its bytes", 2, 3};
  const train::Task task{
      .data =
          [&](std::int64_t /*epoch*/, const DataPosition& start) {
            return strategy.distribute<Batch>(Slow{{{10}}}, {.batch_size = 2, .start = start});
          },
      .step = [](const auto& /*batch*/) { std::this_thread::sleep_for(milliseconds(60)); },
      .plot = [&] { return train::Plots{train::histograms_of("weights", nn::Linear<2, 2>{}), {{"input", picture}}}; }};
  options_.steps = 4;
  const auto start = std::chrono::steady_clock::now();
  const train::LoopResult result = train::fit(strategy, options_, task);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const double seconds = 8 / result.examples_per_second;
  EXPECT_THAT(seconds, testing::AllOf(testing::Ge(0.32), testing::Lt(elapsed.count())));
  EXPECT_THAT(result.input_wait * seconds, testing::AllOf(testing::Ge(0.079), testing::Le(seconds - 0.24)));
  EXPECT_THAT(events(), HasSubstr(detail::events::image("input", picture, 4)));
  EXPECT_THAT(events(),
              HasSubstr(detail::events::histogram("weights/bias", train::Histogram::of(std::vector{0, 0}), 4)));
}

TEST_F(Fit, ASignalEndsItAfterTheLoopAndHandlersComeBack) {
  for (const int signal : {SIGTERM, SIGINT}) {
    void (*const own)(int) = [](int /*signal*/) { std::abort(); };
    const auto previous = std::signal(signal, own);
    Training training;
    training.after_step = [&](int step) {
      if (step == 2) std::raise(signal);
    };
    options_.steps_per_loop = 4;
    EXPECT_TRUE(training.fit(options_).interrupted);
    EXPECT_THAT(saved(), ElementsAre(4));
    EXPECT_THAT(training.evaluations, ElementsAre());
    EXPECT_EQ(std::signal(signal, previous), own);
    fs::remove_all(folder_);
  }
}

TEST_F(Fit, ARepeatedSignalEndsAStuckStep) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto send = [&](int signal, int times) {
    Training training;
    training.after_step = [&](int /*step*/) {
      for (int i = 0; i < times; ++i) std::raise(signal);
      std::_Exit(0);
    };
    training.fit({.steps = 1, .progress = false});
  };
  EXPECT_EXIT(send(SIGTERM, 2), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(send(SIGTERM, 3), testing::KilledBySignal(SIGTERM), "");
  EXPECT_EXIT(send(SIGINT, 2), testing::KilledBySignal(SIGINT), "");
}

TEST_F(Fit, SavesTheSameBytesInTheBackground) {
  for (const bool in_background : {true, false}) {
    options_.background_checkpoints = in_background;
    options_.model_dir = folder_ / (in_background ? "background" : "blocking");
    Training().fit(options_);
  }
  for (const char* shard : {"step-5/shard-0.safetensors", "step-10/shard-0.safetensors", "step-12/shard-0.safetensors"})
    EXPECT_EQ(test::read_file(folder_ / "background" / shard), test::read_file(folder_ / "blocking" / shard));
}

TEST_F(Fit, ThrowsAtTheNextCheckpointIfABackgroundSaveFailed) {
  for (const bool in_background : {true, false}) {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
    test::write_file(folder_ / "step-5", "a file in the way of the commit");
    options_.background_checkpoints = in_background;
    Training training;
    expect_error([&] { training.fit(options_); },
                 {in_background ? "background save of step 5" : "", "Not a directory"});
    EXPECT_EQ(training.step(), in_background ? 10 : 5);
    EXPECT_THAT(saved(), ElementsAre());
  }
}

TEST_F(Fit, AnEmptyFolderIsNoCheckpoint) {
  fs::create_directories(folder_ / "step-1000");
  EXPECT_EQ(Training().fit(options_).resumed_from, std::nullopt);
  EXPECT_THAT(saved(), ElementsAre(5, 10, 12));
}

TEST_F(Fit, ASecondLoopInTheProcessIsRefusedAndTheFirstGoesOn) {
  Training first;
  first.after_step = [&](int /*step*/) { expect_error([&] { Training().fit(options_); }, {"in use by another job"}); };
  EXPECT_EQ(first.fit(options_).step, 12);
}

TEST_F(Fit, TellsAChangedRateFromOneThatTheRunDecays) {
  const auto decaying = [&](Training& training, float rate) {
    const auto set_rate = [&training](float value) {
      optim::Adam<Weight> adam = *training.adam;
      adam.learning_rate = value;
      training.strategy.assign(training.adam, adam);
    };
    set_rate(rate);
    training.after_step = [&training, set_rate](int step) {
      set_rate(training.adam->learning_rate.item() / 2);
      if (step == 13 && training.order.size() == 26) throw Error("weft: a passing fault");
    };
  };
  Training first;
  decaying(first, 1);
  options_.steps = 14;
  expect_error([&] { first.fit(options_); }, {"a passing fault"});
  EXPECT_EQ(first.fit(options_).resumed_from, 10) << "objects that are ahead of the checkpoint are no change";

  options_.steps = 15;
  Training other;
  decaying(other, 2);
  expect_error([&] { other.fit(options_); }, {"adam.learning_rate was 1.0 and is 2.0"});
  EXPECT_EQ(other.step(), 0);
  decaying(other, 1);
  other.fit(options_);
  EXPECT_EQ(other.adam->learning_rate.item(), 1.f / (1 << 15));
}

TEST_F(Fit, AnotherSeedHidesNoChangedSetting) {
  const fs::path first = folder_ / "first";
  options_.model_dir = first;
  Training().fit(options_);
  options_.model_dir = folder_ / "as-in-a-new-process";
  fs::rename(first, options_.model_dir);
  const auto start = [&](const Key& key, float beta) {
    Training other;
    other.key = other.strategy.replicate(key);
    other.adam = other.strategy.replicate(optim::Adam<Weight>{.beta1 = beta});
    return other.fit(options_);
  };
  expect_error([&] { start(Key{8}, 0); }, {"adam.beta1 was 0.9 and is 0.0", "accept_changes=adam.beta1"});
  EXPECT_EQ(start(Key{8}, 0.9f).resumed_from, 12);
}

TEST_F(Fit, ResumesFromACheckpointThatRecordsNoSettings) {
  fs::copy(fs::path(__FILE__).parent_path() / "data/format-1", folder_, fs::copy_options::recursive);
  Training resumed;
  testing::internal::CaptureStderr();
  const train::LoopResult result = resumed.fit(options_);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("does not record the settings"));
  EXPECT_EQ(result.resumed_from, 5);
  Training whole;
  whole.fit({.steps = 12, .progress = false});
  EXPECT_THAT(resumed.order, testing::ElementsAreArray(whole.order.begin() + 10, whole.order.end()));
  EXPECT_THAT(resumed.weights(), testing::Pointwise(testing::FloatNear(1e-6f), whole.weights()));
}

TEST_F(Fit, RefusesDataThatIgnoresTheSavedPosition) {
  Training training;
  training.passes_start = false;
  training.fit(options_);
  ++options_.steps;
  expect_error([&] { training.fit(options_); }, {"would repeat examples", ".start = start"});
}

TEST_F(Fit, TrainsOnASourceAndRefusesAnEmptyOne) {
  Strategy<Cpu, Threads> strategy(2);
  int examples = 7;
  int steps = 0;
  const auto data = [&](std::int64_t /*epoch*/, const DataPosition& start) {
    return strategy.distribute<Batch>(Source{{examples}}, {.batch_size = 2, .start = start});
  };
  const auto fit = [&] { return train::fit(strategy, options_, train::Task{data, [&](const auto&) { ++steps; }}); };
  options_.steps = 6;
  EXPECT_EQ(fit().epochs, 1);
  options_.steps = 8;
  EXPECT_EQ(fit().epochs, 2);
  EXPECT_EQ(steps, 8);
  examples = 0;
  options_.steps = 9;
  expect_error([&] { fit(); }, {"no examples"});
}

TEST_F(Fit, FindsOutBeforeTheFirstStepThatItCannotWrite) {
  fs::create_symlink(folder_.string() + "-unmounted/run", folder_);
  Training training;
  expect_error([&] { training.fit(options_); }, {"cannot write events", folder_.c_str()});
  EXPECT_THAT(training.order, ElementsAre());
}

TEST_F(Fit, RefusesOptionsThatMakeNoSense) {
  const auto refuses = [](const LoopOptions& options, const char* cause) {
    expect_error([&] { Training().fit(options); }, {cause});
  };
  refuses({}, "needs steps or epochs");
  refuses({.steps = -1}, "steps must be at least 0, not -1");
  refuses({.steps = 1, .steps_per_loop = 0}, "steps_per_loop must be at least 1");
  refuses({.steps = 1, .steps_per_loop = 4, .summary_interval = 6}, "a multiple of steps_per_loop");
}

}  // namespace fit_test
