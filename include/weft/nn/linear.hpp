// The fully connected layer.
#pragma once

#include <type_traits>

#include "weft/core/root.hpp"
#include "weft/tensor/matmul.hpp"
#include "weft/tensor/random.hpp"

namespace weft {
namespace nn {

enum class Bias : bool { no, yes };

}  // namespace nn

namespace detail {

template <nn::Bias HasBias, class T, Index Out>
using BiasOf = std::conditional_t<HasBias == nn::Bias::yes, Tensor<T, Out>, None>;

template <class B>
constexpr auto plus_bias(const auto& product, [[maybe_unused]] const B& bias) {
  if constexpr (Expression<B>) {
    return product + bias;
  } else {
    return product;
  }
}

/// The last axis of `weight` is its outputs.
template <class T, Index... Dims>
constexpr void initialize_affine(Tensor<T, Dims...>& weight, auto& bias, const Key& key) {
  constexpr double bound = inverse_root(Extents<Dims...>::shape.size(0, sizeof...(Dims) - 1));
  weight = random::uniform<T, Dims...>(key) * (2 * bound) - bound;
  bias = {};
}

}  // namespace detail

namespace nn {

/// [..., In] to [..., Out].
template <Index In, Index Out, FloatElement T = float, Bias HasBias = Bias::yes>
struct Linear {
  Tensor<T, In, Out> weight;
  detail::BiasOf<HasBias, T, Out> bias;

  constexpr auto operator()(const Expression auto& x) const { return detail::plus_bias(matmul(x, weight), bias); }

  /// Weights uniform within 1 / sqrt(In) of zero, and no bias.
  constexpr void initialize(const Key& key) { detail::initialize_affine(weight, bias, key); }
};

}  // namespace nn
}  // namespace weft
