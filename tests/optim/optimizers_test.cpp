// SGD and Adam, against their formulas.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>

#include "support/inputs.hpp"
#include "weft/optim/adam.hpp"
#include "weft/optim/sgd.hpp"
#include "weft/tensor/compile.hpp"

namespace {

using namespace weft;
using namespace test;

/// The initializers must not leak into an optimizer's state.
struct Model {
  Tensor<float, 3> weight = ones<float, 3>();
  Tensor<std::int32_t> counter = 7;
};

constexpr auto update = compile([](Model& model, auto& optimizer, const Model& g) { optimizer.update(model, g); });

TEST(Sgd, AccumulatesMomentumAndFollowsANewRate) {
  Model model;
  optim::Sgd<Model> sgd{.learning_rate = 0.5f, .momentum = 0.25f};
  update(model, sgd, Model{{4, -8, 0}});
  expect_values(model.weight, {-1, 5, 1});
  sgd.learning_rate = 2;
  update(model, sgd, Model{{1, 1, 1}});
  expect_values(sgd.velocity.weight, {2, -1, 1});
  expect_values(model.weight, {-5, 7, -1});
  expect_values(model.counter, {7});
}

TEST(Sgd, WorksOutsideCompile) {
  Model model;
  optim::Sgd<Model>{.learning_rate = 0.5f}.update(model, Model{{4, -8, 0}});
  expect_values(model.weight, {-1, 5, 1});
}

TEST(Adam, FollowsThePublishedAlgorithm) {
  Model model;
  optim::Adam<Model> adam{.learning_rate = 0.125f};
  const Exact beta1 = 0.9f, beta2 = 0.999f;
  Exact w[] = {1, 1, 1}, m[3] = {}, v[3] = {};
  for (int step = 1; step <= 20; ++step) {
    // The last gradient is as small as Adam's epsilon, so it shows where that is added.
    Model gradients{reals<float, 3>(step)};
    gradients.weight(2) *= 1e-8f;
    update(model, adam, gradients);
    for (int i = 0; i < 3; ++i) {
      const Exact g = gradients.weight(i);
      m[i] = beta1 * m[i] + (1 - beta1) * g;
      v[i] = beta2 * v[i] + (1 - beta2) * g * g;
      w[i] -= 0.125 * m[i] / (1 - std::pow(beta1, step)) / (std::sqrt(v[i] / (1 - std::pow(beta2, step))) + 1e-8f);
    }
    // Each step rounds a weight of about 1 once; the errors of the update itself are an eighth as large.
    expect_flat(model.weight, [&](Index i) { return w[i]; }, epsilons<float>(std::sqrt(step), 1));
  }
  expect_values(adam.step, {20});
  expect_values(model.counter, {7});
}

TEST(Optimizers, AveragesFallToZeroInsteadOfSettlingAmongSubnormals) {
  Model model;
  optim::Adam<Model> adam{.beta2 = 0.9f};
  optim::Sgd<Model> sgd{.momentum = 0.9f};
  const Model first, later = zeros_like(model);
  for (int step = 0; step < 1000; ++step) {
    update(model, adam, step == 0 ? first : later);
    update(model, sgd, step == 0 ? first : later);
  }
  for (const Model& average : {adam.first_moment, adam.second_moment, sgd.velocity})
    expect_values(average.weight, {0, 0, 0});
}

TEST(Adam, LeavesAWeightWithoutGradientAlone) {
  Model model;
  optim::Adam<Model> adam;
  update(model, adam, zeros_like(model));
  expect_values(model.weight, {1, 1, 1});
}

}  // namespace
