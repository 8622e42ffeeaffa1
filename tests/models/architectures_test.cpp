// What small models of GPT-2 and ResNet must do whatever their weights. The benchmarks compare their numbers with the
// peers'.
#include <gtest/gtest.h>

#include <cstdint>
#include <weft/models.hpp>

#include "support/inputs.hpp"

namespace {

using namespace weft;

TEST(Gpt2, ATokenChangesOnlyTheLogitsFromItsOwnPlaceOn) {
  using Model = models::Gpt2<models::gpt2_of(8, 2, 2, 11, 8)>;
  const auto logits = compile([](const Model& model, const auto& tokens) { return model(tokens); })(
      nn::init<Model>(Key{1}), Tensor<std::int32_t, 2, 6>{{1, 2, 3, 4, 5, 6}, {1, 2, 3, 9, 5, 6}});
  for (Index place = 0; place < 6; ++place) EXPECT_EQ(logits(0, place, 7) == logits(1, place, 7), place < 3) << place;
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
