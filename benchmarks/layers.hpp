// Attention and convolution, and their gradients.
#pragma once

#include <tuple>

#include "inputs.hpp"

namespace bench {

template <Index Tokens, Index Heads>
inline constexpr auto attend = [](const auto& x) {
  return nn::attention<Heads>(std::get<0>(x), std::get<1>(x), std::get<2>(x), nn::causal_mask<Tokens>());
};

template <Index... Dims>
auto projections() {
  return std::tuple(input<Dims...>(1), input<Dims...>(2), input<Dims...>(3));
}

template <Index Batch, Index Tokens, Index Heads, Index Width>
Trial attention() {
  return function_trial(attend<Tokens, Heads>, projections<Batch, Tokens, Heads * Width>());
}

/// It includes the forward pass, whose results the backward pass needs.
template <Index Batch, Index Tokens, Index Heads, Index Width>
Trial attention_gradient() {
  constexpr auto f = [](const auto& x, const auto& cotangent) {
    return vjp(attend<Tokens, Heads>)(x, cotangent).second;
  };
  return function_trial(f, projections<Batch, Tokens, Heads * Width>(), input<Batch, Tokens, Heads * Width>(4));
}

/// 3 x 3, with the padding that keeps the size of the images.
template <Index Dilation, Index Groups>
inline constexpr auto convolved = [](const auto& x) {
  return nn::convolve<nn::Window{.padding = Dilation, .dilation = Dilation, .groups = Groups}>(std::get<0>(x),
                                                                                               std::get<1>(x));
};

template <Index Batch, Index Height, Index Width, Index Channels, Index Dilation = 1, Index Groups = 1>
Trial convolution() {
  return function_trial(convolved<Dilation, Groups>, std::tuple(input<Batch, Height, Width, Channels>(1),
                                                                input<3, 3, Channels / Groups, Channels>(2)));
}

template <Index Batch, Index Height, Index Width, Index Channels>
Trial convolution_gradients() {
  constexpr auto f = [](const auto& x, const auto& cotangent) { return vjp(convolved<1, 1>)(x, cotangent).second; };
  return function_trial(f, std::tuple(input<Batch, Height, Width, Channels>(1), input<3, 3, Channels, Channels>(2)),
                        input<Batch, Height, Width, Channels>(3));
}

/// 4 x 4, which doubles the sides of the images and halves their channels.
template <Index Batch, Index Height, Index Width, Index Channels>
Trial transposed_convolution() {
  constexpr auto f = [](const auto& x, const auto& w) {
    return nn::convolve_transposed<nn::Window{.stride = 2, .padding = 1}>(x, w);
  };
  return function_trial(f, input<Batch, Height, Width, Channels>(1), input<4, 4, Channels, Channels / 2>(2));
}

}  // namespace bench
