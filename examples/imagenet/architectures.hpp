// The models that the example `imagenet` can be built for.
#pragma once

#include <weft/models.hpp>

namespace imagenet {

using weft::Index;

/// It takes images of `Side` x `Side` pixels, and one replica holds `Rows` of them at once.
template <class Network, Index Side, Index Classes, Index Rows>
struct Architecture {
  using Model = Network;
  static constexpr Index side = Side;
  static constexpr Index classes = Classes;
  static constexpr Index rows = Rows;
};

constexpr weft::models::VitOptions with_stochastic_depth(weft::models::VitOptions options, double rate) {
  options.block.stochastic_depth = rate;
  return options;
}

inline constexpr auto mini = with_stochastic_depth(
    {{64, 4, 256, weft::nn::Activation::gelu_tanh}, 4, 32, 4, 3, 10, weft::models::Readout::mean}, 0.05);
inline constexpr auto tiny = with_stochastic_depth(weft::models::vit_tiny, 0.1);
inline constexpr auto small = with_stochastic_depth(weft::models::vit_small, 0.1);
inline constexpr auto base = with_stochastic_depth(weft::models::vit_base, 0.1);

// NOLINTBEGIN(readability-identifier-naming): these are the values of the option `model`.
using vit_mini = Architecture<weft::models::Vit<mini>, 32, 10, 32>;
using vit_tiny = Architecture<weft::models::Vit<tiny>, 224, 1000, 64>;
using vit_small = Architecture<weft::models::Vit<small>, 224, 1000, 64>;
using vit_base = Architecture<weft::models::Vit<base>, 224, 1000, 64>;
using resnet18 = Architecture<weft::models::ResNet<weft::models::resnet18>, 224, 1000, 64>;
using resnet50 = Architecture<weft::models::ResNet<weft::models::resnet50>, 224, 1000, 64>;
// NOLINTEND(readability-identifier-naming)

}  // namespace imagenet
