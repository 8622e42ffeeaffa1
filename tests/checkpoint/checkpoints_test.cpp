// Checkpoints in one process: their format, their retention, and what kills, full disks and damage do to them.
#include <gmock/gmock.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdint>
#include <limits>
#include <weft/train/checkpoints.hpp>
#include <weft/weft.hpp>

#include "io/mutation.hpp"
#include "io/scratch.hpp"
#include "support/errors.hpp"

namespace checkpoints_test {

using namespace weft;
using test::expect_error;
using test::names_in;
using testing::ElementsAre;
using train::entry;
namespace fs = std::filesystem;

struct Model {
  Tensor<float, 2, 3> weight;
  Tensor<float, 3> bias;
};

Model all(float x) { return {{{x, x, x}, {x, x, x}}, {x, x, x}}; }

void expect_all(const Model& model, float x) {
  EXPECT_THAT(std::vector(model.weight.data(), model.weight.data() + 6), testing::Each(x));
  EXPECT_THAT(std::vector(model.bias.data(), model.bias.data() + 3), testing::Each(x));
}

struct Checkpoints : testing::Test {
  void save(int step) const { checkpoints.save(step, entry("model", all(static_cast<float>(step)))); }
  std::optional<std::int64_t> restore() { return checkpoints.restore(entry("model", model)); }
  fs::path file_of(int step) const { return checkpoints.path_of(step) / "shard-0.safetensors"; }

  void damage(int step) const {
    std::string bytes = test::read_file(file_of(step));
    bytes.back() ^= 1;
    test::write_file(file_of(step), bytes);
  }

  template <class Tree>
  void write_shard(const detail::ShardLabel& label, const Tree& tree, const io::Metadata& metadata) const {
    fs::create_directories(checkpoints.path_of(label.step));
    const fs::path path = checkpoints.path_of(label.step) / detail::shard_name(label.shard);
    fs::remove(path);
    detail::OutputFile file(path, path);
    std::vector<detail::LeafRef> leaves;
    detail::add_leaves<detail::LeafUse::file>(leaves, "model", tree);
    std::vector<const detail::LeafRef*> entries;
    for (const detail::LeafRef& leaf : leaves) entries.push_back(&leaf);
    detail::write_shard(file, entries, label, "", metadata);
  }

  /// Saves all 2s as `step`, in a process whose files cannot grow past `bytes`.
  void save_on_small_disk(int step, std::uintmax_t bytes, void (*on_overflow)(int)) const {
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, on_overflow);
    checkpoints.save(step, entry("model", all(2)));
  }

  /// Each step twice, so that half of the saves replace a checkpoint.
  [[noreturn]] void save_for_ever(int first) const noexcept {
    for (int twice = 2 * first;; ++twice) save(twice / 2);
  }

  const test::Scratch scratch;
  const fs::path folder = scratch.path / "runs/first";
  const train::Checkpoints checkpoints{folder, {.keep = 2}};
  Model model;
};

TEST(Crc32c, MatchesTheStandardAtAnyLengthAndSplit) {
  EXPECT_EQ(detail::crc32c(std::as_bytes(std::span("123456789", 9))), 0xE3069283);
  const auto bytes = std::as_bytes(std::span("Long enough for several words, and then a tail"));
  for (std::size_t split = 0; split <= bytes.size(); ++split)
    EXPECT_EQ(detail::crc32c(bytes.subspan(split), detail::crc32c(bytes.first(split))),
              detail::crc32c_by_table(bytes, 0));
}

TEST(Crc32c, OfLongInputsMatchesTheTable) {
  std::mt19937 random(1);
  std::vector<std::byte> bytes(300'000);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  for (const std::size_t length : {98'303, 98'304, 98'305, 196'608, 299'999}) {
    const auto part = std::span(bytes).subspan(1, length);
    EXPECT_EQ(detail::crc32c(part, 7), detail::crc32c_by_table(part, 7)) << length;
  }
}

TEST_F(Checkpoints, VersionOneOpensAndIsWhatASaveWrites) {
  Key key;
  Array<int> order;
  EXPECT_EQ(train::Checkpoints(test::fixture("weft"))
                .restore(entry("model", model), entry("key", key), entry("order", order)),
            200);
  expect_all(model, 7);
  EXPECT_EQ(key.bits.item(), 42U);
  EXPECT_THAT(std::vector(order.data(), order.data() + order.size()), ElementsAre(2, 0, 1));

  checkpoints.save(200, entry("model", model), entry("key", key), entry("order", order));
  EXPECT_EQ(test::read_file(file_of(200)), test::read_file(test::fixture("weft/step-200/shard-0.safetensors")));
}

