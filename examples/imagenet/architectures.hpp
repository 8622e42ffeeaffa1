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

template <weft::models::VitOptions Options, Index Rows>
using Vit = Architecture<weft::models::Vit<Options>, Options.image, Options.classes, Rows>;

inline constexpr weft::models::VitOptions mini_options{
    {64, 4, 256, weft::nn::Activation::gelu_tanh}, 4, 32, 4, 3, 10, weft::models::Readout::mean};

// NOLINTBEGIN(readability-identifier-naming): these are the values of the option `model`.
using vit_mini = Vit<with_stochastic_depth(mini_options, 0.05), 32>;
using vit_tiny = Vit<with_stochastic_depth(weft::models::vit_tiny, 0.1), 64>;
using vit_small = Vit<with_stochastic_depth(weft::models::vit_small, 0.1), 64>;
using vit_base = Vit<with_stochastic_depth(weft::models::vit_base, 0.1), 64>;
using resnet18 = Architecture<weft::models::ResNet<weft::models::resnet18>, 224, 1000, 64>;
using resnet50 = Architecture<weft::models::ResNet<weft::models::resnet50>, 224, 1000, 64>;
// NOLINTEND(readability-identifier-naming)

}  // namespace imagenet
