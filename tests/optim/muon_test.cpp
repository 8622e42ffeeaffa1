// Muon against its formula, on matrices whose singular values are their elements.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <weft/weft.hpp>

#include "support/inputs.hpp"

namespace {

using namespace weft;

struct Model {
  Tensor<float, 2, 3> wide;
  Tensor<float, 2, 2, 2> tall;  ///< As a matrix, [4, 2].
  Tensor<float, 2> vector;
  nn::Embedding<1, 2> table;
};

/// A model with `a` and `b` in different rows and columns of each matrix, and zeros elsewhere.
Model holding(float a, float b) {
  return {{{0, a, 0}, {0, 0, b}}, {{{0, 0}, {0, a}}, {{0, 0}, {b, 0}}}, {a, b}, {{{a, b}}}};
}

constexpr auto update = compile([](Model& model, auto& optimizer, const Model& g) { optimizer.update(model, g); });

TEST(Muon, OrthogonalizesTheMomentumOfMatricesAndIsAdamWElsewhere) {
  Model model = holding(1, 2), by_adamw = model;
  optim::Muon<Model> muon{.learning_rate = 0.125f, .weight_decay = 0.5f, .momentum = 0.75f};
  optim::AdamW<Model> adamw{.learning_rate = 0.125f, .weight_decay = 0.5f};
  static_assert(detail::leaf_count<decltype(muon.second_moment)> == 2);

  std::array<double, 2> wide{1, 2}, tall{1, 2}, momentum{};
  for (const auto& g : {std::array{3.f, -4.f}, std::array{-0.5f, -9.f}}) {
    update(model, muon, holding(g[0], g[1]));
    update(by_adamw, adamw, holding(g[0], g[1]));
    std::array<double, 2> ahead{};
    for (int i = 0; i < 2; ++i) ahead[i] = 0.75 * (momentum[i] = 0.75 * momentum[i] + 0.25 * g[i]) + 0.25 * g[i];
    for (int i = 0; i < 2; ++i) {
      double s = ahead[i] / std::hypot(ahead[0], ahead[1]);
      for (int step = 0; step < 5; ++step) s = 3.4445 * s - 4.775 * std::pow(s, 3) + 2.0315 * std::pow(s, 5);
      wide[i] = wide[i] * (1 - 0.0625) - 0.125 * 0.2 * std::sqrt(3) * s;
      tall[i] = tall[i] * (1 - 0.0625) - 0.125 * 0.2 * std::sqrt(4) * s;
    }
  }
  test::expect_values(model.wide, {0, wide[0], 0, 0, 0, wide[1]}, test::epsilons<float>(32));
  test::expect_values(model.tall, {0, 0, 0, tall[0], 0, 0, tall[1], 0}, test::epsilons<float>(32));
  test::expect_same(model.vector, by_adamw.vector);
  test::expect_same(model.table.weight, by_adamw.table.weight);
}

}  // namespace
