// Steps under layouts that combine splits, shards and stages, against the same steps on mirrored values.
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>
#include <weft/sharding.hpp>

#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

using Over = Axis<"model", 2>;
using Stages = Axis<"stage", 3>;

void expect_trees(const auto& actual, const auto& expected, Tolerance tolerance, Here here = Here::current()) {
  for_each_leaf([&](const auto& a, const auto& b) { expect_same(a, b, tolerance, here); }, actual, expected);
}

struct Images {
  nn::Conv2d<2, 4, 3> first;
  nn::Conv2d<4, 5, 1> second;
};
constexpr LayoutMap by_channels =
    LayoutMap{{"first.weight", {"", "", "", "model"}}, {"second.weight", {"", "", "model"}}} + fully_sharded("data");

TEST(ShardedSteps, ConvolutionsTrainWithAnOptimizerThatNeedsWholeMatrices) {
  using Muon = optim::Muon<Images>;
  using Batch = Tensor<float, 1, 3, 3, 2>;
  constexpr auto descend = compile([](Images& model, Muon& muon, const Batch& x) {
    muon.update(model, grad([&](const Images& m) { return global_mean(square(m.second(tanh(m.first(x))))); })(model));
  });
  Strategy<Cpu, Threads, Mesh<Axis<"data">, Over>> strategy(4);
  const auto x = strategy.all_reduce<Max, "model">(
      strategy.distribute_values([](int rank) { return random::normal<float, 1, 3, 3, 2>(Key{rank}); }));
  const auto initial = nn::init<Images>(Key{0});
  const Muon muon{.learning_rate = 0.1f};
  auto mirrored = std::pair(strategy.replicate(initial), strategy.replicate(muon));
  auto sharded = std::pair(shard<by_channels>(strategy, initial), shard<by_channels>(strategy, muon));
  strategy.run(descend, mirrored.first, mirrored.second, x);
  strategy.run(descend, sharded.first, sharded.second, x);
  ASSERT_GT(max(abs(mirrored.first->first.weight - initial.first.weight)).item(), 1e-2);
  expect_trees(unshard(strategy, sharded.first), *mirrored.first, epsilons<float>(128, 1));
}

/// Its result would be NaN if an idle stage ran it on zeros.
struct Layer {
  nn::Linear<5, 5> dense;
  Tensor<float> gain = 1.f;

  constexpr auto operator()(const auto& x, None /*mask*/, const auto& mode) const {
    return x + nn::Dropout<0.25>{}(dense(x / sqrt(sum<-1>(square(x), keep_dims))), mode) * gain;
  }
};

struct Deep {
  nn::Linear<5, 5> ends;  ///< Both the first stage and the last use it.
  std::array<Layer, 6> layers;

  constexpr auto operator()(const auto& x, const auto& mode) const {
    return ends(nn::through(layers, ends(x), None{}, mode));
  }
};
using Parts = Tensor<float, 4, 2, 5>;
constexpr LayoutMap in_stages = pipeline_stages("layers", "stage") + fully_sharded("data");

constexpr auto loss_of_part(const Deep& model, const Tensor<float, 2, 5>& part, const Tensor<std::int32_t>& number) {
  return global_mean(square(model(part, nn::Training{random::fold_in(Key{3}, number)}) - part));
}
constexpr auto in_a_pipeline = [](const Deep& model, const Parts& parts) {
  return pipelined<Stages>([&](const auto& part, const auto& number) { return loss_of_part(model, part, number); },
                           parts);
};
constexpr auto in_a_loop = [](const Deep& model, const Parts& parts) {
  const auto one = [&](const Tensor<std::int32_t>& number, const auto& part) {
    return std::pair(number + 1, loss_of_part(model, part, number));
  };
  return mean(scan(one, Tensor<std::int32_t>(0), parts).second);
};

struct Pipelines : testing::Test {
  Strategy<Cpu, Threads, Mesh<Axis<"data">, Stages>> strategy{6};
  Deep model = nn::init<Deep>(Key{1});
  Sharded<Deep, in_stages, Mesh<Axis<"data">, Stages>> staged = shard<in_stages>(strategy, model);
  Varying<Parts, "data"> parts = strategy.all_reduce<Max, "stage">(
      strategy.distribute_values([](int rank) { return random::normal<float, 4, 2, 5>(Key{rank}); }));
};

