// Distributed variables, and the streaming metrics built on them.
#include <cstdint>
#include <limits>
#include <vector>

#include "support/classified.hpp"
#include "support/contract.hpp"
#include "support/errors.hpp"

namespace variables_contract {

using namespace weft;

struct Shared {
  SyncOnWrite<Tensor<float>, Sum> total;
  SyncOnWrite<Tensor<float>, Mean> mean;
  SyncOnWrite<Tensor<float>, FirstReplica> first;
};

struct Local {
  SyncOnRead<Tensor<std::int32_t>, Sum> total;
  SyncOnRead<Tensor<float>, Mean> mean;
  SyncOnRead<Tensor<float>, FirstReplica> first;
};

struct Example {
  float loss;
  float weight;
};
struct Batch {
  Tensor<float, 2> loss;
  Tensor<float, 2> weight;
  Tensor<bool, 2> valid;
};

struct Metrics {
  metrics::Mean mean;
  metrics::Mean weighted;
  metrics::Sum<> total;
  metrics::Count count;
};

constexpr auto write = compile([](Shared& shared, Local& local, const Tensor<float>& x) {
  shared.total.add(x);
  shared.mean.assign(x);
  shared.first.assign(x);
  local.total.add(cast<std::int32_t>(x));
  local.mean.assign(x);
  local.first.add(x);
});

constexpr auto measure = compile([](Metrics& all, const Batch& batch) {
  const Tensor loss = where(batch.valid, batch.loss, std::numeric_limits<float>::quiet_NaN());
  const Tensor weight = where(batch.valid, batch.weight, 0);
  all.mean.update(loss, batch.valid);
  all.weighted.update(loss, weight);
  all.total.update(loss, batch.valid);
  all.count.update(batch.valid);
});

class Variables : public testing::Test {
 public:
  void step() { strategy.run(write, shared, local, operand); }

  test::Strategy<> strategy;
  Mirrored<Shared> shared = strategy.replicate(Shared{{10}, {}, {}});
  PerReplica<Local> local = strategy.local_variable(Local{{7}, {}, {}});
  PerReplica<Tensor<float>> operand = strategy.distribute_values([](int rank) { return Tensor<float>(rank + 1); });
  const int sum = test::replicas() * (test::replicas() + 1) / 2;
  const float mean = static_cast<float>(test::replicas() + 1) / 2;
};

TEST_F(Variables, AreReducedInEachIterationOfALoopThatEndsWhenAllAgree) {
  constexpr auto halve = compile([](const Tensor<float>& first) {
    const auto is_large = [](const Tensor<float>& x) { return all_reduce<Max>(x) > 0.25; };
    return all_reduce<Max>(while_loop(is_large, [](const Tensor<float>& x) { return x / 2; }, first));
  });
  auto largest = static_cast<float>(test::replicas());
  while (largest > 0.25) largest /= 2;
  EXPECT_EQ(strategy.run(halve, operand)->item(), largest);
}

TEST_F(Variables, SynchronizedOnWriteAreEqualEverywhere) {
  step();
  step();
  for (const Shared& copy : shared) {
    EXPECT_EQ(copy.total.value.item(), 10 + 2 * sum);
    EXPECT_EQ(copy.mean.value.item(), mean);
    EXPECT_EQ(copy.first.value.item(), 1);
  }
  EXPECT_EQ(strategy.read(shared).total.value.item(), 10 + 2 * sum);
}

TEST_F(Variables, LocalOnesAreAggregatedOnRead) {
  step();
  step();
  for (int i = 0; i < local.size(); ++i) EXPECT_EQ(local[i].mean.value.item(), strategy.first_rank() + i + 1);
  for (int reading = 0; reading < 2; ++reading) {
    const Local whole = strategy.read(local);
    EXPECT_EQ(whole.total.value.item(), 7 + 2 * sum);
    EXPECT_EQ(whole.mean.value.item(), mean);
    EXPECT_EQ(whole.first.value.item(), 2);
  }
}

TEST_F(Variables, RestoreWithoutLosingARemainder) {
  step();
  strategy.assign(local, Local{{13}, {1.5F}, {4}});
  strategy.assign(shared, Shared{{100}, {}, {}});
  EXPECT_EQ(strategy.read(local).total.value.item(), 13);
  EXPECT_EQ(strategy.read(local).mean.value.item(), 1.5F);
  step();
  EXPECT_EQ(strategy.read(local).total.value.item(), 13 + sum);
  EXPECT_EQ(strategy.read(local).first.value.item(), 5);
  EXPECT_EQ(shared->total.value.item(), 100 + sum);
}

TEST_F(Variables, ResetToZero) {
  strategy.reset(local);
  step();
  EXPECT_EQ(strategy.read(local).total.value.item(), sum);
}

TEST_F(Variables, RefuseOneThatWasMovedFrom) {
  const auto taken = std::move(local);
  test::expect_error([&] { strategy.read(local); }, {"is on 0 replicas"});
  test::expect_error([&] { strategy.reset(local); }, {"is on 0 replicas"});
}

TEST(Metrics, IgnoreSpareRowsAndWeighEachExample) {
  test::Strategy<> strategy;
  auto all = strategy.local_variable(variables_contract::Metrics{});
  EXPECT_EQ(strategy.read(all).mean.result(), 0);
  const std::vector<Example> examples{{1, 4}, {2, 0}, {3, 1}, {4, 2}, {5, 1}};
  for (const auto& batch : strategy.distribute<Batch>(examples, {.batch_size = 4})) strategy.run(measure, all, batch);
  const auto whole = strategy.read(all);
  EXPECT_EQ(whole.mean.result(), 3);
  EXPECT_EQ(whole.mean.count(), 5);
  EXPECT_EQ(whole.weighted.result(), 2.5);
  EXPECT_EQ(whole.total.result(), 15);
  EXPECT_EQ(whole.count.result(), 5);
}

TEST(Metrics, AccuracyAndPredictionsCountEachExampleOnce) {
  test::Strategy<> strategy;
  test::classified::expect_exact_metrics(strategy, {});
  test::classified::expect_exact_metrics(strategy, {.batch_size = 3, .shuffle = Key{1}});
}

TEST(Metrics, CountReplicasAlongAModelAxisOnce) {
  if (test::replicas() % 2 != 0) GTEST_SKIP() << "needs an even number of replicas";
  test::Strategy<Mesh<Axis<"data">, Axis<"model", 2>>> strategy;
  test::classified::expect_exact_metrics(strategy, {});
}

}  // namespace variables_contract
