// AdamW, Nadam, clipping, schedules, and tied and frozen weights, against their formulas.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>
#include <weft/weft.hpp>

#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

struct Model {
  Tensor<float, 1, 2> matrix = ones<float, 1, 2>();
  Tensor<float, 2> bias = ones<float, 2>();
  Frozen<Tensor<float, 1, 2>> fixed = {ones<float, 1, 2>()};
};

constexpr auto update = compile([](Model& model, auto& optimizer, const Model& g) { optimizer.update(model, g); });

TEST(AdamW, DecaysMatricesOrWhatTheMaskSays) {
  Model model;
  optim::AdamW<Model> adamw{.learning_rate = 0.25f, .weight_decay = 0.5f};
  update(model, adamw, Model{{{2, 0}}, {-3, 0}});  // A first step moves by the learning rate.
  expect_values(model.matrix, {0.625, 0.875}, epsilons<float>(4));
  expect_values(model.bias, {1.25, 1}, epsilons<float>(4));

  adamw.decay_only([](std::string_view path, const Shape& /*shape*/) { return path != "matrix"; });
  update(model, adamw, zeros_like(model));
  EXPECT_EQ(model.matrix(0, 1), 0.875f);
  EXPECT_EQ(model.bias(1), 0.875f);
  expect_values(model.fixed.value, {1, 1});
}

TEST(Nadam, FollowsKeras) {
  Model model;
  optim::Nadam<Model> nadam{.learning_rate = 0.125f};
  const Exact beta1 = 0.9f, beta2 = 0.999f;
  const auto momentum = [&](int t) { return beta1 * (1 - std::pow(0.96L, t) / 2); };
  Exact w[] = {1, 1}, m[2] = {}, v[2] = {}, product = 1;
  for (int t = 1; t <= 20; ++t) {
    Model gradients{{}, reals<float, 2>(t)};
    gradients.bias(1) *= 1e-7f;  // As small as epsilon, so it shows where that is added.
    update(model, nadam, gradients);
    product *= momentum(t);
    for (int i = 0; i < 2; ++i) {
      const Exact g = gradients.bias(i);
      m[i] = beta1 * m[i] + (1 - beta1) * g;
      v[i] = beta2 * v[i] + (1 - beta2) * g * g;
      const Exact ahead =
          momentum(t + 1) * m[i] / (1 - product * momentum(t + 1)) + (1 - momentum(t)) * g / (1 - product);
      w[i] -= 0.125 * ahead / (std::sqrt(v[i] / (1 - std::pow(beta2, t))) + 1e-7f);
    }
    expect_flat(model.bias, [&](Index i) { return w[i]; }, epsilons<float>(std::sqrt(t), 1));
  }
}

TEST(Clipping, ScalesAllLeavesTogetherOrEachAlone) {
  const auto clip = compile([](const Model& g, const Tensor<float>& limit) {
    return std::tuple(optim::global_norm(g), optim::clip_by_global_norm(g, limit), optim::clip_by_norm(g, limit));
  });
  const Model gradients{{{3, 4}}, {0, 12}};
  const auto [norm, together, alone] = clip(gradients, Tensor<float>(6.5f));
  expect_values(norm, {13});
  expect_values(together.matrix, {1.5, 2});
  expect_values(together.bias, {0, 6});
  expect_values(alone.matrix, {3, 4});
  expect_values(alone.bias, {0, 6.5}, epsilons<float>(1));

  expect_values(std::get<1>(clip(zeros_like(gradients), Tensor<float>(1.f))).bias, {0, 0});
  const Model overflowed{{{INFINITY, 0}}, {1, 1}};
  expect_values(std::get<1>(clip(overflowed, Tensor<float>(1.f))).bias, {not_a_number, not_a_number});
  expect_error([&] { optim::clip_by_global_norm(gradients.bias, 0); }, {"above 0"});
}

TEST(Schedules, WarmUpAndThenFollowACosine) {
  const auto rate = compile([](const optim::Cosine& schedule, const Tensor<std::int64_t>& n) { return schedule(n); });
  const auto at = [&](const optim::Cosine& schedule, int n) { return rate(schedule, Tensor<std::int64_t>(n)).item(); };
  const optim::Cosine schedule{.peak = 8.f, .steps = 10, .warmup_steps = 4, .last = 2.f};
  for (const auto& [step, expected] :
       {std::pair(0, 2.f), {3, 8.f}, {4, 8.f}, {6, 6.5f}, {7, 5.f}, {10, 2.f}, {99, 2.f}}) {
    EXPECT_FLOAT_EQ(at(schedule, step), expected) << "at step " << step;
  }
  EXPECT_EQ(at({.peak = 8.f, .steps = 10}, 0), 8.f);
}

TEST(TiedWeights, GetTheSumOfTheirGradients) {
  using Table = nn::Embedding<1, 2>;
  const auto step = compile([](Table& table, optim::Sgd<Table>& sgd, const Tensor<std::int32_t>& token) {
    const auto loss = [&](const Table& t) { return sum(t(token)) + sum(t.attend(full<float, 2>(2))); };
    sgd.update(table, grad(loss)(table));
  });
  Table table{{{1, 2}}};
  optim::Sgd<Table> sgd{.learning_rate = 0.1f};
  step(table, sgd, Tensor<std::int32_t>(0));
  expect_values(table.weight, {0.7, 1.7}, epsilons<float>(1));
}

TEST(FrozenWeights, PassGradientsOnButGetNoneAndKeepTheirPaths) {
  struct Net {
    Tensor<float, 2> before;
    Frozen<nn::Linear<2, 1>> layer;
  };
  const Net net{{1, 2}, {{{{3}, {4}}, {5}}}};
  const Net slopes = compile(grad([](const Net& n) { return sum(n.layer(n.before)); }))(net);
  expect_values(slopes.before, {3, 4});
  expect_values(slopes.layer.value.weight, {0, 0});

  std::vector<std::string> paths;
  for_each_leaf_with_path([&](std::string_view path, const auto& /*leaf*/) { paths.emplace_back(path); }, Model{});
  EXPECT_EQ(paths, (std::vector<std::string>{"matrix", "bias", "fixed"}));
}

}  // namespace
