// The Vision Transformer (Dosovitskiy et al., 2021).
#pragma once

#include <array>
#include <type_traits>
#include <vector>

#include "weft/models/configs.hpp"
#include "weft/nn/convolution.hpp"
#include "weft/nn/embedding.hpp"
#include "weft/nn/transformer.hpp"

namespace weft::models {

enum class Readout : unsigned char { class_token, mean };

struct VitOptions {
  nn::BlockOptions block;
  Index depth = 12;
  Index image = 224;  ///< The side of an image, in pixels.
  Index patch = 16;
  Index channels = 3;
  Index classes = 1000;
  Readout readout = Readout::class_token;
};

/// One of the published sizes, which have heads 64 wide.
constexpr VitOptions vit_of_width(Index width, double epsilon = 1e-6) {
  VitOptions options{{width, width / 64}};
  options.block.epsilon = epsilon;
  return options;
}

inline constexpr VitOptions vit_tiny = vit_of_width(192);
inline constexpr VitOptions vit_small = vit_of_width(384);
inline constexpr VitOptions vit_base = vit_of_width(768);

/// Images [batch, image, image, channels] to logits [batch, classes].
template <VitOptions Options, FloatElement T = float>
struct Vit {
  static constexpr Index width = Options.block.width;
  static constexpr bool has_class_token = Options.readout == Readout::class_token;
  static constexpr Index tokens = Options.image / Options.patch * (Options.image / Options.patch) + has_class_token;

  nn::PatchEmbedding<Options.channels, Options.patch, width, T> patches;
  std::conditional_t<has_class_token, Tensor<T, width>, None> class_token;
  nn::Embedding<tokens, width, T> positions;
  std::array<nn::TransformerBlock<Options.block, T>, Options.depth> blocks;
  nn::LayerNorm<width, T, Options.block.epsilon> norm;
  nn::Linear<width, Options.classes, T> head;

  /// What a config.json beside its weights must say.
  static std::vector<detail::ConfigValue> transformers_config() {
    return detail::encoder_config(Options.block, /*published_norm_first=*/true);
  }

  template <Expression X, nn::Mode M = nn::Evaluation>
  constexpr auto operator()(const X& images, const M& mode = {}) const {
    return eval(head(features(images, mode)));
  }

  /// What the head sees: [batch, width].
  template <Expression X, nn::Mode M = nn::Evaluation>
  constexpr auto features(const X& images, const M& mode = {}) const {
    constexpr Index batch = X::shape[0];
    const auto encode = [&](const auto& sequence) {
      const auto placed = nn::Dropout<Options.block.dropout>{}(sequence + positions.weight, mode.part(0));
      return nn::through(blocks, placed, None{}, mode.part(1));
    };
    if constexpr (has_class_token) {
      const Tensor encoded = encode(concatenate<1>(broadcast_to<batch, 1, width>(class_token), patches(images)));
      return eval(norm(reshape<batch, width>(slice<1, 0, 1>(encoded))));
    } else {
      return eval(mean<1>(norm(encode(patches(images)))));
    }
  }
};

}  // namespace weft::models
