// The training step of a small Vision Transformer.
#pragma once

#include <weft/models/vit.hpp>

#include "classifier.hpp"

namespace bench {

/// An image is `Side` by `Side` patches of 16 values.
template <Index Batch, Index Side, Index Width, Index Heads, Index Depth>
Trial vit() {
  constexpr Index patch = 4;
  constexpr Index image = Side * patch;
  constexpr nn::BlockOptions block{Width, Heads, 4 * Width, nn::Activation::gelu_tanh};
  constexpr models::VitOptions options{block, Depth, image, patch, 1, classes, models::Readout::mean};
  return classifier_trial<models::Vit<options>, Batch, image, image, 1>();
}

}  // namespace bench
