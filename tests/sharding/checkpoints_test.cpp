// Checkpoints of values in shards and stages, and those that the flat shards of format 1 left.
#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <weft/sharding.hpp>
#include <weft/train/checkpoints.hpp>

#include "io/scratch.hpp"

namespace {

using namespace weft;
using train::entry;

struct Model {
  std::array<nn::Linear<5, 30>, 2> layers;
};

void expect_counting(const auto& tree, float& next) {
  const auto check = [&](const auto& leaf) {
    for (Index i = 0; i < leaf.size(); ++i) ASSERT_EQ(leaf.data()[i], next++);
  };
  for_each_leaf(check, tree);
}

/// `FullySharded` wrote it on 3 replicas, each of which held a range of the leaves laid end to end. The weights and
/// then Adam's two moments count from 0.
const std::filesystem::path flat_shards = std::filesystem::path(__FILE__).parent_path() / "data/flat-shards";

constexpr LayoutMap by_rows = LayoutMap{{"weight", {"", "model"}}} + fully_sharded("data");

TEST(ShardedCheckpoints, FlatShardsRestoreIntoRows) {
  using Layers = decltype(Model::layers);
  using Grid = Mesh<Axis<"data">, Axis<"model", 2>>;
  Strategy<Cpu, Threads, Grid> strategy(8);
  Sharded<Layers, by_rows, Grid> model(strategy);
  Sharded<optim::Adam<Layers>, by_rows, Grid> adam(strategy);
  ASSERT_EQ(train::Checkpoints(flat_shards).restore(strategy, entry("model", model), entry("optimizer", adam)), 7);
  const auto whole = unshard(strategy, adam);
  float next = 0;
  expect_counting(unshard(strategy, model), next);
  expect_counting(whole.first_moment, next);
  expect_counting(whole.second_moment, next);
  EXPECT_EQ(whole.step.item(), 7);
}

constexpr LayoutMap in_stages = pipeline_stages("layers", "stage") + fully_sharded("data");

TEST(ShardedCheckpoints, StagesKeepThePathsOfTheirLayers) {
  using Grid = Mesh<Axis<"data">, Axis<"stage", 2>>;
  Model model;
  ASSERT_EQ(train::Checkpoints(flat_shards).restore(entry("model", model.layers)), 7);
  const test::Scratch folder;
  const train::Checkpoints checkpoints(folder.path);
  {
    Strategy<Cpu, Threads, Grid> strategy(8);  // The last shard of each weight is all padding.
    const auto staged = shard<in_stages>(strategy, model);
    EXPECT_EQ(staged.bytes_per_replica(), (2 * 30 + 8) * 4);
    checkpoints.save(strategy, 1, entry("model", staged));
  }
  Model whole;
  checkpoints.restore(entry("model", whole));
  float next = 0;
  expect_counting(whole, next);

  Strategy<Cpu, Threads, Grid> strategy(6);
  Sharded<Model, in_stages, Grid> staged(strategy);
  checkpoints.restore(strategy, entry("model", staged));
  expect_counting(unshard(strategy, staged), next = 0);
}

}  // namespace
