// BERT (Devlin et al., 2019), with the head that predicts masked tokens.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "weft/models/configs.hpp"
#include "weft/nn/embedding.hpp"
#include "weft/nn/transformer.hpp"

namespace weft::models {

struct BertOptions {
  nn::BlockOptions block;
  Index depth = 12;
  Index vocabulary = 0;
  Index positions = 512;
  Index segments = 2;
};

/// BERT's proportions, at any size.
constexpr BertOptions bert_of(Index width, Index heads, Index depth, Index vocabulary, Index positions = 512) {
  return {{width, heads, 4 * width, nn::Activation::gelu, false, 1e-12, 0.1, 0.1}, depth, vocabulary, positions};
}

inline constexpr BertOptions bert_base_cased = bert_of(768, 12, 12, 28996);

/// Tokens [batch, length] to logits [batch, length, vocabulary]. The output layer is tied to the embedding.
template <BertOptions Options, FloatElement T = float>
struct Bert {
  static constexpr Index width = Options.block.width;

  nn::Embedding<Options.vocabulary, width, T> words;
  nn::Embedding<Options.positions, width, T> positions;
  nn::Embedding<Options.segments, width, T> segments;
  nn::LayerNorm<width, T, Options.block.epsilon> embedding_norm;
  std::array<nn::TransformerBlock<Options.block, T>, Options.depth> blocks;
  nn::Linear<width, width, T> transform;
  nn::LayerNorm<width, T, Options.block.epsilon> transform_norm;
  Tensor<T, Options.vocabulary> word_bias;

  /// What a config.json beside its weights must say.
  static std::vector<detail::ConfigValue> transformers_config() {
    return detail::encoder_config(Options.block, /*published_norm_first=*/false);
  }

  /// `real` is false for padding. All the tokens are of the first segment.
  template <Expression Tokens, Expression Real, nn::Mode M = nn::Evaluation>
  constexpr auto operator()(const Tokens& tokens, const Real& real, const M& mode = {}) const {
    return predict(encode(tokens, real, zeros<std::int32_t>(), mode));
  }

  /// [batch, length, width]. `segment` has the shape of `tokens`, or is one number for all.
  template <Expression Tokens, Expression Real, Expression Segment, nn::Mode M = nn::Evaluation>
  constexpr auto encode(const Tokens& tokens, const Real& real, const Segment& segment, const M& mode = {}) const {
    static_assert(Tokens::rank == 2 && Tokens::shape[1] <= Options.positions,
                  "weft: BERT takes [batch, length], and has only so many positions");
    const Tensor embedded = words(tokens) + segments(segment) + slice<0, 0, Tokens::shape[1]>(positions.weight);
    const auto dropped = nn::Dropout<Options.block.dropout>{}(embedding_norm(embedded), mode.part(0));
    return nn::through(blocks, dropped, nn::padding_mask(real), mode.part(1));
  }

  /// [..., width] to [..., vocabulary].
  constexpr auto predict(const Expression auto& encoded) const {
    return eval(words.attend(transform_norm(gelu(transform(encoded)))) + word_bias);
  }
};

}  // namespace weft::models
