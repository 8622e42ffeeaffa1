// `Strategy` on threads: its arguments, its errors, and the derivatives of its collectives.
#include "weft/strategy/strategy.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "support/elements.hpp"
#include "support/errors.hpp"
#include "weft/collectives/global_mean.hpp"
#include "weft/comm/threads/transport.hpp"
#include "weft/tensor/grad.hpp"

namespace {

using namespace weft;
using namespace test;

using Replicas = Strategy<Cpu, Threads>;
using Grid = Strategy<Cpu, Threads, Mesh<Axis<"data">, Axis<"model", 2>>>;
using Scalar = Tensor<double>;

constexpr auto rank_plus_one = [](int rank) { return Scalar(rank + 1); };
constexpr auto add_total = compile([](Scalar& total, const Scalar& x) { total += all_reduce<Sum>(x); });

TEST(Strategy, ReplicatesIntoStorageThatNeverMoves) {
  Replicas strategy(2);
  const Scalar original = 1;
  auto total = strategy.replicate(original);
  const double* const address = total[1].data();
  const auto snapshot = total;
  strategy.run(add_total, total, strategy.distribute_values(rank_plus_one));
  EXPECT_EQ(total[1].data(), address);
  for (const Scalar& copy : total) expect_values(copy, {4});
  expect_values(*snapshot, {1});
  expect_values(original, {1});
}

struct Example {
  bool correct;
};

struct Batch {
  Tensor<bool, 2> correct;
  Tensor<bool, 2> valid;
};

TEST(Strategy, MoreReplicasThanExamplesStillCountEachOnce) {
  Replicas strategy(8);
  const std::vector<Example> examples{{true}, {false}, {false}, {false}, {false}};
  const auto evaluate = [](const Batch& batch) {
    return std::pair(global_mean(batch.correct, batch.valid), all_reduce<Sum>(sum(batch.valid)));
  };
  const auto expect_one_in_five = [](const auto& results) {
    for (const auto& [accuracy, count] : results) {
      expect_values(accuracy, {0.2f});
      expect_values(count, {5});
    }
  };
  auto batches = strategy.distribute<Batch>(examples);
  expect_one_in_five(strategy.run(compile(evaluate), batches[0]));
  expect_one_in_five(strategy.run(evaluate, batches[0]));
  expect_values(evaluate(Batch{}).first, {0});
}

TEST(Strategy, HostFunctionsCombinePlainNumbersAndWriteTheirOwnCopies) {
  Grid strategy(4);
  auto lists = strategy.distribute_values([](int rank) { return std::vector<int>{rank, 1}; });
  strategy.run([](std::vector<int>& list) { list = all_reduce<Sum, "model">(list); }, lists);
  EXPECT_EQ(lists[1], (std::vector{0 + 1, 2}));
  EXPECT_EQ(lists[2], (std::vector{2 + 3, 2}));
  expect_error([&] { strategy.run([] { all_reduce<Sum, "modle">(1); }); }, {"axis that the mesh does not have"});
}

TEST(Strategy, TheMeanOfLargeHalvesDoesNotOverflow) {
  Replicas strategy(2);
  const auto large = strategy.distribute_values([](int rank) { return Tensor<half>(rank == 0 ? 49152 : 32768); });
  expect_values(strategy.reduce<Mean>(large), {40960});
  expect_values(*strategy.run(compile([](const Tensor<half>& x) { return all_reduce<Mean>(x); }), large), {40960});
}

TEST(Strategy, CanBeUsedAgainAfterAReplicaThrows) {
  Replicas strategy(3);
  const auto values = strategy.distribute_values(rank_plus_one);
  const auto second_throws = [](const Scalar& x) {
    if (x.item() == 2) throw std::domain_error("the user's own");
    return all_reduce<Sum>(x);
  };
  EXPECT_THROW(strategy.run(second_throws, values), std::domain_error);
  expect_values(strategy.reduce<Sum>(values), {6});
}

TEST(Strategy, CollectivesDoNothingWithoutOne) {
  Scalar total = 1;
  add_total(total, Scalar(2));
  expect_values(all_reduce<Sum>(total), {3});
}

TEST(Strategy, RefusesAStepThatWouldIgnoreTheOtherReplicas) {
  Replicas strategy(2);
  auto totals = strategy.distribute_values(rank_plus_one);
  expect_error([&] { strategy.run([](Scalar& total) { add_total(total, Scalar(1)); }, totals); }, {"strategy.run"});
}

TEST(Strategy, RefusesCountsThatDoNotFit) {
  expect_error([] { Replicas(0); }, {"at least one replica"});
  expect_error([] { Grid(3); }, {"3 replicas", "a multiple of 2"});
  Replicas two(2);
  auto total = two.replicate(Scalar());
  expect_error([&] { total[2]; }, {"replica 2 is out of range"});
  expect_error([&] { two.run(add_total, total, Replicas(3).distribute_values(rank_plus_one)); },
               {"argument 2 is on 3 replicas", "has 2"});
}

TEST(Collectives, EachCombinerHasItsDerivative) {
  using Cases = Tensor<double, 3>;
  const auto slopes = compile([](const Cases& x) {
    return std::tuple(grad([](const Cases& v) { return sum(all_reduce<Mean>(v)); })(x),
                      grad([](const Cases& v) { return sum(all_reduce<Max>(v)); })(x),
                      grad([](const Cases& v) { return sum(all_reduce<Product>(v)); })(x));
  });
  // Down the columns: no zero, one zero and a tie, and two zeros.
  const Cases given[] = {{2, 0, 0}, {3, 4, 0}, {5, 4, 7}};
  const Cases of_max[] = {{0, 0, 0}, {0, 0.5, 0}, {1, 0.5, 1}};
  const Cases of_product[] = {{15, 16, 0}, {10, 0, 0}, {6, 0, 0}};
  Replicas strategy(3);
  const auto results = strategy.run(slopes, strategy.distribute_values([&](int rank) { return given[rank]; }));
  for (int rank = 0; rank < 3; ++rank) {
    expect_values(std::get<0>(results[rank]), {1. / 3, 1. / 3, 1. / 3});
    expect_same(std::get<1>(results[rank]), of_max[rank]);
    expect_same(std::get<2>(results[rank]), of_product[rank]);
  }
}

// The loss is the sum over the data axis of (w x summed over the model axis)^2, and w is sharded along the model axis.
TEST(Collectives, AShardedWeightGetsItsWholeGradientAndStaysSharded) {
  Grid strategy(4);
  const auto x = strategy.distribute_values(rank_plus_one);
  const Varying<Scalar, "model"> w = strategy.all_reduce<Min, "data">(x);
  const auto step = compile(grad([](const Scalar& shard, const Scalar& input) {
    return all_reduce<Sum, "data">(square(all_reduce<Sum, "model">(shard * input)));
  }));
  const Varying<Scalar, "model"> slope = strategy.run(step, w, x);
  for (int rank = 0; rank < 4; ++rank) {
    expect_values(slope[rank], {rank % 2 == 0 ? 2 * (5 * 1 + 11 * 3) : 2 * (5 * 2 + 11 * 4)});
  }
}

TEST(Collectives, LeavesThatAreReadyTogetherTravelTogether) {
  using Tree = std::tuple<Scalar, Tensor<float, 5>, Tensor<std::int32_t, 2>>;
  Replicas strategy(2);
  const auto trees = strategy.distribute_values([](int /*rank*/) { return Tree(); });
  const Explanation plan = Replicas::explain(compile([](const Tree& x) { return all_reduce<Sum>(x); }), trees);
  EXPECT_EQ(plan.collectives, 1);
  EXPECT_EQ(plan.kernels, 0);
}

}  // namespace
