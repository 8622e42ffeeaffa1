// A pipeline under `distribute`: resuming, and records that are bad.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>
#include <weft/pipeline.hpp>

#include "pipeline/numbers.hpp"
#include "support/errors.hpp"

namespace pipeline_batches_test {

using namespace weft;
using testing::ElementsAre;
using Numbers = std::vector<int>;

struct Example {
  int x;
};

struct Batch {
  Tensor<int, 3> x;
  Tensor<bool, 3> valid;
};

/// The rows of both replicas, where a spare one is negated.
Numbers rows_of(const auto& batch) {
  Numbers rows;
  for (const Batch& own : {batch[0], batch[1]}) {
    for (int row = 0; row < 3; ++row) rows.push_back(own.valid(row) ? own.x(row) : -own.x(row));
  }
  return rows;
}

Pipeline<Example> failing_at(const Numbers& bad, std::atomic<int>* calls = nullptr) {
  return test::numbered_files(2, 8).map([=](int number) {
    if (calls != nullptr) ++*calls;
    if (std::ranges::count(bad, number) > 0) throw std::invalid_argument("it is unlucky");
    return Example{number + 1};
  });
}

TEST(PipelineBatches, ASkippedRecordLeavesASpareRowThatRepeatsARealOne) {
  Strategy<Cpu, Threads> strategy(2);
  const SkippedRecords skipped(6);
  const auto pipeline = failing_at({0, 4, 6, 1003, 1004, 1005}).skip_errors(skipped);
  for (int pass = 0; pass < 2; ++pass) {
    std::vector<Numbers> steps;
    auto batches = strategy.distribute<Batch>(pipeline, {.prefetch = pass});
    for (const auto& batch : batches) {
      steps.push_back(rows_of(batch));
      for (int row = 0; row < 3; ++row) EXPECT_EQ(batches.positions()[0](row) >= 0, batch[0].valid(row));
    }
    EXPECT_THAT(steps, ElementsAre(Numbers{-2, 2, 3, 1001, 1002, 1003}, Numbers{4, -4, 6, 0, 0, 0},
                                   Numbers{-8, 8, -8, 1007, 1008, -1007}));
    EXPECT_EQ(skipped.count(), 6);
  }
  EXPECT_THAT(skipped.reasons(), testing::Contains("record 4 of 1: it is unlucky"));
}

TEST(PipelineBatches, ResumesAfterSkippedRecordsWithoutMappingThoseBefore) {
  Strategy<Cpu, Threads> strategy(2);
  std::atomic<int> calls = 0;
  const auto pipeline = failing_at({1, 5, 1002}, &calls).shuffle(4).skip_errors(SkippedRecords(3));
  std::vector<Numbers> whole;
  DataPosition position;
  auto batches = strategy.distribute<Batch>(pipeline, {.shuffle = Key{1}, .prefetch = 2});
  for (const auto& batch : batches) {
    whole.push_back(rows_of(batch));
    if (whole.size() == 2) position = batches.position();
  }

  calls = 0;
  std::vector<Numbers> rest;
  for (const auto& batch : strategy.distribute<Batch>(pipeline, {.shuffle = Key{1}, .start = position}))
    rest.push_back(rows_of(batch));
  EXPECT_THAT(rest, ElementsAre(whole.at(2)));
  EXPECT_EQ(calls, 4);
  test::expect_error([&] { strategy.distribute<Batch>(pipeline, {.shuffle = Key{2}, .start = position}); },
                     {"does not fit", "shuffled by key 1"});
  const auto other_files = test::numbered_files(4, 8).map([](int number) { return Example{number}; });
  for (const auto& other : {other_files.shuffle(4), failing_at({}).shuffle(5)})
    test::expect_error([&] { strategy.distribute<Batch>(other, {.shuffle = Key{1}, .start = position}); },
                       {"does not fit", "fingerprint"});
}

template <class Rows>
void read_all(const Pipeline<Example>& pipeline) {
  Strategy<Cpu, Threads> strategy(2);
  for ([[maybe_unused]] const auto& batch : strategy.distribute<Rows>(pipeline, {.drop_remainder = true})) {
  }
}

TEST(PipelineBatches, ABadRecordIsNamedUnlessItMayBeSkipped) {
  struct Unmarked {
    Tensor<int, 3> x;
  };
  test::expect_error([] { read_all<Batch>(failing_at({1004})); }, {"record 4 of 1: it is unlucky"});
  test::expect_error([] { read_all<Batch>(failing_at({1, 2}).skip_errors(SkippedRecords(1))); },
                     {"record 2 of 0", "limit of 1 skipped"});
  test::expect_error([] { read_all<Unmarked>(failing_at({1}).skip_errors(SkippedRecords(1))); },
                     {"Tensor<bool, 3> valid"});
}

TEST(PipelineBatches, CountsTheTimeThatAReplicaWaits) {
  Strategy<Cpu, Threads> strategy(1);
  const auto slowly = [](int number) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return Example{number};
  };
  auto batches = strategy.distribute<Batch>(test::numbered_files(1, 3).map(slowly, 1));
  EXPECT_EQ(batches.seconds_waited(), 0);
  EXPECT_EQ((*batches.begin())[0].x(2), 2);
  EXPECT_GE(batches.seconds_waited(), 0.03);
}

}  // namespace pipeline_batches_test