TEST_F(Pipelines, GiveTheLossAndGradientOfALoopWithTheSameDropout) {
  const auto [loss, slopes] = strategy.run(compile(value_and_grad(in_a_loop)), model, parts);
  const auto [own_loss, own_slopes] = strategy.run(compile(value_and_grad(in_a_pipeline)), staged, parts);
  expect_same(*own_loss, *loss, epsilons<float>(8, 1));
  expect_trees(own_slopes[5], *slopes, epsilons<float>(32, 1));
  // Stages also serve a function that is no pipeline, and a pipeline a model that is not in stages.
  expect_same(*strategy.run(compile(in_a_loop), staged, parts), *loss, epsilons<float>(8, 1));
  expect_same(*strategy.run(compile(in_a_pipeline), model, parts), *loss, epsilons<float>(8, 1));
  expect_trees(unshard(strategy, staged), model, {});
}

TEST_F(Pipelines, TakeTheirBackwardPassThroughTheLossScale) {
  constexpr auto slope = compile([](const Deep& own, const optim::LossScale& scaling, const Parts& x) {
    const auto faint = [&](const Deep& m) {
      return pipelined<Stages>([&](const auto& part) { return global_mean(m(part, nn::Evaluation{})) * 0x1p-30f; }, x);
    };
    return sum(abs(scaling.value_and_grad(mixed_precision<half>(faint))(own).second.layers[0].dense.weight));
  });
  EXPECT_EQ(strategy.run(slope, staged, optim::LossScale{.scale = 1.f}, parts)->item(), 0);
  const float scaled = strategy.run(slope, staged, optim::LossScale{.scale = 0x1p24f}, parts)->item();
  EXPECT_GT(scaled, 0x1p-34f);
  EXPECT_LT(scaled, 0x1p-28f);
}

constexpr LayoutMap in_shards = fully_sharded("data");

std::atomic<int> kernels_beside_collectives = 0;

/// Performs a call that was started only when it is waited for, so that a kernel which should have waited goes wrong.
class Procrastinating : public Threads {
 public:
  using Threads::Threads;

  void run(ReplicaJob job) {
    Threads::run([&](int local, Communicator& real) {
      if (links_[local] == nullptr) links_[local] = std::make_unique<Link>(real);
      job(local, *links_[local]);
    });
  }

 private:
  struct Link final : Communicator {
    explicit Link(Communicator& link) : Communicator(link.topology(), link.rank()), real(link) {}

    void perform(const Collective& call) override { real.perform(call); }
    bool start(const Collective& call) override {
      auto& [kept, segments] = waiting.emplace_back(call, std::vector(call.segments.begin(), call.segments.end()));
      kept.segments = segments;
      return true;
    }
    void progress() override { ++kernels_beside_collectives; }
    void finish_oldest() override {
      real.perform(waiting.front().first);
      waiting.pop_front();
    }

    Communicator& real;
    std::deque<std::pair<Collective, std::vector<Segment>>> waiting;
  };

  std::array<std::unique_ptr<Link>, 5> links_;
};

TEST(ShardedSteps, KernelsRunWhileCollectivesAreInFlightAndWaitForThoseThatTheyNeed) {
  using Rows = Tensor<float, 2, 5>;
  static constexpr auto descend = compile([](Deep& model, optim::Sgd<Deep>& sgd, const Rows& x) {
    sgd.update(model, grad([&](const Deep& m) { return global_mean(square(m(x, nn::Evaluation{}))); })(model));
  });
  const auto train = [](auto&& strategy) {
    const auto x = strategy.distribute_values([](int rank) { return random::normal<float, 2, 5>(Key{rank}); });
    auto model = shard<in_shards>(strategy, nn::init<Deep>(Key{1}));
    auto sgd = shard<in_shards>(strategy, optim::Sgd<Deep>{});
    for (int step = 0; step < 2; ++step) strategy.run(descend, model, sgd, x);
    return unshard(strategy, model);
  };
  expect_trees(train(Strategy<Cpu, Procrastinating>(5)), train(Strategy<Cpu, Threads>(5)), {});
  EXPECT_GT(kernels_beside_collectives, 5 * 2 * 6 * 10);
}

