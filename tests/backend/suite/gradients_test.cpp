// Gradients with exact answers, and a primitive that the library does not know.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "support/backend.hpp"
#include "support/inputs.hpp"

namespace user {

struct WeightedCubeOp {
  static constexpr std::string_view name = "weighted_cube";
  WEFT_INLINE static auto value(auto x, auto weight) { return x * x * x * weight; }
  static constexpr auto derivative(auto g, auto /*y*/, auto x, auto weight) {
    return std::tuple(g * 3 * x * x * weight, g * x * x * x);
  }
};

constexpr auto cubic_loss = [](const auto& x, const auto& weight) {
  return weft::sum(weft::elementwise<WeightedCubeOp>(x + 1, weight) * 2);
};

}  // namespace user

namespace {

using namespace weft;
using namespace test;

TEST(UserPrimitive, FusesWithItsNeighbours) {
  const auto x = whole_numbers<float, 19>(1);
  const auto weight = whole_numbers<float, 19>(2);
  EXPECT_EQ(explain(compile<test::Backend>(user::cubic_loss), x, weight).kernels, 1);
  expect_values(run(user::cubic_loss, x, weight),
                {sum_over(19, [&](Index i) { return 2 * (x(i) + 1) * (x(i) + 1) * (x(i) + 1) * weight(i); })});
}

TEST(UserPrimitive, DifferentiatesInEachOperandThroughBroadcasting) {
  const Tensor<float, 3> x{0, 1, -4};
  const auto [by_x, by_weight] = run(grad<0, 1>(user::cubic_loss), x, Tensor<float>(5));
  expect_values(by_x, {30, 120, 270});
  expect_values(by_weight, {2 * (1 + 8 - 27)});
}

TEST(Gradients, TheBranchNotTakenGivesNoNan) {
  const auto [value, slope] =
      run(value_and_grad([](const auto& x) { return sum(where(x > 0, sqrt(x), 0)); }), Tensor<float, 3>{-1, 0, 4});
  expect_values(value, {2});
  expect_values(slope, {0, 0, 0.25});
}

TEST(Gradients, ARowThatIsMaskedOutGivesNoNanThroughLayerNormOrSoftmax) {
  // The root of the second row is NaN, and the mask must reach all the way back to it.
  const Tensor<float, 2, 2> rows{{1, 9}, {-1, 4}};
  const auto first_element = [](const auto& x) {
    const auto wanted = iota<std::int32_t, 2, 2>() == 0;
    return sum(where(wanted, softmax(nn::LayerNorm<2, float, 3.0>{}(sqrt(x))), 0));
  };
  // Roots of 1 and 3 are normalized to -1/2 and 1/2, with slopes of 3/16 and -3/16.
  const double p = 1 / (1 + std::exp(1.0));
  const double slope = p * (1 - p) * 3 / 8;
  expect_values(run(grad(first_element), rows), {slope / 2, -slope / 6, 0, 0}, {1e-5});
}

TEST(Gradients, PassThroughACheckpoint) {
  const auto loss = checkpoint([](const auto& x) { return sum(square(matmul(x, x))); });
  expect_values(run(grad(loss), Tensor<float, 2, 2>{{1, 2}, {0, 3}}), {36, 64, 40, 140});
}

TEST(Gradients, AnEmbeddingGathersThemAtItsIndices) {
  const auto table = whole_numbers<float, 4, 3>(1);
  const auto weight = whole_numbers<float, 3, 2>(2);
  const Tensor<std::int32_t, 3> tokens{2, 0, 2};
  const Elements e = table, w = weight;
  const auto [by_table, by_weight] =
      run(grad<0, 1>([](const auto& rows, const auto& m, const auto& at) { return sum(matmul(take(rows, at), m)); }),
          table, weight, tokens);
  const int uses[] = {1, 0, 2, 0};
  expect_each(by_table, [&](Index i, Index k) { return uses[i] * (w(k, 0) + w(k, 1)); });
  expect_each(by_weight, [&](Index k, Index) { return e(0, k) + 2 * e(2, k); });
}

}  // namespace
