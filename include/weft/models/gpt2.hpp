// GPT-2, a causal language model.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "weft/models/configs.hpp"
#include "weft/nn/cache.hpp"
#include "weft/nn/frozen_layers.hpp"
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
/// the embedding. `Projections` may be `nn::FrozenWeights` or `nn::LoraWeights`.
template <Gpt2Options Options, FloatElement T = float, class Projections = nn::Unsplit>
struct Gpt2 {
  static constexpr Index width = Options.block.width;
  static constexpr Index vocabulary = Options.vocabulary;
  using Block = nn::TransformerBlock<Options.block, T, Projections>;
  template <Index Batch, Index Capacity>
  using Cache = nn::KeyValueCache<Block, Options.depth, Batch, Capacity>;

  /// A few of GPT-2's last features are so large that 8 bits in its output layer cost 2% of perplexity.
  using Tables = std::conditional_t<std::is_base_of_v<nn::FrozenWeights<std::int8_t>, Projections>,
                                    nn::FrozenWeights<half>, Projections>;

  typename Tables::template Table<vocabulary, width, T> words;
  typename Tables::template Table<Options.positions, width, T> positions;
  std::array<Block, Options.depth> blocks;
  typename Block::Norm norm;

  /// What a config.json beside its weights must say.
  static std::vector<detail::ConfigValue> transformers_config() { return detail::gpt2_config(Options.block); }

  template <Expression Tokens, nn::Mode M = nn::Evaluation>
  constexpr auto operator()(const Tokens& tokens, const M& mode = {}) const {
    return predict(features(tokens, mode));
  }

  /// What the output layer sees: [batch, length, width].
  template <Expression Tokens, nn::Mode M = nn::Evaluation>
  constexpr auto features(const Tokens& tokens, const M& mode = {}) const {
    static_assert(Tokens::rank == 2 && Tokens::shape[1] <= Options.positions,
                  "weft: GPT-2 takes [batch, length], and has only so many positions");
    constexpr Index length = Tokens::shape[1];
    const Tensor embedded = words(tokens) + positions(iota<std::int32_t, length>());
    const auto dropped = nn::Dropout<Options.block.dropout>{}(embedded, mode.part(0));
    return eval(norm(nn::through(blocks, dropped, nn::causal_mask<length>(), mode.part(1))));
  }

  /// The features of `tokens` that follow those in the `cache`, which keeps the first `counts` of each sequence.
  template <Index Batch, Index Capacity, Expression Tokens>
  constexpr auto extend(Cache<Batch, Capacity>& cache, const Tokens& tokens, const Expression auto& counts) const {
    static_assert(Tokens::rank == 2 && Tokens::shape[0] == Batch && Capacity <= Options.positions,
                  "weft: a cache takes [batch, length] for its own batch, and has at most the model's positions");
    const auto placed = cache.template place<Tokens::shape[1]>(counts);
    return eval(norm(cache.extend(blocks, words(tokens) + positions(placed.positions), placed)));
  }

  /// [..., width] to [..., vocabulary].
  constexpr auto predict(const Expression auto& encoded) const { return eval(words.attend(encoded)); }
};

}  // namespace weft::models
