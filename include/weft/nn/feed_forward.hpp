// The feed-forward networks of a transformer.
#pragma once

#include "weft/nn/activations.hpp"
#include "weft/nn/projections.hpp"

namespace weft {
namespace nn {

enum class Activation : unsigned char { gelu, gelu_tanh, relu, silu };

}  // namespace nn

namespace detail {

template <nn::Activation Kind>
constexpr auto activated(const Expression auto& x) {
  if constexpr (Kind == nn::Activation::gelu) {
    return gelu(x);
  } else if constexpr (Kind == nn::Activation::gelu_tanh) {
    return gelu_tanh(x);
  } else if constexpr (Kind == nn::Activation::relu) {
    return relu(x);
  } else {
    return silu(x);
  }
}

}  // namespace detail

namespace nn {

/// [..., Width] to the same, through one wider layer.
template <Index Width, Index Hidden, Activation Kind = Activation::gelu, FloatElement T = float,
          class Projections = Unsplit, Bias HasBias = Bias::yes>
struct FeedForward {
  typename Projections::template Inward<Width, Hidden, T, HasBias> expand;
  typename Projections::template Outward<Hidden, Width, T, HasBias> contract;

  constexpr auto operator()(const Expression auto& x) const { return contract(detail::activated<Kind>(expand(x))); }
};

/// The same, but the activation of a second wide layer multiplies the first (Shazeer, 2020). With `silu` it is SwiGLU.
template <Index Width, Index Hidden, Activation Kind = Activation::silu, FloatElement T = float,
          class Projections = Unsplit, Bias HasBias = Bias::yes>
struct GatedFeedForward {
  typename Projections::template Inward<Width, Hidden, T, HasBias> gate, expand;
  typename Projections::template Outward<Hidden, Width, T, HasBias> contract;

  constexpr auto operator()(const Expression auto& x) const {
    return contract(detail::activated<Kind>(gate(x)) * expand(x));
  }
};

}  // namespace nn
}  // namespace weft
