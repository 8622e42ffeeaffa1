// Background saves in one process, and the commit that waits for the shards of others.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <optional>
#include <weft/train/checkpoints.hpp>
#include <weft/weft.hpp>

#include "checkpoint/faults.hpp"
#include "io/scratch.hpp"
#include "support/errors.hpp"

namespace background_test {

using namespace weft;
using namespace std::chrono_literals;
using test::expect_error;
using test::names_in;
using testing::ElementsAre;
using testing::HasSubstr;
using train::entry;
namespace fs = std::filesystem;

using Weight = Tensor<float, 100'003>;

struct Background : testing::Test {
  void set(float x) { std::fill_n(weight.data(), Weight::size(), x); }
  void start(int step) {
    set(static_cast<float>(step));
    checkpoints->save_in_background(step, entry("weight", weight));
    set(-1);
  }
  void expect_newest(int step) {
    EXPECT_EQ(train::Checkpoints(scratch.path).restore(entry("weight", weight)), step);
    EXPECT_EQ(std::count(weight.data(), weight.data() + Weight::size(), step), Weight::size());
  }

  const test::Scratch scratch;
  std::optional<train::Checkpoints> checkpoints{std::in_place, scratch.path, train::CheckpointOptions{.keep = 2}};
  Weight weight;
};

TEST_F(Background, SavesTheValuesOfTheCallAndPrunes) {
  for (const int step : {1, 2, 3}) start(step);
  checkpoints->wait();
  EXPECT_THAT(names_in(scratch.path), ElementsAre(".lock", "step-2", "step-3"));
  expect_newest(3);
}

TEST_F(Background, WritesWhatABlockingSaveDoesAsTheStateGrows) {
  for (const Index size : {3, 0, 70'001}) {
    const Array<std::int16_t> list({size}, std::vector<std::int16_t>(size, 7));
    checkpoints->save_in_background(1, entry("list", list), entry("done", true), entry("rate", 0.5));
    checkpoints->wait();
    const std::string written = test::read_file(scratch.path / "step-1/shard-0.safetensors");
    checkpoints->save(1, entry("list", list), entry("done", true), entry("rate", 0.5));
    EXPECT_EQ(test::read_file(scratch.path / "step-1/shard-0.safetensors"), written);
  }
}

TEST_F(Background, ANanAnywhereIsRefusedByTheCallItself) {
  start(1);
  start(2);
  for (const Index at : {Index{0}, Index{16'391}, Weight::size() - 1}) {
    set(3);
    weight(at) = std::numeric_limits<float>::quiet_NaN();
    expect_error([&] { checkpoints->save_in_background(3, entry("weight", weight)); }, {"holds NaN at step 3"});
  }
  checkpoints->wait();
  EXPECT_THAT(names_in(scratch.path), ElementsAre(".lock", "step-1", "step-2"));
  expect_newest(2);
}

TEST_F(Background, TheNextCallOfAnyKindReportsAFailureOnce) {
  start(1);
  checkpoints->wait();
  const auto expect_report = [&](FunctionRef<void()> call) {
    const test::FileSizeLimit full(1000);
    start(2);
    expect_error(call, {"the background save of step 2 failed", "step-2/shard-0.safetensors: File too large"});
    checkpoints->wait();
    EXPECT_THAT(names_in(scratch.path), ElementsAre(".lock", "step-1"));
  };
  expect_report([&] { checkpoints->wait(); });
  expect_report([&] { start(3); });
  expect_report([&] { checkpoints->save(3, entry("x", 1)); });
  expect_report([&] { checkpoints->restore(entry("weight", weight)); });
  expect_report([&] { checkpoints->restore_step(1, entry("weight", weight)); });
  expect_newest(1);
}

TEST_F(Background, DestructionFinishesASaveOrWarns) {
  start(1);
  checkpoints.emplace(scratch.path);
  expect_newest(1);
  test::write_file(scratch.path / "step-2", "a file in the way of the commit");
  start(2);
  testing::internal::CaptureStderr();
  checkpoints.reset();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("warning: the background save of step 2 failed"));
  EXPECT_THAT(names_in(scratch.path), ElementsAre("step-1", "step-2"));
}

TEST_F(Background, AnotherObjectInTheProcessDoesNotTakeItForALeftover) {
  for (int step = 2; step < 12; step += 2) {
    start(step);
    train::Checkpoints(scratch.path, {.keep = 9}).save(step - 1, entry("x", 1));
    checkpoints->wait();
    expect_newest(step);
  }
}

TEST_F(Background, AForkedChildLeavesItAlone) {
  start(1);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    checkpoints.reset();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  checkpoints->wait();
  expect_newest(1);
}

TEST_F(Background, GivesUpOnAProcessThatNeverWrites) {
  detail::CheckpointFolder folder(scratch.path, 2);
  const detail::ShardLabel label{1, 0, 2, folder.begin(1)};
  test::write_file(folder.draft_of(label.for_shard(1)), "");
  const detail::ProcessGroup first(detail::NoStrategy{});
  const std::vector<detail::LeafRef> none;
  detail::BackgroundSave save(
      std::make_unique<detail::SaveJob>(folder, first, label, none, io::Metadata{}, std::vector<std::int64_t>{}), first,
      20ms);
  EXPECT_EQ(save.await_write(), "");
  EXPECT_EQ(save.finish(), "the process of replica 1 did not write its shard within 20 ms");
  EXPECT_THAT(names_in(scratch.path), ElementsAre(".lock"));
}

}  // namespace background_test
