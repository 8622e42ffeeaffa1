// Fits a linear map on two replicas. Each source that includes this has a step of its own, of the same kernels.
#pragma once

#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>
#include <weft/weft.hpp>

constexpr int width = 12;
using Model = weft::nn::Linear<width, width, float, weft::nn::Bias::no>;

struct Example {
  weft::Tensor<float, width> input;
  weft::Tensor<float, width> target;
};

struct Batch {
  weft::Tensor<float, width / 2, width> input;
  weft::Tensor<float, width / 2, width> target;
};

/// Each replica sees half of the unit vectors, so neither could learn all the weights alone.
static bool learns() {
  using namespace weft;
  static constexpr auto loss = [](const Model& model, const Batch& batch) {
    return sum(square(model(batch.input) - batch.target));
  };
  static constexpr auto step = compile([](Model& model, const Batch& batch) {
    model.weight -= 0.25f * all_reduce<Sum>(grad(loss)(model, batch)).weight;
  });

  const auto truth = [](int row, int column) { return static_cast<float>(row * width + column + 1); };
  std::vector<Example> examples(width);
  for (int row = 0; row < width; ++row) {
    Example& example = examples[static_cast<std::size_t>(row)];
    example.input(row) = 1;
    for (int column = 0; column < width; ++column) example.target(column) = truth(row, column);
  }

  Strategy<Cpu, Threads> strategy(2);
  auto model = strategy.replicate(Model{});
  for (int epoch = 0; epoch < 30; ++epoch) {
    for (const auto& batch : strategy.distribute<Batch>(examples)) strategy.run(step, model, batch);
  }

  int wrong = 0;
  for (int i = 0; i < width * width; ++i) {
    const int row = i / width;
    const int column = i % width;
    for (const int replica : {0, 1}) {
      wrong += std::abs(std::as_const(model)[replica].weight(row, column) - truth(row, column)) < 1e-4f ? 0 : 1;
    }
  }
  std::printf("%d weights are wrong\n", wrong);
  return wrong == 0;
}
