// How `distribute` deals examples to replicas.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "support/errors.hpp"
#include "weft/comm/threads/transport.hpp"
#include "weft/strategy/strategy.hpp"

namespace {

using namespace weft;
using test::expect_error;

/// Its members are in another order than the batch's, and it has one that the batch leaves out.
struct Example {
  double unused;
  Tensor<std::int32_t, 2> pair;
  std::int32_t id;
};

struct Batch {
  Tensor<bool, 3> valid;
  Tensor<std::int32_t, 3> id;
  Tensor<std::int32_t, 3, 2> pair;
};

struct Unmasked {
  Tensor<std::int32_t, 3> id;
};

/// Makes its examples when they are asked for. They count from 1, so a row left at zero is none of them.
struct Dataset {
  int count;
  int unreadable = -1;

  int size() const { return count; }
  Example operator[](Index i) const {
    if (i == unreadable) throw std::domain_error("unreadable");
    const auto id = static_cast<std::int32_t>(i + 1);
    return {0, {id, -id}, id};
  }
};

using Ids = std::vector<int>;
using Replicas = Strategy<Cpu, Threads>;

/// Also checks that every row, spare or not, is one whole example.
Ids valid_ids(const Batch& batch) {
  Ids ids;
  for (int row = 0; row < 3; ++row) {
    const int id = batch.id(row);
    EXPECT_TRUE(id > 0 && batch.pair(row, 0) == id && batch.pair(row, 1) == -id);
    if (batch.valid(row)) ids.push_back(id);
  }
  return ids;
}

/// One list for each replica of each step.
std::vector<Ids> dealt(int replicas, int examples, const BatchOptions& options = {}) {
  Replicas strategy(replicas);
  std::vector<Ids> shares;
  for (const auto& step : strategy.distribute<Batch>(Dataset{examples}, options)) {
    for (const Batch& batch : step) shares.push_back(valid_ids(batch));
  }
  return shares;
}

Ids order_of(const std::vector<Ids>& shares) {
  Ids all;
  for (const Ids& share : shares) all.insert(all.end(), share.begin(), share.end());
  return all;
}

TEST(Distribute, FillsEachReplicaAndSpreadsTheLastBatch) {
  EXPECT_EQ(dealt(2, 9), (std::vector<Ids>{{1, 2, 3}, {4, 5, 6}, {7, 8}, {9}}));
}

TEST(Distribute, TakesAGlobalBatchThatTheReplicasDoNotDivide) {
  EXPECT_EQ(dealt(3, 9, {.batch_size = 4}), (std::vector<Ids>{{1, 2}, {3}, {4}, {5, 6}, {7}, {8}, {9}, {}, {}}));
}

TEST(Distribute, DropsTheRemainderIfAsked) {
  EXPECT_EQ(dealt(2, 11, {.drop_remainder = true}), (std::vector<Ids>{{1, 2, 3}, {4, 5, 6}}));
}

TEST(Distribute, ShufflesByTheKeyAloneAndLosesNoExample) {
  const Ids in_order = order_of(dealt(2, 50));
  const Ids shuffled = order_of(dealt(2, 50, {.shuffle = Key{1}}));
  EXPECT_TRUE(std::ranges::is_permutation(shuffled, in_order));
  EXPECT_NE(shuffled, in_order);
  EXPECT_EQ(order_of(dealt(3, 50, {.batch_size = 7, .shuffle = Key{1}})), shuffled);
  EXPECT_NE(order_of(dealt(2, 50, {.shuffle = Key{2}})), shuffled);
}

TEST(Distribute, ShufflingMakesEveryOrderEquallyLikely) {
  int counts[3][3] = {};
  for (int seed = 0; seed < 1800; ++seed) {
    const Ids order = dealt(1, 3, {.shuffle = Key{seed}})[0];
    ++counts[order[0] - 1][order[1] - 1];
  }
  // Each count has a standard deviation of 16.
  for (int a = 0; a < 3; ++a) {
    for (int b = 0; b < 3; ++b) EXPECT_NEAR(counts[a][b], a == b ? 0 : 300, 4 * 16);
  }
}

TEST(Distribute, ACopyOfABatchKeepsItsValues) {
  Replicas strategy(1);
  auto batches = strategy.distribute<Batch>(Dataset{6});
  const PerReplica<Batch> first = batches[0];
  EXPECT_EQ(valid_ids(batches[1][0]), (Ids{4, 5, 6}));
  EXPECT_EQ(valid_ids(first[0]), (Ids{1, 2, 3}));
}

TEST(Distribute, GivesTheSameBatchAlongOtherAxes) {
  Strategy<Cpu, Threads, Mesh<Axis<"data">, Axis<"model", 2>>> strategy(4);
  const Varying<Batch, "data"> step = strategy.distribute<Batch>(Dataset{6})[0];
  for (int rank = 0; rank < 4; ++rank) EXPECT_EQ(valid_ids(step[rank]), (rank < 2 ? Ids{1, 2, 3} : Ids{4, 5, 6}));
}

TEST(Distribute, PassesOnTheDatasetsExceptionAndKeepsNoHalfFilledBatch) {
  Replicas strategy(2);
  auto batches = strategy.distribute<Batch>(Dataset{12, 10});
  EXPECT_EQ(valid_ids(batches[0][0]), (Ids{1, 2, 3}));
  EXPECT_THROW(batches[1], std::domain_error);
  EXPECT_EQ(valid_ids(batches[0][0]), (Ids{1, 2, 3}));
}

TEST(Distribute, RefusesWhatItCannotDeal) {
  expect_error([] { dealt(2, 9, {.batch_size = 7}); }, {"global batch of 7", "from 1 to 6"});
  expect_error([] { dealt(2, 9, {.batch_size = -1}); }, {"global batch of -1"});
  expect_error([] { dealt(2, 0); }, {"no examples"});
  expect_error([] { dealt(2, 5, {.drop_remainder = true}); }, {"drop all 5 examples"});
  Replicas strategy(2);
  expect_error([&] { strategy.distribute<Batch>(Dataset{9})[2]; }, {"step 2 is out of range for 2 batches"});
}

TEST(Distribute, NeedsAMaskOnlyIfSomeRowIsSpare) {
  Replicas strategy(2);
  EXPECT_EQ(strategy.distribute<Unmasked>(Dataset{12}).size(), 2);
  expect_error([&] { strategy.distribute<Unmasked>(Dataset{11}); }, {"Tensor<bool, 3> valid"});
}

}  // namespace
