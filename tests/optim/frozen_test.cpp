// Optimizers keep no state for what is `Frozen`, and files that hold such state still load.
#include <gmock/gmock.h>

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>
#include <weft/fully_sharded.hpp>
#include <weft/io.hpp>
#include <weft/train.hpp>

#include "io/scratch.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using testing::ElementsAre;
using train::entry;

struct Layer {
  Frozen<nn::Linear<2, 2>> base;
  Tensor<float, 2> gain;
};
struct Model {
  std::array<Layer, 2> layers;
};
using Adam = optim::AdamW<Model>;

std::vector<std::string> paths_of(const auto& tree) {
  std::vector<std::string> paths;
  for_each_leaf_with_path([&](std::string_view path, const auto& /*leaf*/) { paths.emplace_back(path); }, tree);
  return paths;
}

TEST(FrozenLeaves, HaveNoStateInAnyOptimizer) {
  const auto gains = ElementsAre("layers.0.gain", "layers.1.gain");
  EXPECT_THAT(paths_of(Adam{}.first_moment), gains);
  EXPECT_THAT(paths_of(optim::Nadam<Model>{}.second_moment), gains);
  EXPECT_THAT(paths_of(optim::Muon<Model>{}.second_moment), gains);
  EXPECT_THAT(paths_of(optim::Sgd<Model>{}.velocity), gains);
  EXPECT_THAT(paths_of(optim::Accumulator<Model>{}.gradients.value), gains);
  static_assert(optim::Lbfgs<Model>::Vector::size() == 4);
  static_assert(std::is_same_v<optim::Trainable<nn::Linear<2, 2>>, nn::Linear<2, 2>>);

  Adam adamw;
  adamw.decay_only([](std::string_view path, const Shape& /*shape*/) { return path == "layers.1.gain"; });
  EXPECT_FALSE(adamw.decays[2]);
  EXPECT_TRUE(adamw.decays[5]);
}

/// Format 1 as the first release wrote it, after one update by gradients of 1 and 2. Its optimizer has moments for
/// every leaf, and its entry "stack" is an ensemble of two of those.
const std::filesystem::path stored = std::filesystem::path(__FILE__).parent_path() / "data/frozen-moments";

void expect_stored(const Adam& adamw) {
  EXPECT_EQ(adamw.step.item(), 1);
  float gradient = 0;
  const auto expect_moment = [&](const auto& leaf) { EXPECT_FLOAT_EQ(leaf(1), (1 - 0.9f) * ++gradient); };
  for_each_leaf(expect_moment, adamw.first_moment);
}

TEST(FrozenLeaves, MayHaveMomentsInACheckpoint) {
  const test::Scratch scratch;
  std::filesystem::copy(stored, scratch.path, std::filesystem::copy_options::recursive);
  train::Checkpoints checkpoints(scratch.path);
  Model model;
  Adam adamw;
  auto stack = make_ensemble<2>(2, [](int /*member*/) { return Adam{}; });
  ASSERT_EQ(checkpoints.restore(entry("model", model), entry("optimizer", adamw), entry("stack", stack)), 1);
  expect_stored(adamw);
  expect_stored(member_of(stack.members, 1));
  test::expect_values(model.layers[1].base.value.bias, {3, 4});

  Strategy<Cpu, Threads> strategy(2);
  auto mirrored = strategy.replicate(Adam{});
  checkpoints.restore(strategy, entry("optimizer", mirrored));
  expect_stored(mirrored[1]);

  FullySharded sharded(strategy, Model{}, Adam{});
  checkpoints.restore(strategy, entry("optimizer", sharded.optimizer()));
  checkpoints.save(strategy, 2, entry("optimizer", sharded.optimizer()));
  Adam again;
  EXPECT_EQ(checkpoints.restore(entry("optimizer", again)), 2);
  expect_stored(again);
}

TEST(FrozenLeaves, MayHaveMomentsInAFileButNothingElseGoesUnused) {
  struct Run {
    Adam optimizer;
  };
  const auto file = stored / "step-1/shard-0.safetensors";
  expect_stored(io::load_safetensors<Run>(file, {.spare = {"model.*", "stack.*"}}).optimizer);
  test::expect_error([&] { io::load_safetensors<Run>(file, {.spare = {"stack.*"}}); }, {"'model.layers.0.base.bias'"});
}

}  // namespace
