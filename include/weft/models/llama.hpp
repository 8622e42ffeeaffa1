// Llama (Touvron et al., 2023), and the causal language models that share its architecture, such as SmolLM2.
#pragma once

#include <array>
#include <type_traits>
#include <vector>

#include "weft/models/configs.hpp"
#include "weft/nn/cache.hpp"
#include "weft/nn/transformer.hpp"

namespace weft::models {

struct LlamaOptions {
  nn::BlockOptions block;
  Index depth = 0;
  Index vocabulary = 0;
  Index positions = 2048;  ///< The longest sequence that it is meant for.
  bool tied = true;        ///< Whether the output layer shares the embedding's table.
};

/// Llama's block: RMS norms, rotary positions, a SwiGLU of `hidden` units, and no biases.
constexpr nn::BlockOptions llama_block(Index width, Index heads, Index key_heads, Index hidden,
                                       double rotary_base = 10000, double epsilon = 1e-5) {
  return {.width = width,
          .heads = heads,
          .hidden = hidden,
          .activation = nn::Activation::silu,
          .epsilon = epsilon,
          .key_heads = key_heads,
          .rotary_base = rotary_base,
          .gated = true,
          .norm = nn::Normalization::rms,
          .bias = nn::Bias::no};
}

inline constexpr LlamaOptions smollm2_135m{llama_block(576, 9, 3, 1536, 100000), 30, 49152, 8192};

/// Tokens [batch, length] to the logits of each next token, [batch, length, vocabulary]. `Projections` may be
/// `nn::FrozenWeights` or `nn::LoraWeights`.
template <LlamaOptions Options, FloatElement T = float, class Projections = nn::Unsplit>
struct Llama {
  static constexpr Index width = Options.block.width;
  static constexpr Index vocabulary = Options.vocabulary;
  using Block = nn::TransformerBlock<Options.block, T, Projections>;
  using Table = typename Projections::template Table<vocabulary, width, T>;
  template <Index Batch, Index Capacity>
  using Cache = nn::KeyValueCache<Block, Options.depth, Batch, Capacity>;

  Table words;
  std::array<Block, Options.depth> blocks;
  typename Block::Norm norm;
  std::conditional_t<Options.tied, None, Table> head;

  /// What a config.json beside its weights must say.
  static std::vector<detail::ConfigValue> transformers_config() { return detail::llama_config(Options.block); }

  template <Expression Tokens, nn::Mode M = nn::Evaluation>
  constexpr auto operator()(const Tokens& tokens, const M& mode = {}) const {
    return predict(features(tokens, mode));
  }

  /// What the output layer sees: [batch, length, width].
  template <Expression Tokens, nn::Mode M = nn::Evaluation>
  constexpr auto features(const Tokens& tokens, const M& mode = {}) const {
    static_assert(Tokens::rank == 2 && Tokens::shape[1] <= Options.positions,
                  "weft: Llama takes [batch, length], and has only so many positions");
    return eval(norm(nn::through(blocks, words(tokens), nn::causal_mask<Tokens::shape[1]>(), mode)));
  }

  /// The features of `tokens` that follow those in the `cache`, which keeps the first `counts` of each sequence.
  template <Index Batch, Index Capacity, Expression Tokens>
  constexpr auto extend(Cache<Batch, Capacity>& cache, const Tokens& tokens, const Expression auto& counts) const {
    static_assert(Tokens::rank == 2 && Tokens::shape[0] == Batch && Capacity <= Options.positions,
                  "weft: a cache takes [batch, length] for its own batch, and has at most the model's positions");
    return eval(norm(cache.extend(blocks, words(tokens), cache.template place<Tokens::shape[1]>(counts))));
  }

  /// [..., width] to [..., vocabulary].
  constexpr auto predict(const Expression auto& encoded) const {
    if constexpr (Options.tied) {
      return eval(words.attend(encoded));
    } else {
      return eval(head.attend(encoded));
    }
  }
};

}  // namespace weft::models