TEST_F(Checkpoints, RestoreOnAnotherReplicaCount) {
  using Seen = SyncOnRead<Tensor<std::int32_t>, Sum>;
  Strategy<Cpu, Threads> two(2), three(3);
  checkpoints.save(two, 1, entry("model", two.replicate(all(4))), entry("seen", two.local_variable(Seen{7})));
  auto mirrored = three.replicate(model);
  auto seen = three.local_variable(Seen{});
  expect_error([&] { checkpoints.restore(two, entry("model", mirrored)); }, {"'model' is on 3 replicas"});
  EXPECT_EQ(checkpoints.restore(three, entry("model", mirrored), entry("seen", seen)), 1);
  for (const Model& copy : mirrored) expect_all(copy, 4);
  EXPECT_EQ(three.read(seen).value.item(), 7);
}

TEST_F(Checkpoints, KeepTheLastOnes) {
  EXPECT_EQ(restore(), std::nullopt);
  for (const int step : {8, 9, 10}) save(step);
  EXPECT_THAT(names_in(folder), ElementsAre(".lock", "step-10", "step-9"));
  EXPECT_EQ(restore(), 10);
  checkpoints.restore_step(9, entry("model", model));
  expect_all(model, 9);
  expect_error([&] { checkpoints.restore_step(8, entry("model", model)); }, {"step 8", "step-9, step-10"});
  save(1);
  EXPECT_THAT(checkpoints.steps(), ElementsAre(1, 9, 10));
}

TEST_F(Checkpoints, ASaveReadsNoMoreOfTheFolderAsItFills) {
  const train::Checkpoints many(folder, {.keep = 100'000});
  const int watch = inotify_init1(IN_NONBLOCK);
  for (int step = 0; step < 60; ++step) {
    if (step == 50) {
      ASSERT_GE(inotify_add_watch(watch, many.path_of(0).c_str(), IN_OPEN), 0);
    }
    many.save(step, entry("model", model));
  }
  char events[4096];
  EXPECT_EQ(read(watch, events, sizeof events), -1) << "a save opened an old checkpoint";
  close(watch);
  EXPECT_EQ(many.steps().size(), 60);

  const train::Checkpoints fewer(folder, {.keep = 40});
  for (int step = 60; step < 63; ++step) fewer.save(step, entry("model", model));
  EXPECT_EQ(fewer.steps().front(), 23);
}

TEST_F(Checkpoints, RefuseNanButInAScalarThatHasHadNoValue) {
  const float none = std::numeric_limits<float>::quiet_NaN();
  expect_error([&] { checkpoints.save(0, entry("model", all(none))); }, {"model.weight holds NaN at step 0"});
  for (int step = 1; step <= 2; ++step) checkpoints.save(step, entry("model", all(1)), entry("best", none));
  expect_error([&] { checkpoints.save(3, entry("model", all(none))); }, {"model.weight holds NaN at step 3"});
  EXPECT_THAT(checkpoints.steps(), ElementsAre(1, 2));
  checkpoints.save(3, entry("model", all(none), {.may_hold_nan = true}));
  EXPECT_EQ(restore(), 3);
  checkpoints.save(4, entry("best", 0.5f));
  expect_error([&] { checkpoints.save(5, entry("best", none)); }, {"best holds NaN at step 5"});
}

TEST_F(Checkpoints, DeleteNothingOfOthers) {
  save(1);
  const fs::path foreign[] = {"step-1/notes", "step-0/notes", "step-02/shard-0.safetensors", ".step-9.partial/notes",
                              "best/shard-0.safetensors"};
  for (const fs::path& path : foreign) {
    fs::create_directories((folder / path).parent_path());
    test::write_file(folder / path, "mine");
  }
  fs::create_directory_symlink("best", folder / "step-2");
  for (const int step : {3, 4, 5}) save(step);
  for (const fs::path& path : foreign) EXPECT_EQ(test::read_file(folder / path), "mine");
  EXPECT_THAT(checkpoints.steps(), ElementsAre(2, 4, 5));
}

TEST_F(Checkpoints, AKillAtAnyByteLeavesTheOldOne) {
  save(1);
  const std::uintmax_t size = fs::file_size(file_of(1));
  for (const int step : {1, 2}) {
    for (const std::uintmax_t bytes : {std::uintmax_t{0}, size / 2, size - 24, size - 1}) {
      EXPECT_EXIT(save_on_small_disk(step, bytes, [](int) { std::raise(SIGKILL); }), testing::KilledBySignal(SIGKILL),
                  "");
      EXPECT_EQ(restore(), 1);
      expect_all(model, 1);
    }
  }
  EXPECT_THAT(names_in(folder), ElementsAre(".lock", ".step-2.partial", "step-1"));
  save(3);
  EXPECT_THAT(names_in(folder), ElementsAre(".lock", "step-1", "step-3"));
}

TEST_F(Checkpoints, AKillAtAnyMomentLeavesAWholeOne) {
  save(0);
  for (int microseconds = 0; microseconds < 10'000; microseconds += 500) {
    const int last = static_cast<int>(restore().value());
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) save_for_ever(last);
    usleep(microseconds);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_EQ(WTERMSIG(status), SIGKILL);
    const std::int64_t step = restore().value();
    EXPECT_GE(step, last);
    EXPECT_EQ(step, checkpoints.steps().back());
    expect_all(model, static_cast<float>(step));
  }
}

/// One leaf of which the second replica has nearly all, so that only its shard outgrows a limit.
struct Uneven {
  Tensor<float, 1> head;
  Tensor<float, 999> tail;

  void for_each_portion(detail::PortionVisitor visit) const {
    const auto hold = [&](const auto& part, int rank) {
      const detail::Portion range{{1, {1000}}, {1, {rank}}, part.shape};
      visit(detail::portion_ref("", DType::f32, range, detail::Internals::buffer(part), rank, true));
    };
    hold(head, 0);
    hold(tail, 1);
  }
};

TEST_F(Checkpoints, AKillBetweenShardsLeavesTheLastSaveWhole) {
  const auto save_all = [&](int step, float x) {
    Strategy<Cpu, Threads> strategy(2);
    Uneven value{{x}, {}};
    std::fill_n(value.tail.data(), 999, x);
    checkpoints.save(strategy, step, entry("model", value));
  };
  const auto die_after_first_shard = [&](int step) {
    const rlimit limit{2000, 2000};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, [](int) { raise(SIGKILL); });
    save_all(step, 2);
  };
  save_all(1, 1);
  Tensor<float, 1000> whole;
  for (const int step : {2, 1}) {  // A new step, and then in place of the old.
    EXPECT_EXIT(die_after_first_shard(step), testing::KilledBySignal(SIGKILL), "");
    EXPECT_TRUE(fs::exists(folder / detail::text(".step-", step, ".partial/shard-0.safetensors")));
    EXPECT_EQ(checkpoints.restore(entry("model", whole)), 1);
    EXPECT_THAT(std::vector(whole.data(), whole.data() + 1000), testing::Each(1));
  }
  save_all(1, 2);
  EXPECT_THAT(names_in(checkpoints.path_of(1)), ElementsAre("shard-0.safetensors", "shard-2.safetensors"));
  EXPECT_EQ(checkpoints.restore(entry("model", whole)), 1);
  EXPECT_THAT(std::vector(whole.data(), whole.data() + 1000), testing::Each(2));
}

