// Data spread over replicas, and the exact means that its masks allow.
#include <atomic>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

#include "support/contract.hpp"
#include "support/errors.hpp"
#include "support/numbered.hpp"

namespace data_contract {

using namespace weft;
using namespace test::numbered;
using test::expect_error;
using test::replicas;

using Line = test::Strategy<>;
using Grid = test::Strategy<Mesh<Axis<"data">, Axis<"model", 2>>>;

/// The loss is the weight times the mean value, and is NaN on spare rows. Returns it, its gradient and the count.
constexpr auto weigh = compile([](const Tensor<float, 1, 1>& weight, const Batch& batch) {
  const auto [loss, gradient] = value_and_grad([](const Tensor<float, 1, 1>& w, const Batch& rows) {
    return global_mean(reshape<3>(matmul(reshape<3, 1>(rows.value), w)) * rows.valid / rows.valid, rows.valid);
  })(weight, batch);
  return std::tuple(loss, gradient, all_reduce<Sum>(sum(batch.valid)));
});

struct Weighed {
  float loss;
  int count;
  bool operator==(const Weighed&) const = default;
};

std::vector<Weighed> weigh_all(auto& strategy, auto&& batches) {
  const auto weight = strategy.replicate(Tensor<float, 1, 1>{{1}});
  std::vector<Weighed> steps;
  for (const auto& batch : batches) {
    const auto result = strategy.run(weigh, weight, batch);
    const auto& [loss, gradient, count] = *result;
    EXPECT_FLOAT_EQ(gradient.item(), loss.item());
    steps.push_back({loss.item(), static_cast<int>(count.item())});
  }
  return steps;
}

TEST(Data, SpareRowsReachNeitherTheLossNorTheGradient) {
  Line strategy;
  const auto steps = weigh_all(strategy, strategy.distribute<Batch>(Dataset{{5}}, {.batch_size = 4}));
  ASSERT_EQ(steps, (std::vector<Weighed>{{2.5, 4}, {5, 1}}));
  float total = 0;
  for (const auto& [loss, count] : steps) total += loss * static_cast<float>(count);
  EXPECT_EQ(total / 5, 3);
}

/// A source of one value, some number of times.
struct Repeats {
  int value = 0;
  int times = 0;

  std::optional<Example> next() {
    return times-- > 0 ? std::optional(Example{value - 1, static_cast<float>(value)}) : std::nullopt;
  }
};

/// Shards that are not listed are empty.
struct Repeating {
  std::vector<Repeats> listed;

  Repeats operator()(int shard, int /*shards*/) const { return shard < std::ssize(listed) ? listed[shard] : Repeats{}; }
};

TEST(Data, AShardThatEndsEarlyRunsOnWithNoWeight) {
  Line strategy;
  for (const int prefetch : {0, 2}) {
    const auto steps =
        weigh_all(strategy, strategy.distribute<Batch>(Repeating{{{1, 9}, {3, 6}}}, {.prefetch = prefetch}));
    EXPECT_EQ(steps, (std::vector<Weighed>{{2, 6}, {2, 6}, {1, 3}}));
  }
}

TEST(Data, TheMeanWeighsEachRowAlikeHoweverUnevenTheShards) {
  Line strategy;
  EXPECT_EQ(weigh_all(strategy, strategy.distribute<Batch>(Repeating{{{1, 1}, {3, 3}}})),
            (std::vector<Weighed>{{2.5, 4}}));
}

TEST(Data, TheMeanWeighsEachRowAlikeOverNestedAxes) {
  if (replicas() != 4) GTEST_SKIP() << "needs 4 replicas";
  Grid strategy;
  EXPECT_EQ(weigh_all(strategy, strategy.distribute<Batch, "data", "model">(Repeating{{{1, 1}, {3, 2}, {}, {3, 1}}})),
            (std::vector<Weighed>{{2.5, 4}}));
}

TEST(Data, EachProcessReadsOnlyItsOwnExamples) {
  Line strategy;
  std::atomic<int> reads = 0;
  const int size = 3 * replicas() + 1;
  const auto steps = steps_of(strategy.distribute<Batch>(Dataset{{.end = size, .reads = &reads}}));
  const int first = strategy.first_rank();
  Rows own(3 * strategy.local_replicas());
  std::iota(own.begin(), own.end(), 3 * first);
  EXPECT_EQ(steps, (std::vector<Rows>{own, first == 0 ? Rows{size - 1} : Rows{}}));
  EXPECT_EQ(reads, own.size() + (first == 0 ? 1 : 0));
}

TEST(Data, AStreamIsDealtAsADatasetIsAndResumesAsOneDoes) {
  Line strategy;
  const auto all = steps_of(strategy.distribute<Batch>(Dataset{{16}}, {.batch_size = 5}));
  auto stream = strategy.distribute<Batch>(Source{{16}}, {.batch_size = 5, .prefetch = 2});
  EXPECT_EQ(step_rows(*stream.begin()), all[0]);
  EXPECT_EQ(steps_of(strategy.distribute<Batch>(Source{{16}}, {.batch_size = 5, .start = stream.position()})),
            std::vector(all.begin() + 1, all.end()));
}

TEST(Data, ReplicasAlongAModelAxisGetTheSameRowsEvenIfEachReadWouldDiffer) {
  if (replicas() % 2 != 0) GTEST_SKIP() << "needs an even number of replicas";
  Grid strategy;
  const int first = strategy.first_rank();
  // Only the second of several shards has rows, and a process that starts in the middle of a shard would read other
  // values.
  const int value = first % 2 == 0 ? 5 : 7;
  const Repeating data = replicas() == 2 ? Repeating{{{value, 4}}} : Repeating{{{}, {value, 4}}};
  const int full_shard = replicas() == 2 ? 0 : 1;
  std::size_t steps = 0;
  for (const auto& step : strategy.distribute<Batch>(Repeating(data), {.prefetch = 1})) {
    const Rows expected(steps++ == 0 ? 3 : 1, 4);
    for (int local = 0; local < step.size(); ++local) {
      EXPECT_EQ(real_rows(step[local]), (first + local) / 2 == full_shard ? expected : Rows{});
    }
  }
  EXPECT_EQ(steps, 2);
}

TEST(Data, ProcessesThatDisagreeAreAllToldHow) {
  if (!test::spans_processes()) GTEST_SKIP() << "needs several processes";
  Line strategy;
  const int other = strategy.first_rank() == 0 ? 0 : 1;
  const auto deal = [&](int size, const BatchOptions& options) {
    strategy.distribute<Batch>(Dataset{{size}}, options);
  };
  expect_error([&] { deal(9 - 9 * other, {}); }, {"processes disagree", "has 9 examples", "has 0 examples"});
  expect_error([&] { deal(9, {.batch_size = 4 + other}); }, {"batches of 4", "batches of 5"});
  expect_error([&] { deal(9, {.shuffle = Key{7 + other}}); }, {"key 7", "key 8"});
  expect_error([&] { steps_of(strategy.distribute<Batch>(Source{{4 + other}})); }, {"same in every process"});
  expect_error([&] { steps_of(strategy.distribute<Batch>(Source{{4 + other, other}})); },
               {"same in every process", "in step 0", "different examples"});

  auto batches = strategy.distribute<Batch>(Dataset{{9}}, {.batch_size = 4});
  batches[0];
  expect_error([&] { deal(9, {.start = other == 0 ? batches.position() : DataPosition{}}); },
               {"position to start from", "4 consumed", "has none"});
}

}  // namespace data_contract
