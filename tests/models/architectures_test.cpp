// What small models must do whatever their weights. The benchmarks compare their numbers with the
// peers'.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <utility>
#include <weft/io.hpp>
#include <weft/models.hpp>

#include "io/scratch.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;

TEST(Gpt2, ATokenChangesOnlyTheLogitsFromItsOwnPlaceOn) {
  using Model = models::Gpt2<models::gpt2_of(8, 2, 2, 11, 8)>;
  const auto logits = compile([](const Model& model, const auto& tokens) { return model(tokens); })(
      nn::init<Model>(Key{1}), Tensor<std::int32_t, 2, 6>{{1, 2, 3, 4, 5, 6}, {1, 2, 3, 9, 5, 6}});
  for (Index place = 0; place < 6; ++place) EXPECT_EQ(logits(0, place, 7) == logits(1, place, 7), place < 3) << place;
}

// Each block adds 1 through the bias of its last layer, and the last block skips that half of the time.
TEST(Transformer, StochasticDepthRisesFromTheFirstBlockToTheLast) {
  using Blocks = std::array<nn::TransformerBlock<nn::BlockOptions{.width = 3, .stochastic_depth = 0.5}>, 3>;
  Blocks blocks;
  for (int i = 0; i < 3; ++i) blocks[i].mlp.contract.bias(i) = 1;
  const auto through = [](const Blocks& own, const Tensor<float, 600, 1, 3>& x, const Key& key) {
    return std::pair(nn::through(own, x, None{}, nn::Training{key}), nn::through(own, x));
  };
  const auto [trained, evaluated] = compile(through)(blocks, Tensor<float, 600, 1, 3>(), Key{3});
  for (int block = 0; block < 3; ++block) {
    double skipped = 0;
    for (int row = 0; row < 600; ++row) {
      skipped += trained(row, 0, block) == 0 ? 1 : 0;
      if (trained(row, 0, block) != 0) {
        ASSERT_NEAR(trained(row, 0, block), 1 / (1 - 0.25 * block), 1e-6);
      }
      ASSERT_EQ(evaluated(row, 0, block), 1);
    }
    EXPECT_NEAR(skipped / 600, 0.25 * block, 0.03 * block);
  }
}

// `./dev parity` loads the published files.
TEST(ResNet, HasTimmsNamesAndLayouts) {
  constexpr models::ResNetOptions options{{2, 1, 1, 1}, true, 5, false, 3, 2};
  const test::Scratch scratch;
  io::save_safetensors(scratch.path / "model", models::ResNet<options>{}, {}, models::timm_resnet(options).rules);
  const io::Safetensors file(scratch.path / "model");
  for (const auto& [name, shape] : {std::pair("conv1.weight", "[2, 3, 7, 7]"),
                                    {"layer1.0.downsample.1.running_var", "[8]"},
                                    {"layer1.1.conv3.weight", "[8, 2, 1, 1]"},
                                    {"layer4.0.bn2.bias", "[16]"},
                                    {"fc.weight", "[5, 64]"}})
    EXPECT_EQ(to_string(file.shape(name)), shape) << name;
}

// With no weights in its branches, only the shortcuts carry the pixels, and each keeps the first of four.
TEST(ResNet, ShortcutsCarryTheImageToTheHead) {
  using Model = models::ResNet<models::ResNetOptions{{1, 1, 1, 1}, true, 1, true, 1, 1}>;
  Model model;
  model.stem.convolution.weight(1, 1, 0, 0) = 2;
  model.stage1.entry.shortcut.convolution.weight(0, 0, 0, 0) = 3;
  model.stage2.entry.shortcut.convolution.weight(0, 0, 0, 0) = 1;
  model.stage3.entry.shortcut.convolution.weight(0, 0, 0, 0) = 1;
  model.stage4.entry.shortcut.convolution.weight(0, 0, 0, 0) = 1;
  model.head.weight(0, 0) = 1;
  const auto pixels = test::tabulate<float, 1, 1, 9, 1>([](Index i) { return i + 1; });
  const auto logits = compile([](const Model& own, const auto& images) { return own(images); })(model, pixels);
  // Each of the five norms divides by the root of 1 + 1e-5.
  EXPECT_NEAR(logits(0, 0), 2 * 3 * (1 + 9) / 2.0 * (1 - 2.5e-5), 1e-4);
}

}  // namespace
