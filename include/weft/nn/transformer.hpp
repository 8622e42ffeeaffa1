// The transformer block.
#pragma once

#include <type_traits>

#include "weft/nn/dropout.hpp"
#include "weft/nn/feed_forward.hpp"
#include "weft/nn/layer_norm.hpp"
#include "weft/nn/multi_head_attention.hpp"
#include "weft/nn/through.hpp"

namespace weft::nn {

enum class Normalization : unsigned char { layer, rms };

struct BlockOptions {
  Index width = 0;
  Index heads = 1;
  Index hidden = 4 * width;
  Activation activation = Activation::gelu;
  bool norm_first = true;  ///< Otherwise each norm follows its residual sum, as in BERT.
  double epsilon = 1e-5;
  double dropout = 0;  ///< Of each branch, before it joins the residual.
  double attention_dropout = 0;
  Index key_heads = 0;     ///< Of the keys and values, which groups of queries then share. 0 means `heads`.
  double rotary_base = 0;  ///< 0 means no rotary embedding.
  bool gated = false;      ///< Whether the feed-forward network is.
  Normalization norm = Normalization::layer;
  Bias bias = Bias::yes;  ///< Of the linear layers.
  /// The chance that an example skips a branch in training. `through` raises it evenly from 0 in the first block to
  /// this.
  double stochastic_depth = 0;
};

/// Self-attention and a feed-forward network, each with a residual and a norm: [batch, tokens, width] to the same.
template <BlockOptions Options, FloatElement T = float, class Projections = Unsplit>
struct TransformerBlock {
  using Norm = typename Projections::template Norm<
      std::conditional_t<Options.norm == Normalization::rms, RmsNorm<Options.width, T, Options.epsilon>,
                         LayerNorm<Options.width, T, Options.epsilon>>>;
  using Attention = MultiHeadAttention<Options.width, Options.heads, T, Options.attention_dropout, Projections,
                                       AttentionOptions{Options.key_heads, Options.rotary_base, Options.bias}>;
  template <Index Batch, Index Capacity>
  using Cache = typename Attention::template Cache<Batch, Capacity>;

  Norm attention_norm;
  Attention attention;
  Norm mlp_norm;
  std::conditional_t<Options.gated,
                     GatedFeedForward<Options.width, Options.hidden, Options.activation, T, Projections, Options.bias>,
                     FeedForward<Options.width, Options.hidden, Options.activation, T, Projections, Options.bias>>
      mlp;

  static_assert(Options.stochastic_depth >= 0 && Options.stochastic_depth <= 1,
                "weft: stochastic_depth must be from 0 to 1");
  static constexpr bool takes_depth = Options.stochastic_depth > 0;

  /// `depth` is from 0 for the first block to 1 for the last.
  template <Expression X, class Mask = None, Mode M = Evaluation, class Depth = float>
  constexpr typename X::Evaluated operator()(const X& x, const Mask& mask = {}, const M& mode = {},
                                             const Depth& depth = 1) const {
    return around([&](const auto& normal) { return attention(normal, mask, mode.part(0)); }, eval(x), mode, depth);
  }

  /// The same with a causal mask, for new `tokens` of sequences whose earlier ones are in the `cache`.
  template <Expression X, Index Batch, Index Length, Index Capacity>
  constexpr typename X::Evaluated extend(const X& x, auto& cache,
                                         const NewTokens<Batch, Length, Capacity>& tokens) const {
    return around([&](const auto& normal) { return attention.extend(normal, cache, tokens); }, eval(x), Evaluation{},
                  1);
  }

 private:
  template <class X>
  constexpr X around(const auto& attend, const X& x, const auto& mode, const auto& depth) const {
    return residual(residual(x, attention_norm, attend, mode.part(1), depth), mlp_norm, mlp, mode.part(2), depth);
  }

  template <class M>
  static constexpr auto dropped(const auto& branch, const M& mode, [[maybe_unused]] const auto& depth) {
    constexpr Dropout<Options.dropout> drop;
    if constexpr (takes_depth && M::training) {
      return drop_path(drop(branch, mode), depth * Options.stochastic_depth, mode.part(-1).key);
    } else {
      return drop(branch, mode);
    }
  }

  template <class X>
  static constexpr X residual(const X& x, const auto& norm, const auto& branch, const auto& mode, const auto& depth) {
    if constexpr (Options.norm_first) {
      return x + dropped(branch(eval(norm(x))), mode, depth);
    } else {
      return norm(eval(x + dropped(branch(x), mode, depth)));
    }
  }
};

}  // namespace weft::nn
