// The collectives that a replica calls, compiled and on the host, with their derivatives.
#include <set>
#include <vector>

#include "support/contract.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

using namespace weft;
using test::expect_each;

namespace {

using Model = Axis<"model", 2>;
using Grid = Mesh<Axis<"data">, Model>;
using Block = Tensor<float, 2, 4>;

Index element(Index rank, Index i, Index j) { return 10 * rank + 4 * i + j; }

Block block_of(int rank) {
  return test::tabulate<float, 2, 4>([&](Index i) { return element(rank, 0, i); });
}

/// Calls `check(rank, tree on the host)` for each replica of this process.
void for_each_local(auto& strategy, const auto& value, const auto& check) {
  const auto ranks = strategy.run([] { return replica_index(); });
  for (int local = 0; local < value.size(); ++local) check(ranks[local], to(host, value[local]));
}

class OnGrid : public testing::Test {
  void SetUp() override {
    if (test::replicas() % 2 != 0) GTEST_SKIP() << "the model axis needs an even number of replicas";
  }
};

constexpr auto around_the_ring = [](const Block& x) {
  return std::tuple(broadcast(x, 1), permute(x, Route::shift(1)), barrier(x), replica_index(x), replica_count(x));
};

TEST(Collectives, BroadcastPermuteAndBarrierAgreeBetweenCompiledAndHostFunctions) {
  test::Strategy<> strategy;
  const int replicas = strategy.replicas();
  const auto x = strategy.distribute_values(block_of);
  const auto check = [&](int rank, const auto& results) {
    const auto& [from_root, from_left, same, index, count] = results;
    expect_each(from_root, [](Index i, Index j) { return element(1, i, j); });
    expect_each(from_left, [&](Index i, Index j) { return element((rank + replicas - 1) % replicas, i, j); });
    expect_each(same, [&](Index i, Index j) { return element(rank, i, j); });
    EXPECT_EQ(index.item(), rank);
    EXPECT_EQ(count.item(), replicas);
  };
  for (int replay = 0; replay < 3; ++replay) for_each_local(strategy, strategy.run(compile(around_the_ring), x), check);
  for_each_local(strategy, strategy.run(around_the_ring, x), check);
}

constexpr auto along_model = [](const Block& x) {
  return std::tuple(all_gather<Model, 1>(x), reduce_scatter<Mean, Model, 1>(x), all_to_all<Model, 1, 0>(x),
                    permute<"model">(x, Route::from({1, 0})), all_reduce<Max, "data">(x));
};

TEST_F(OnGrid, CollectivesKeepToTheirAxis) {
  test::Strategy<Grid> strategy;
  const auto x = strategy.distribute_values(block_of);
  const auto check = [&](int rank, const auto& results) {
    const auto& [gathered, scattered, exchanged, swapped, largest] = results;
    const int own = rank % 2;
    const int first = rank - own;
    expect_each(gathered, [&](Index i, Index j) { return element(first + j / 4, i, j % 4); });
    expect_each(scattered, [&](Index i, Index j) { return element(first, i, 2 * own + j) + 5; });
    expect_each(exchanged, [&](Index i, Index j) { return element(first + i / 2, i % 2, 2 * own + j); });
    expect_each(swapped, [&](Index i, Index j) { return element(rank ^ 1, i, j); });
    expect_each(largest, [&](Index i, Index j) { return element(strategy.replicas() - 2 + own, i, j); });
  };
  for_each_local(strategy, strategy.run(compile(along_model), x), check);
  for_each_local(strategy, strategy.run(along_model, x), check);
}

TEST_F(OnGrid, AMeanOfHalvesDoesNotOverflowInItsSum) {
  using Large = Tensor<weft::half, 2>;
  constexpr auto means = [](const Large& x) { return std::pair(reduce_scatter<Mean, Model>(x), all_reduce<Mean>(x)); };
  test::Strategy<Grid> strategy;
  const auto x = strategy.distribute_values([](int /*rank*/) { return Large{weft::half(6e4F), weft::half(6e4F)}; });
  const auto check = [](int /*rank*/, const auto& results) {
    EXPECT_EQ(static_cast<float>(to(host, results.first)(0)), 6e4F);
    EXPECT_EQ(static_cast<float>(to(host, results.second)(1)), 6e4F);
  };
  for_each_local(strategy, strategy.run(compile(means), x), check);
  for_each_local(strategy, strategy.run(means, x), check);
}

/// Each loss is linear in `x`, and weighs what a collective gives by the replica's own `w`.
constexpr auto transposes = compile([](const Block& x, const Block& w) {
  const auto slope = [&](auto f) { return grad([&](const Block& v) { return sum(f(v)); })(x); };
  return std::array{
      slope([&](const Block& v) { return all_gather<Model, 1>(v) * concatenate<1>(w, -w); }),
      slope([&](const Block& v) { return reduce_scatter<Sum, Model, 0>(v) * slice<0, 0, 1>(w); }),
      slope([&](const Block& v) { return all_to_all<Model, 0>(v) * w; }),
      slope([&](const Block& v) { return broadcast<"model">(v, 1) * w; }),
      slope([&](const Block& v) { return permute(v, Route::shift(1)) * w; }),
      slope([&](const Block& v) { return square(all_gather<Model, 0>(v)); }),  // The same loss along the axis.
  };
});

TEST_F(OnGrid, EachCollectiveHasItsTranspose) {
  test::Strategy<Grid> strategy;
  const auto x = strategy.distribute_values(block_of);
  for_each_local(strategy, strategy.run(transposes, x, x), [&](int rank, const auto& slopes) {
    const int own = rank % 2;
    const int first = rank - own;
    const auto both = [&](Index i, Index j) { return element(first, i, j) + element(first + 1, i, j); };
    expect_each(slopes[0], [&](Index i, Index j) { return own == 0 ? both(i, j) : -both(i, j); });
    expect_each(slopes[1], [&](Index i, Index j) { return element(first + i, 0, j); });
    expect_each(slopes[2], [&](Index i, Index j) { return element(first + i, own, j); });
    expect_each(slopes[3], [&](Index i, Index j) { return own == 1 ? both(i, j) : 0; });
    expect_each(slopes[4], [&](Index i, Index j) { return element((rank + 1) % strategy.replicas(), i, j); });
    expect_each(slopes[5], [&](Index i, Index j) { return 2 * element(rank, i, j); });
  });
}

using Ones = Tensor<float, 1024>;

constexpr auto drop = compile([](const Ones& x, const Key& key, const Tensor<int>& step) {
  const Key own = random::fold_in(key, step);
  return std::pair(nn::dropout(x, 0.5, own), grad([&](const Ones& v) { return sum(nn::dropout(v, 0.5, own)); })(x));
});

TEST_F(OnGrid, DropoutMasksAreEqualAlongModelAndDifferAlongDataAndBetweenSteps) {
  test::Strategy<Grid> strategy;
  const auto each =
      strategy.distribute_values([](int /*rank*/) { return test::tabulate<float, 1024>([](Index) { return 1; }); });
  const Varying<Ones, "data"> x = strategy.all_reduce<Max, "model">(each);

  std::set<std::vector<float>> masks;
  for (int step = 0; step < 2; ++step) {
    const auto dropped = strategy.run(drop, x, Key{3}, Tensor<int>(step));
    for (int root = 0; root < strategy.replicas(); ++root) {
      const auto pair = strategy.run([&](const auto& own) { return broadcast(own, root); }, dropped);
      const auto [forward, backward] = to(host, pair[0]);
      test::expect_same(backward, forward);
      const bool is_new = masks.emplace(forward.data(), forward.data() + Ones::size()).second;
      EXPECT_EQ(is_new, root % 2 == 0) << "step " << step << ", replica " << root;
    }
  }
}

TEST(Collectives, ReplicateTakesTheFirstProcessValueFromADevice) {
  test::Strategy<> strategy;
  const auto own = strategy.distribute_values(block_of);
  for_each_local(strategy, strategy.replicate(own[0]), [](int /*rank*/, const Block& copy) {
    expect_each(copy, [](Index i, Index j) { return element(0, i, j); });
  });
  expect_each(to(host, own[0]), [&](Index i, Index j) { return element(strategy.first_rank(), i, j); });
}

TEST(Collectives, AMeshThatDoesNotFitSaysWhatToChange) {
  test::expect_error([] { const test::Strategy<Mesh<Axis<"data">, Axis<"model", 97>>> strategy; },
                     {"a multiple of 97", "Change the number of replicas"});
}

}  // namespace
