// GPT-2, a causal language model.
#pragma once

#include <array>

#include "weft/nn/embedding.hpp"
#include "weft/nn/transformer.hpp"

namespace weft::models {

struct Gpt2Options {
  nn::BlockOptions block;
  Index depth = 12;
  Index vocabulary = 50257;
  Index positions = 1024;
};

/// GPT-2's proportions, at any size.
constexpr Gpt2Options gpt2_of(Index width, Index heads, Index depth, Index vocabulary = 50257, Index positions = 1024) {
  return {{width, heads, 4 * width, nn::Activation::gelu_tanh, true, 1e-5, 0.1, 0.1}, depth, vocabulary, positions};
}

inline constexpr Gpt2Options gpt2_small = gpt2_of(768, 12, 12);

/// Tokens [batch, length] to the logits of each next token, [batch, length, vocabulary]. The output layer is tied to
/// the embedding.
template <Gpt2Options Options, FloatElement T = float>
struct Gpt2 {
  static constexpr Index width = Options.block.width;

  nn::Embedding<Options.vocabulary, width, T> words;
  nn::Embedding<Options.positions, width, T> positions;
  std::array<nn::TransformerBlock<Options.block, T>, Options.depth> blocks;
  nn::LayerNorm<width, T, Options.block.epsilon> norm;

  template <Expression Tokens, nn::Mode M = nn::Evaluation>
  constexpr auto operator()(const Tokens& tokens, const M& mode = {}) const {
    return eval(words.attend(features(tokens, mode)));
  }

  /// What the output layer sees: [batch, length, width].
  template <Expression Tokens, nn::Mode M = nn::Evaluation>
  constexpr auto features(const Tokens& tokens, const M& mode = {}) const {
    static_assert(Tokens::rank == 2 && Tokens::shape[1] <= Options.positions,
                  "weft: GPT-2 takes [batch, length], and has only so many positions");
    constexpr Index length = Tokens::shape[1];
    const Tensor embedded = words(tokens) + slice<0, 0, length>(positions.weight);
    const auto dropped = nn::Dropout<Options.block.dropout>{}(embedded, mode.part(0));
    return eval(norm(nn::through(blocks, dropped, nn::causal_mask<length>(), mode.part(1))));
  }
};

}  // namespace weft::models