TEST_F(Checkpoints, AFullDiskIsAnErrorThatLosesNothing) {
  save(1);
  const auto fill_disk = [&] {
    expect_error([&] { save_on_small_disk(2, fs::file_size(file_of(1)) - 1, SIG_IGN); }, {"step-2", "File too large"});
    _exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(fill_disk(), testing::ExitedWithCode(0), "");
  EXPECT_THAT(names_in(folder), ElementsAre(".lock", "step-1"));
  EXPECT_EQ(restore(), 1);
  expect_all(model, 1);
}

TEST_F(Checkpoints, ACorruptOneIsPassedOverNotCountedAndReplaced) {
  save(1);
  save(2);
  damage(2);
  testing::internal::CaptureStderr();
  EXPECT_EQ(restore(), 1);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::ContainsRegex("weft: warning: .*step-2.*model.weight"));
  expect_all(model, 1);
  expect_error([&] { checkpoints.restore_step(2, entry("model", model)); }, {"step-2", "fails its checksum"});

  save(3);
  EXPECT_THAT(checkpoints.steps(), ElementsAre(1, 2, 3));
  damage(3);
  save(3);
  EXPECT_EQ(restore(), 3);
  save(4);
  EXPECT_THAT(names_in(folder), ElementsAre(".lock", "step-3", "step-4"));
}

TEST_F(Checkpoints, AllCorruptIsAnError) {
  save(1);
  fs::remove(file_of(1));
  save(2);
  fs::rename(checkpoints.path_of(2), checkpoints.path_of(3));
  expect_error([&] { restore(); }, {"every checkpoint in", "step-3", "for step 2"});
  expect_all(model, 0);
}

