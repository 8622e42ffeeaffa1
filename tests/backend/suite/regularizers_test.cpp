// What image classifiers are trained and judged with: mixing, stochastic depth, averaged weights and top-k accuracy.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <tuple>

#include "support/backend.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

constexpr Index mixed_rows = 200;
constexpr Index mixed_pixels = 6 * 7;

/// The first half of the rows are white and of class 1, and their partners black and of class 0.
std::pair<Tensor<float, mixed_rows, 6, 7, 1>, Tensor<float, mixed_rows, 2>> mixed(const nn::Mixing& how) {
  const auto labels = tabulate<std::int32_t, mixed_rows>([](Index row) { return row < mixed_rows / 2; });
  return run(
      [](const auto& classes, const Key& key, const nn::Mixing& own) {
        const auto images = broadcast_to<mixed_rows, 6, 7, 1>(reshape<mixed_rows, 1, 1, 1>(cast<float>(classes)));
        return nn::mix(images, one_hot<2>(classes), key, own);
      },
      labels, Key{1}, how);
}

// About one box in fifty is too small to hold a pixel.
TEST(Mix, GivesEachLabelItsShareOfThePixels) {
  for (const auto& [mixup, cutmix, blends, boxes] :
       {std::tuple(1.f, 0.f, 1.0, 0.0), {0.f, 1.f, 0.0, 0.98}, {1.f, 1.f, 0.5, 0.49}, {0.f, 0.f, 0.0, 0.0}}) {
    const auto [images, labels] = mixed({mixup, cutmix});
    const Elements pixels = images, shares = labels;
    double blended = 0;
    double boxed = 0;
    for (Index row = 0; row < mixed_rows; ++row) {
      const auto pixel = [&](Index i) { return pixels[row * mixed_pixels + i]; };
      const auto white = static_cast<double>(sum_over(mixed_pixels, pixel) / mixed_pixels);
      EXPECT_NEAR(static_cast<double>(shares(row, 1)), white, 1e-6);
      EXPECT_NEAR(static_cast<double>(shares(row, 0)), 1 - white, 1e-6);
      const bool is_blend = pixel(0) != 0 && pixel(0) != 1;
      blended += is_blend ? 1.0 / mixed_rows : 0;
      boxed += !is_blend && white != (row < mixed_rows / 2 ? 1 : 0) ? 1.0 / mixed_rows : 0;
    }
    EXPECT_NEAR(blended, blends, mixup == 0 ? 0 : 0.1) << mixup << " " << cutmix;
    EXPECT_NEAR(boxed, boxes, cutmix == 0 ? 0 : 0.1) << mixup << " " << cutmix;
  }
}

TEST(DropPath, DropsWholeRowsAndKeepsTheMean) {
  const Tensor dropped = run([](const auto& x, const Key& key) { return nn::drop_path(x, 0.25, key); },
                             tabulate<float, 400, 2, 3>([](Index) { return 3; }), Key{2});
  const Elements y = dropped;
  for (Index i = 0; i < 400 * 6; ++i) ASSERT_TRUE(y[i] == y[i / 6 * 6] && (y[i] == 0 || y[i] == 4)) << i;
  EXPECT_NEAR(static_cast<double>(sum_over(400, [&](Index row) { return y[6 * row]; })) / 400, 3, 0.3);
}

TEST(MovingAverage, StartsAsAMeanAndTakesInFrozenStatistics) {
  struct Model {
    Tensor<float> weight;
    Frozen<Tensor<float>> statistic;
  };
  optim::MovingAverage<Model> average{0.75f};
  for (const auto& [weight, expected] : {std::pair(8.f, 8.0), {16.f, 12.0}, {0.f, 8.0}, {24.f, 12.0}, {4.f, 10.0}}) {
    average = run([](optim::MovingAverage<Model> own, const Model& model) { return own.update(model), own; }, average,
                  Model{weight, {weight}});
    EXPECT_NEAR(average.model.weight.item(), expected, 1e-5);
    EXPECT_EQ(average.model.statistic.value.item(), average.model.weight.item());
  }
}

TEST(TopKAccuracy, BreaksTiesAsArgmaxDoesAndCountsNanAsWrong) {
  const auto hits = [](const Tensor<float, 1, 4>& scores, std::int32_t label) {
    const auto count = [](metrics::TopKAccuracy<2> top, const auto& x, const auto& labels) {
      return top.update(x, labels), top;
    };
    return run(count, metrics::TopKAccuracy<2>{}, scores, Tensor<std::int32_t, 1>{label}).result();
  };
  const Tensor<float, 1, 4> scores{{1, 3, 1, -INFINITY}};
  for (const int label : {-1, 0, 1, 2, 3, 4}) EXPECT_EQ(hits(scores, label), label == 0 || label == 1) << label;
  EXPECT_EQ(hits({{NAN, 0, 0, 0}}, 0), 0);
  EXPECT_EQ(hits({{NAN, NAN, 5, 0}}, 2), 0);
  EXPECT_EQ(hits({{-1, -2, -3, -4}}, 7), 0);
}

}  // namespace
