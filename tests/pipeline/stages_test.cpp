// The stages of a pipeline, on numbers: which examples each shard gets, in what order, and at what cost.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <latch>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>
#include <weft/pipeline.hpp>

#include "io/scratch.hpp"
#include "pipeline/numbers.hpp"
#include "support/errors.hpp"

namespace stages_test {

using namespace weft;
using test::all_of_shard;
using test::numbered_files;
using testing::ElementsAre;
using testing::UnorderedElementsAreArray;
using Numbers = std::vector<int>;

Numbers sorted(Numbers numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

TEST(Interleave, TakesFromTheOpenFilesInTurn) {
  EXPECT_THAT(all_of_shard(numbered_files(3, 2, 2)), ElementsAre(0, 1000, 1, 1001, 2000, 2001));
}

TEST(Interleave, DealsEveryRecordOnceAndEvenlyAmongAnyNumberOfShards) {
  for (const int files : {1, 2, 3, 5, 8}) {
    for (const int shards : {1, 2, 3, 4, 6}) {
      std::atomic<int> opened = 0;
      const auto pipeline = numbered_files(files, 12, 2, &opened);
      Numbers all;
      for (int shard = 0; shard < shards; ++shard) {
        opened = 0;
        const Numbers own = all_of_shard(pipeline, shard, shards, Key{7});
        EXPECT_EQ(std::ssize(own), files * 12 / shards);
        EXPECT_LE(opened, files / shards + 2);
        all.insert(all.end(), own.begin(), own.end());
      }
      EXPECT_EQ(sorted(all), sorted(all_of_shard(pipeline))) << files << " files among " << shards;
    }
  }
}

TEST(PipelineOf, DealsADatasetAndShufflesItByTheKey) {
  const auto pipeline = pipeline_of(Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
  EXPECT_THAT(all_of_shard(pipeline, 0, 3), ElementsAre(0, 3, 6, 9));
  EXPECT_THAT(all_of_shard(pipeline, 1, 3), ElementsAre(1, 4, 7, 10));
  EXPECT_THAT(all_of_shard(pipeline, 2, 3), ElementsAre(2, 5, 8));
  EXPECT_THAT(all_of_shard(pipeline_of(Numbers{0, 1, 2, 3, 4, 5}), 1, 4), ElementsAre(1, 5));
  const Numbers shuffled = all_of_shard(pipeline, 0, 1, Key{1});
  EXPECT_NE(shuffled, all_of_shard(pipeline));
  EXPECT_EQ(sorted(shuffled), all_of_shard(pipeline));
}

TEST(PipelineOf, DealsOneStreamInTurn) {
  struct Source {
    int number = 0;
    std::optional<int> next() { return number < 8 ? std::optional(number++) : std::nullopt; }
  };
  EXPECT_THAT(all_of_shard(pipeline_of([] { return Source{}; }), 1, 3), ElementsAre(1, 4, 7));
}

TEST(PipelineOf, CopiesTheViewsThatASourceGives) {
  struct Source {
    std::vector<int> buffer;
    std::optional<Tensor<int, 1>> next() {
      return ++buffer[0] % 10 < 4 ? std::optional(Tensor<int, 1>::view(buffer.data())) : std::nullopt;
    }
  };
  const auto numbers = pipeline_of([](int shard, int /*shards*/) { return Source{{10 * shard}}; })
                           .shuffle(8)
                           .map([](const Tensor<int, 1>& x) { return x.item(); });
  EXPECT_THAT(sorted(all_of_shard(numbers, 1, 2, Key{0})), ElementsAre(11, 12, 13));
}

TEST(Shuffle, MovesAnExampleNoEarlierThanItsBufferAllows) {
  const auto pipeline = numbered_files(1, 200).shuffle(10);
  const Numbers order = all_of_shard(pipeline, 0, 1, Key{1});
  EXPECT_EQ(sorted(order), all_of_shard(numbered_files(1, 200)));
  int earliest = 0;
  for (int place = 0; place < 200; ++place) earliest = std::max(earliest, order[place] - place);
  EXPECT_EQ(earliest, 9);
  EXPECT_EQ(order, all_of_shard(pipeline, 0, 1, Key{1}));
  EXPECT_NE(order, all_of_shard(pipeline, 0, 1, Key{2}));
  test::expect_error([&] { all_of_shard(pipeline); }, {"shuffles or draws", ".shuffle = key"});
}

int draw(int number, const Key& key) { return number + 10000 * static_cast<int>(key.bits.item() % 100000); }

TEST(Map, KeepsItsOrderAndItsKeysOnAnyThreadsAndShards) {
  const auto with = [](int threads) {
    const auto slowly = [](int number) {
      std::this_thread::sleep_for(std::chrono::microseconds(number % 3 * 200));
      return number;
    };
    return numbered_files(3, 20).map(slowly).map(draw, threads);
  };
  const Numbers alone = all_of_shard(with(1), 0, 1, Key{3});
  EXPECT_EQ(all_of_shard(with(7), 0, 1, Key{3}), alone);
  EXPECT_NE(sorted(all_of_shard(with(1), 0, 1, Key{4})), sorted(alone));
  std::set<int> draws;
  for (const int number : alone) draws.insert(number / 10000);
  EXPECT_EQ(draws.size(), alone.size());

  Numbers halves = all_of_shard(with(2), 0, 2, Key{3});
  std::ranges::copy(all_of_shard(with(2), 1, 2, Key{3}), std::back_inserter(halves));
  EXPECT_THAT(halves, UnorderedElementsAreArray(alone));
}

TEST(Map, RunsOnAsManyThreadsAsItIsGiven) {
  std::latch all_here(3);
  const auto meet = [&](int number) {
    all_here.arrive_and_wait();
    return number;
  };
  EXPECT_THAT(all_of_shard(pipeline_of(Numbers{4, 5, 6}).map(meet, 3)), ElementsAre(4, 5, 6));
}

TEST(Map, DoesNotRunForWhatIsSkipped) {
  std::atomic<int> calls = 0;
  const auto pipeline = numbered_files(4, 25)
                            .cache(1 << 20)
                            .filter([](int number) { return number % 5 != 0; })
                            .map([&](int number, const Key& key) { return ++calls, draw(number, key); })
                            .shuffle(16)
                            .repeat(2);
  const Numbers whole = all_of_shard(pipeline, 0, 1, Key{5});
  ASSERT_EQ(whole.size(), 160);
  calls = 0;
  auto source = pipeline(0, 1, Key{5});
  EXPECT_EQ(source.skip(150), 150);
  EXPECT_EQ(test::rest_of(source), Numbers(whole.begin() + 150, whole.end()));
  EXPECT_EQ(calls, 10);
  EXPECT_EQ(pipeline(0, 1, Key{5}).skip(1000), 160);
}

TEST(Repeat, ShufflesAndDrawsAnewEachTime) {
  const auto files = numbered_files(1, 30);
  const Numbers order = all_of_shard(files.shuffle(30).repeat(2), 0, 1, Key{0});
  EXPECT_NE(Numbers(order.begin(), order.begin() + 30), Numbers(order.begin() + 30, order.end()));
  for (const auto& drawn : {files.map(draw).repeat(2).repeat(2), files.repeat(2).repeat(2).map(draw)}) {
    const Numbers all = all_of_shard(drawn, 0, 1, Key{0});
    EXPECT_EQ(std::set(all.begin(), all.end()).size(), 120);
  }
  const auto sometimes = numbered_files(1, 1).map(draw).filter([](int number) { return number / 10000 % 2 == 0; });
  EXPECT_NEAR(static_cast<double>(all_of_shard(sometimes.repeat(1000), 0, 1, Key{0}).size()), 500, 50);
  EXPECT_THAT(all_of_shard(numbered_files(1, 0).repeat(INT64_MAX)), ElementsAre());
}

TEST(Cache, KeepsWholeFilesUpToItsLimitAndChangesNothing) {
  const auto megabyte = [](int number) { return std::vector<int>(1 << 18, number); };
  const auto first = [](const std::vector<int>& all) { return all[0]; };
  for (const auto& [megabytes, reopened] : {std::pair(0, 4), {2, 4}, {7, 2}, {13, 0}}) {
    std::atomic<int> opened = 0;
    const auto files = numbered_files(4, 3, 1, &opened);
    const auto cached = files.map(megabyte).cache(Index{megabytes} << 20).map(first, 1);
    EXPECT_EQ(all_of_shard(cached, 0, 1, Key{0}), all_of_shard(files, 0, 1, Key{0}));
    const Numbers expected = all_of_shard(files, 0, 1, Key{1});
    opened = 0;
    EXPECT_EQ(all_of_shard(cached, 0, 1, Key{1}), expected);
    EXPECT_EQ(opened, reopened) << megabytes << " MiB";
  }
}

TEST(Cache, KeepsNoFileThatAPassLeftUnfinished) {
  const auto cached = numbered_files(2, 3, 1).cache(1 << 20);
  auto source = cached(0, 1);
  source.skip(1);
  EXPECT_THAT(test::rest_of(source), ElementsAre(1, 2, 1000, 1001, 1002));
  EXPECT_EQ(cached(0, 1).next().value().example, 0);
  EXPECT_THAT(all_of_shard(cached), ElementsAre(0, 1, 2, 1000, 1001, 1002));
  EXPECT_THAT(all_of_shard(cached, 1, 2), ElementsAre(1000, 1001, 1002));
}

TEST(Cache, MeasuresTensorsStringsAndStructs) {
  struct Example {
    Tensor<float, 100> x;
    std::vector<std::string> words;
    int label;
  };
  const Index bytes = detail::owned_bytes(Example{{}, {std::string(1000, 'a'), std::string(2000, 'b')}, 0});
  EXPECT_THAT(bytes, testing::AllOf(testing::Ge(3400), testing::Lt(3800)));
}

TEST(Pipeline, RefusesWhatCannotWork) {
  const auto files = numbered_files(1, 1);
  test::expect_error([&] { files.map(draw).cache(1); }, {"a cache must come before"});
  test::expect_error([&] { files.shuffle(2).cache(1); }, {"a cache must come before"});
  test::expect_error([&] { files.cache(-1); }, {"-1 bytes"});
  test::expect_error([&] { files.shuffle(0); }, {"cannot hold 0"});
  test::expect_error([&] { files.repeat(0); }, {"0 times"});
  test::expect_error([&] { files.map(draw, -1); }, {"threads, not -1"});
  test::expect_error([&] { files(2, 2); }, {"no shard 2 among 2"});
  test::expect_error([&] { numbered_files(0, 1); }, {"no files"});
}

TEST(Glob, SortsWhatMatchesAndRefusesNothing) {
  const test::Scratch scratch;
  const std::filesystem::path folder = scratch.path / "a [b] {c,d} *\\";
  std::filesystem::create_directory(folder);
  for (const char* const name : {"x-2", "x-10", "X-1", ".x-3"}) test::write_file(folder / name, "");
  const std::string pattern = io::escape_glob(folder.string());
  EXPECT_THAT(io::glob(pattern + "/{x,X,?}-*"), ElementsAre(folder / "X-1", folder / "x-10", folder / "x-2"));
  test::expect_error([&] { io::glob(pattern + "/y*"); }, {"no file matches", "/y*"});
  test::expect_error([&] { io::glob("x-{0..9}.tar"); }, {"in place of a range"});
}

}  // namespace stages_test