TEST_F(Checkpoints, EveryChangeToAFileIsCorruption) {
  save(1);
  const std::string original = test::read_file(file_of(1));
  const auto verify = [](std::span<const std::byte> file) {
    detail::WindowedReader reader({});
    for (const detail::SavedPiece& piece : detail::Shard(file, "").pieces()) piece.verify(file, "", reader);
  };
  verify(std::as_bytes(std::span(original)));
  for (std::size_t bit = 0; bit < 8 * original.size(); ++bit) {
    std::string changed = original;
    changed[bit / 8] ^= static_cast<char>(1 << bit % 8);
    ASSERT_THROW(verify(std::as_bytes(std::span(changed))), detail::CorruptCheckpoint) << bit;
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::vector<std::byte> changed = test::mutated(original, random);
    if (std::ranges::equal(changed, std::as_bytes(std::span(original)))) continue;
    ASSERT_THROW(verify(changed), detail::CorruptCheckpoint) << trial;
  }
}

TEST_F(Checkpoints, ANewerFormatIsRefusedAndKept) {
  save(1);
  write_shard({2}, all(2), {{"weft_checkpoint", "2"}});
  expect_error([&] { restore(); }, {"step-2", "format version 2", "newer Weft"});
  expect_error([&] { save(2); }, {"format version 2"});
  for (const int step : {3, 4}) save(step);
  EXPECT_THAT(checkpoints.steps(), ElementsAre(2, 3, 4));
}

TEST_F(Checkpoints, ALabelThatNoSaveWritesIsCorruption) {
  write_shard({1, 0, 0}, all(1), {});
  expect_error([&] { restore(); }, {"corrupt", "shard 0 of 0"});
  write_shard({1}, all(1), {{"weft_checkpoint", "0"}});
  expect_error([&] { restore(); }, {"corrupt", "format version is 0"});
}

TEST_F(Checkpoints, AStrayShardCannotMakeASaveUnreadable) {
  save(1);
  test::write_file(checkpoints.path_of(1) / "shard-9223372036854775807.safetensors", "");
  expect_error([&] { save(1); }, {"step-1", "shard-9223372036854775807.safetensors. Move that file away"});
  EXPECT_EQ(restore(), 1);
}

TEST_F(Checkpoints, OneThatDoesNotFitLoadsNothing) {
  checkpoints.save(1, entry("model", all(1)), entry("head", Tensor<float, 3>{}));
  Tensor<float, 4> wider;
  Tensor<double, 3> finer;
  expect_error([&] { checkpoints.restore(entry("model", model), entry("head", wider)); },
               {"checkpoint " + folder.string() + "/step-1 does not fit the model: head is f32[3] in the file and " +
                "f32[4] in the model. Nothing was loaded."});
  expect_error([&] { checkpoints.restore(entry("head", finer)); }, {"f64[3] in the model"});
  std::map<std::string, Array<float>> fewer{{"bias", {}}};
  expect_error([&] { checkpoints.restore(entry("model", fewer)); }, {"'model.weight'"});
  expect_all(model, 0);
  EXPECT_EQ(restore(), 1);
}

TEST_F(Checkpoints, JoinTheirShards) {
  using Parts = std::map<std::string, Array<float>>;
  const auto write_rest = [&](const std::string& offsets) {
    write_shard({1, 1, 2}, Parts{{"weight", Array<float>({2, 2}, {2, 3, 5, 6})}},
                {{"whole.model.weight", "2,3"}, {"offsets.model.weight", offsets}});
  };
  write_shard({1, 0, 2}, Parts{{"weight", Array<float>({2, 1}, {1, 4})}, {"bias", Array<float>({3}, {7, 8, 9})}},
              {{"whole.model.weight", "2,3"}, {"offsets.model.weight", "0,0"}});
  expect_error([&] { restore(); }, {"shard-1.safetensors is missing"});
  for (const char* offsets : {"0,0", "0,2", "1"}) {
    write_rest(offsets);
    expect_error([&] { restore(); }, {"the parts of 'model.weight'"});
  }
  write_rest("0,1");
  EXPECT_EQ(restore(), 1);
  EXPECT_THAT(std::vector(model.weight.data(), model.weight.data() + 6), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(model.bias(2), 9);
  save(1);
  EXPECT_THAT(names_in(checkpoints.path_of(1)), ElementsAre("shard-0.safetensors"));
}

TEST_F(Checkpoints, RefuseBadArguments) {
  expect_error([&] { train::Checkpoints(folder, {.keep = 0}).steps(); }, {"at least one"});
  expect_error([&] { train::Checkpoints("").steps(); }, {"need a folder"});
  expect_error([&] { save(-1); }, {"cannot be -1"});
  expect_error([&] { checkpoints.save(1, entry("a.b", model)); }, {"no dot", "'a.b'"});
  expect_error([&] { checkpoints.save(1, entry("a", model), entry("a", model)); }, {"two entries named 'a'"});
}

}  // namespace checkpoints_test
