// A small network, and the problem that the long runs train it on.
#pragma once

#include <cstdint>
#include <random>
#include <vector>
#include <weft/weft.hpp>

namespace test::quadrants {

using namespace weft;

struct Mlp {
  nn::Linear<2, 16> hidden;
  nn::Linear<16, 2> head;
  constexpr auto operator()(const auto& x) const { return head(relu(hidden(x))); }
};

struct Example {
  Tensor<float, 2> point;
  std::int32_t label;
};

struct Batch {
  Tensor<float, 8, 2> point;
  Tensor<std::int32_t, 8> label;
  Tensor<bool, 8> valid;
};

inline constexpr auto loss_of = [](const Mlp& model, const Batch& batch) {
  return global_mean(nn::cross_entropy(model(batch.point), batch.label), batch.valid);
};

inline constexpr auto train_step =
    compile([](Mlp& model, optim::Adam<Mlp>& adam, metrics::Mean& mean, const Batch& batch) {
      mean.update(nn::cross_entropy(model(batch.point), batch.label), batch.valid);
      adam.update(model, grad(loss_of)(model, batch));
    });

/// The label says whether the two signs differ, which no linear model can learn.
inline std::vector<Example> make_examples(int count) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> coordinate(-1, 1);
  std::vector<Example> examples;
  while (std::ssize(examples) < count) {
    const float x = coordinate(random);
    const float y = coordinate(random);
    examples.push_back({{x, y}, x * y < 0 ? 1 : 0});
  }
  return examples;
}

}  // namespace test::quadrants
