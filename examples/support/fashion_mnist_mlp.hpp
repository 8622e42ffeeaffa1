// A two-layer network for Fashion-MNIST, and the examples and batches that it takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>
#include <weft/weft.hpp>

#include "fashion_mnist_files.hpp"

namespace support::fashion_mnist {

struct Mlp {
  weft::nn::Linear<784, 128> hidden;
  weft::nn::Linear<128, 10> head;
  constexpr auto operator()(const auto& images) const { return head(relu(hidden(images))); }
};

struct Example {
  weft::Tensor<float, 784> image;
  weft::Tensor<std::int32_t> label;
};

/// One replica's rows. Each member stacks the example's of the same name, and `valid` marks the real ones.
struct Batch {
  weft::Tensor<float, 64, 784> image;
  weft::Tensor<std::int32_t, 64> label;
  weft::Tensor<bool, 64> valid;
};

inline constexpr auto count_correct = weft::compile([](const Mlp& model, const Batch& batch) {
  return sum((weft::argmax<1>(model(batch.image)) == batch.label) & batch.valid);
});

inline std::vector<Example> examples_of(const Split& split) {
  std::vector<Example> examples;
  examples.reserve(split.size());
  for (std::size_t i = 0; i < split.size(); ++i) {
    const auto bytes = weft::Tensor<std::uint8_t, 784>::view(split.image(i).data());
    examples.push_back({weft::cast<float>(bytes) / 255, split.labels[i]});
  }
  return examples;
}

}  // namespace support::fashion_mnist
