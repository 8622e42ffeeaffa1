// The transformer block.
#pragma once

#include "weft/nn/activations.hpp"
#include "weft/nn/attention.hpp"
#include "weft/nn/dropout.hpp"
#include "weft/nn/layer_norm.hpp"
#include "weft/nn/through.hpp"

namespace weft::nn {

enum class Activation : unsigned char { gelu, gelu_tanh, relu, silu };

struct BlockOptions {
  Index width = 0;
  Index heads = 1;
  Index hidden = 4 * width;
  Activation activation = Activation::gelu;
  bool norm_first = true;  ///< Otherwise each norm follows its residual sum, as in BERT.
  double epsilon = 1e-5;
  double dropout = 0;  ///< Of each branch, before it joins the residual.
  double attention_dropout = 0;
};

/// [..., Width] to the same, through one wider layer.
template <Index Width, Index Hidden, Activation Kind = Activation::gelu, FloatElement T = float,
          class Projections = Unsplit>
struct FeedForward {
  typename Projections::template Inward<Width, Hidden, T> expand;
  typename Projections::template Outward<Hidden, Width, T> contract;

  constexpr auto operator()(const Expression auto& x) const { return contract(activate(expand(x))); }

  static constexpr auto activate(const Expression auto& x) {
    if constexpr (Kind == Activation::gelu) {
      return gelu(x);
    } else if constexpr (Kind == Activation::gelu_tanh) {
      return gelu_tanh(x);
    } else if constexpr (Kind == Activation::relu) {
      return relu(x);
    } else {
      return silu(x);
    }
  }
};

/// Self-attention and a feed-forward network, each with a residual and a norm: [batch, tokens, width] to the same.
template <BlockOptions Options, FloatElement T = float, class Projections = Unsplit>
struct TransformerBlock {
  LayerNorm<Options.width, T, Options.epsilon> attention_norm;
  MultiHeadAttention<Options.width, Options.heads, T, Options.attention_dropout, Projections> attention;
  LayerNorm<Options.width, T, Options.epsilon> mlp_norm;
  FeedForward<Options.width, Options.hidden, Options.activation, T, Projections> mlp;

  template <Expression X, class Mask = None, Mode M = Evaluation>
  constexpr typename X::Evaluated operator()(const X& x, const Mask& mask = {}, const M& mode = {}) const {
    const auto attend = [&](const auto& tokens) { return attention(tokens, mask, mode.part(0)); };
    return residual(residual(eval(x), attention_norm, attend, mode.part(1)), mlp_norm, mlp, mode.part(2));
  }

 private:
  template <class X>
  static constexpr X residual(const X& x, const auto& norm, const auto& branch, const auto& mode) {
    constexpr Dropout<Options.dropout> drop;
    if constexpr (Options.norm_first) {
      return x + drop(branch(eval(norm(x))), mode);
    } else {
      return norm(eval(x + drop(branch(x), mode)));
    }
  }
};

}  // namespace weft::nn