TEST(ShardedSteps, ANormCountsEveryElementOfALeafWhoseLengthNoStageDivides) {
  Strategy<Cpu, Threads> strategy(2);
  const auto leaf = shard<in_shards>(strategy, Tensor<float, 32771>(ones<float, 32771>()));
  EXPECT_EQ(strategy.run(compile([](const auto& x) { return sum(square(x)); }), leaf)->item(), 32771);
}

TEST(ShardedSteps, WhatEachReplicaMakesOfAShardedValueStaysItsOwn) {
  using Count = Tensor<std::int32_t>;
  using Layers = decltype(Deep::layers);
  constexpr auto apart = compile([](const Layers& layers, const Count& count, const Tensor<float, 5>& x) {
    const auto& weight = layers[0].dense.weight;
    const Tensor halved = fori_loop<4>(count, [](const auto& /*i*/, const auto& w) { return w * 0.5f; }, weight);
    Layers own = layers;
    optim::Sgd<Layers> sgd;
    sgd.update(own, grad([&](const Layers& l) { return sum(nn::through(l, x)); })(own));
    return std::pair(halved * weight, own[3].dense.weight * weight);
  });
  Strategy<Cpu, Threads> strategy(3);
  const auto counts = strategy.distribute_values([](int rank) { return Count(rank); });
  const auto x = strategy.distribute_values([](int rank) { return random::normal<float, 5>(Key{rank}); });
  const Layers layers = nn::init<Deep>(Key{1}).layers;
  const auto expected = strategy.run(apart, layers, counts, x);
  const auto actual = strategy.run(apart, shard<in_shards>(strategy, layers), counts, x);
  for (int rank = 0; rank < 3; ++rank) expect_trees(actual[rank], expected[rank], epsilons<float>(8, 1));
}

TEST(ShardedSteps, ACollectiveOfASplitValueStillDiffersBetweenTheReplicas) {
  constexpr auto swap = compile(
      [](const Tensor<float, 4>& x) { return all_to_all<Over>(with_layout<"model">(x)) + with_layout<"model">(x); });
  Strategy<Cpu, Threads, Mesh<Over>> strategy;
  const auto sums = strategy.run(swap, Tensor<float, 4>{1, 2, 3, 4});
  expect_values(sums[0], {2, 4, 4, 6});
  expect_values(sums[1], {4, 6, 6, 8});
}

/// Attention is linear in its values, so `sum(values * gradient)` is the loss if both passes drop the same weights.
TEST(ShardedSteps, AttentionDropsTheSameWeightsInBothPassesHoweverItsCotangentIsSplit) {
  using Tokens = Tensor<float, 1, 6, 4>;
  constexpr auto both = compile([](const Tokens& x) {
    const auto loss_of = [&](const Tokens& values) {
      return sum(with_layout<"", "", "model">(nn::attention<2, 0.5>(x, x, values, None{}, nn::Training{Key{1}})) * x);
    };
    const auto [loss, slopes] = value_and_grad(loss_of)(x);
    return std::pair(loss, sum(x * slopes));
  });
  Strategy<Cpu, Threads, Mesh<Over>> strategy;
  const auto [loss, linear] = strategy.run(both, Tokens(random::normal<float, 1, 6, 4>(Key{2})));
  expect_same(*linear, *loss, epsilons<float>(16, 1));
}

constexpr LayoutMap by_rows{{"*", {"model"}}};

TEST(ShardedSteps, BlocksHaveTangentsAndGoUnderVmap) {
  using Table = Tensor<float, 2, 4>;
  Strategy<Cpu, Threads, Mesh<Over>> strategy;
  const auto table = shard<by_rows>(strategy, std::array<Table, 1>{counting<float, 2, 4>()});
  constexpr auto derive = compile([](const std::array<Table, 1>& x) {
    const auto total = [](const auto& row) { return all_reduce<Sum>(sum(square(own_block<Over>(row)))); };
    return std::pair(jvp(total)(x[0], x[0]).second, vmap(grad(total))(x[0]));
  });
  const auto [tangent, slopes] = strategy.run(derive, table);
  EXPECT_EQ(tangent->item(), 2 * 204);
  expect_same(*slopes, eval(2 * counting<float, 2, 4>()));
}

}  // namespace
