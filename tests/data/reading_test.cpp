// Sources, prefetch and saved positions. They share a file because they share every instantiation.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <iterator>
#include <ranges>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/errors.hpp"
#include "support/numbered.hpp"
#include "weft/comm/threads/transport.hpp"
#include "weft/strategy/strategy.hpp"

namespace reading_test {

using namespace weft;
using namespace test::numbered;
using test::expect_error;
using test::numbered::Sharded;  // Not the one of <weft/sharding.hpp>, which a source beside this may include.

using Replicas = Strategy<Cpu, Threads>;
using Steps = std::vector<Rows>;

template <class Data>
Steps dealt(int replicas, Data data, const BatchOptions& options = {}) {
  Replicas strategy(replicas);
  return steps_of(strategy.distribute<Batch>(std::move(data), options));
}

template <class Data>
DataPosition position_after(int steps, int replicas, Data data, const BatchOptions& options = {}) {
  Replicas strategy(replicas);
  auto batches = strategy.distribute<Batch>(std::move(data), options);
  for (auto step = batches.begin(); steps-- > 0; ++step) *step;
  return batches.position();
}

/// Like a `FILE`: a read seeks, takes a while, and gives whichever example was sought last.
struct Seeking {
  std::atomic<int>* sought;

  int size() const { return *sought = 60; }
  Example operator[](Index i) const {
    *sought = static_cast<int>(i);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    return Numbers{}.at(*sought);
  }
};

TEST(Datasets, AreReadByOneThreadAtATime) {
  std::atomic<int> sought = 0;
  const Steps expected = dealt(2, Dataset{{60}});
  EXPECT_EQ(dealt(2, Seeking{&sought}), expected);

  // The first pass reads ahead while the second runs, over another copy of the dataset.
  Replicas strategy(2);
  auto first = strategy.distribute<Batch>(Seeking{&sought}, {.prefetch = 10});
  EXPECT_EQ(dealt(2, Seeking{&sought}, {.prefetch = 1}), expected);
  EXPECT_EQ(steps_of(first), expected);
}

TEST(Datasets, ThatSayTheyAreSafeAreReadAtOnce) {
  // Neither replica's read returns until the other's has begun.
  std::atomic<int> readers = 0;
  const Dataset data{{.end = 2, .reads = &readers, .awaited_reads = 2}};
  EXPECT_EQ(dealt(2, data), (Steps{{0, 1}}));
}

TEST(Sources, AreOpenedOneAtATime) {
  std::atomic<int> sought = 0;
  const auto open = [&](int shard, int shards) { return Source{{12, Seeking{&sought}[shard].number, shards}}; };
  EXPECT_EQ(dealt(3, open), dealt(3, Sharded{{12, 12, 12}}));
}

TEST(Sources, AStreamIsDealtAsADatasetIs) {
  for (const int replicas : {2, 3}) {
    for (const bool drop : {false, true}) {
      const BatchOptions options{.batch_size = 5, .drop_remainder = drop};
      EXPECT_EQ(dealt(replicas, Source{{11}}, options), dealt(replicas, Dataset{{11}}, options));
    }
  }
  EXPECT_EQ(dealt(2, Source{{6}}), (Steps{{0, 1, 2, 3, 4, 5}}));
}

TEST(Sources, ShardsGoOnUntilTheLastHasEnded) {
  EXPECT_EQ(dealt(2, Sharded{{14, 4}}), (Steps{{0, 2, 4, 1, 3}, {6, 8, 10}, {12}}));
  EXPECT_EQ(dealt(2, Sharded{{0, 8}}), (Steps{{1, 3, 5}, {7}}));
  EXPECT_EQ(dealt(2, Sharded{{6, 6}}, {.batch_size = 3}), (Steps{{0, 2, 1}, {4, 3}, {5}}));
}

TEST(Sources, DropRemainderEndsAtTheFirstStepThatIsNotFull) {
  EXPECT_EQ(dealt(2, Sharded{{30, 10}}, {.drop_remainder = true}), (Steps{{0, 2, 4, 1, 3, 5}}));
}

TEST(Sources, ASecondLoopGoesOnFromTheFirst) {
  Replicas strategy(1);
  auto batches = strategy.distribute<Batch>(Source{{7}});
  static_assert(std::ranges::input_range<decltype(batches)>);
  expect_error([&] { batches.positions(); }, {"current batch"});
  EXPECT_EQ(step_rows(*batches.begin()), (Rows{0, 1, 2}));
  EXPECT_EQ(steps_of(batches), (Steps{{3, 4, 5}, {6}}));
  EXPECT_EQ(steps_of(batches), Steps{});
}

TEST(Sources, RefuseWhatTheyCannotDeal) {
  expect_error([] { dealt(2, Source{{0}}); }, {"no examples"});
  expect_error([] { dealt(2, Sharded{{0, 0}}); }, {"no examples"});
  expect_error([] { dealt(2, Source{{5}}, {.drop_remainder = true}); }, {"drop all 5 examples"});
  expect_error([] { dealt(2, Source{{5}}, {.shuffle = Key{1}}); }, {"shuffle needs a dataset"});
  expect_error([] { dealt(2, Sharded{{5, 5}}, {.batch_size = 1}); }, {"never read some of the 2 sources"});
  expect_error([] { dealt(2, Source{{5}}, {.prefetch = -1}); }, {"prefetch", "-1"});
}

TEST(Prefetch, ChangesNoBatch) {
  for (const int prefetch : {1, 2, 50}) {
    EXPECT_EQ(dealt(3, Dataset{{100}}, {.shuffle = Key{1}, .prefetch = prefetch}),
              dealt(3, Dataset{{100}}, {.shuffle = Key{1}}));
    EXPECT_EQ(dealt(3, Source{{100}}, {.prefetch = prefetch}), dealt(3, Source{{100}}));
    EXPECT_EQ(dealt(3, Sharded{{0, 90, 20}}, {.prefetch = prefetch}), dealt(3, Sharded{{0, 90, 20}}));
  }
}

TEST(Prefetch, ReadsAsFarAheadAsAskedAndStopsWhenTheLoopIsLeft) {
  Replicas strategy(2);
  std::atomic<int> reads = 0;
  for (const auto& step : strategy.distribute<Batch>(Source{{.end = 1000, .reads = &reads}}, {.prefetch = 2})) {
    for (int seen = reads; seen < 18; seen = reads) reads.wait(seen);
    EXPECT_EQ(step_rows(step), (Rows{0, 1, 2, 3, 4, 5}));
    break;
  }
  EXPECT_EQ(reads, 18);
}

TEST(Prefetch, AllowsStepsInAnyOrderAndLeavesCopiesAlone) {
  Replicas strategy(1);
  auto made = strategy.distribute<Batch>(Dataset{{.end = 30, .broken = 13}}, {.prefetch = 2});
  auto batches = std::move(made);
  const PerReplica<Batch> first = batches[0];
  for (const int step : {1, 2, 3, 9, 2, 3}) EXPECT_EQ(step_rows(batches[step])[0], 3 * step);
  EXPECT_THROW(batches[4], std::domain_error);
  EXPECT_THROW(batches[4], std::domain_error);
  EXPECT_EQ(step_rows(batches[5]), (Rows{15, 16, 17}));
  EXPECT_EQ(step_rows(first), (Rows{0, 1, 2}));
}

/// Example 13 is in the third step.
template <class Data>
void expect_two_steps_and_then_the_exception(Data data, int prefetch) {
  Replicas strategy(2);
  auto batches = strategy.distribute<Batch>(std::move(data), {.prefetch = prefetch});
  EXPECT_THROW(steps_of(batches), std::domain_error);
  EXPECT_EQ(batches.position().steps.item(), 2);
  EXPECT_EQ(batches.position().examples.item(), 12);
  if (!ExampleSet<Data>) expect_error([&] { steps_of(batches); }, {"this pass has failed", "position()"});
}

TEST(Prefetch, AnExceptionSurfacesAtItsOwnStep) {
  for (const int prefetch : {0, 4}) {
    expect_two_steps_and_then_the_exception(Dataset{{.end = 50, .broken = 13}}, prefetch);
    expect_two_steps_and_then_the_exception(Source{{.end = 50, .broken = 13}}, prefetch);
    expect_two_steps_and_then_the_exception(Sharded{{50, 50}, 13}, prefetch);
  }
}

/// Stops after each step in turn, and then again one step after resuming.
template <class Data>
void expect_to_resume(const Data& data, BatchOptions options, int replicas_after) {
  const Steps all = dealt(2, data, options);
  ASSERT_GE(all.size(), 3);
  options.prefetch = 2;
  for (int stop = 0; stop <= std::ssize(all); ++stop) {
    options.start = DataPosition{};
    options.start = position_after(stop, 2, data, options);
    EXPECT_EQ(dealt(replicas_after, data, options), Steps(all.begin() + stop, all.end()));
    if (stop == std::ssize(all)) break;
    options.start = position_after(1, replicas_after, data, options);
    EXPECT_EQ(dealt(2, data, options), Steps(all.begin() + stop + 1, all.end()));
  }
}

TEST(Position, ResumesWithExactlyTheRemainingBatches) {
  static_assert(detail::leaf_count<DataPosition> == 7, "a checkpoint holds a tree of tensors");
  expect_to_resume(Dataset{{17}}, {.batch_size = 5, .shuffle = Key{3}}, 3);
  expect_to_resume(Dataset{{17}}, {.batch_size = 5, .drop_remainder = true}, 4);
  expect_to_resume(Source{{17}}, {.batch_size = 5}, 3);
  expect_to_resume(Sharded{{5, 16}}, {.batch_size = 5}, 2);
}

TEST(Position, DealsWhatRemainsInAnotherBatchSize) {
  EXPECT_EQ(dealt(1, Dataset{{10}}, {.start = position_after(1, 2, Dataset{{10}})}), (Steps{{6, 7, 8}, {9}}));
}

struct Skipping : Source {
  Index skip(Index count) {
    const int skipped = std::min(static_cast<int>(count), numbers.count() - given);
    given += skipped;
    return skipped;
  }
};

TEST(Position, ASourceThatCanSkipReadsNothingTwice) {
  std::atomic<int> reads = 0;
  const DataPosition saved = position_after(2, 2, Source{{14}});
  EXPECT_EQ(dealt(2, Skipping{{{.end = 14, .reads = &reads}}}, {.start = saved}), (Steps{{12, 13}}));
  EXPECT_EQ(reads, 2);
  expect_error([&] { dealt(2, Skipping{{{9}}}, {.start = saved}); }, {"does not fit", "12 consumed", "hold 9"});
}

TEST(Position, IsRefusedByAnyOtherPass) {
  DataPosition saved = position_after(1, 2, Dataset{{20}}, {.shuffle = Key{3}});
  const auto resume = [&](int size, const std::optional<Key>& key) {
    dealt(2, Dataset{{size}}, {.shuffle = key, .start = saved});
  };
  expect_error([&] { resume(21, Key{3}); }, {"position does not fit", "for 20 examples", "over 21 examples"});
  expect_error([&] { resume(20, Key{4}); }, {"key 3", "key 4"});
  expect_error([&] { resume(20, std::nullopt); }, {"key 3"});
  expect_error([&] { dealt(2, Source{{20}}, {.start = saved}); }, {"over one stream"});
  saved.examples = 21;
  expect_error([&] { resume(20, Key{3}); }, {"21 consumed"});

  saved = position_after(2, 2, Sharded{{20, 20}});
  expect_error([&] { dealt(3, Sharded{{20, 20, 20}}, {.batch_size = 6, .start = saved}); }, {"2 shards", "3 shards"});
  expect_error([&] { dealt(2, Sharded{{20, 20}}, {.batch_size = 4, .start = saved}); }, {"of 6", "of 4"});
  expect_error([&] { dealt(2, Sharded{{20, 4}}, {.start = saved}); }, {"12 consumed", "hold 8"});
}

}  // namespace reading_test
