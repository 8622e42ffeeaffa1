// Convolutions of images [batch, ..., channels] with one to three axes between.
#pragma once

#include <type_traits>

#include "weft/nn/linear.hpp"
#include "weft/nn/pooling.hpp"
#include "weft/nn/window.hpp"
#include "weft/ops/convolution.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

template <nn::Window How, bool Transposed>
struct ConvolutionRule {
  static constexpr Sliding sliding_for(const Shape& images, const Shape& weights) {
    return {How, images, weights.axes(0, weights.rank - 2), Transposed};
  }

  static constexpr Var lower(Graph& /*graph*/, const Var& images, const Var& weights) {
    const Shape shape = weights.shape();
    const Sliding sliding = sliding_for(images.shape(), shape);
    const Triple size = sliding.windows.size;
    const Shape whole = Shape{3, {size[0], size[1], size[2]}}.then(shape, shape.rank - 2, shape.rank);
    const auto product = [&](const Var& x, const Var& w) {
      return build::convolve({sliding.windows, sliding.grid, Transposed}, sliding.in_graph(x),
                             build::reshape(w, whole));
    };
    return sliding.from_graph(build::in_precision(product, images, weights));
  }
};

template <nn::Window How, bool Transposed, class X, class W>
constexpr auto convolved(const X& images, const W& weights) {
  using Rule = ConvolutionRule<How, Transposed>;
  using T = typename X::value_type;
  static_assert(FloatElement<T>, "weft: a convolution needs floats; use cast<float>(x)");
  static_assert(std::is_same_v<T, typename W::value_type>,
                "weft: these operands have different element types; convert one with cast<T>(x)");
  constexpr Sliding sliding = Rule::sliding_for(X::shape, W::shape);
  if constexpr (check_sliding<sliding.fault>()) {
    constexpr Index outputs = W::shape[W::rank - 1];
    static_assert(How.groups > 0 && outputs % How.groups == 0,
                  "weft: the groups of a convolution must divide its channels");
    static_assert(X::shape[X::rank - 1] == How.groups * W::shape[W::rank - 2],
                  "weft: the last axis of the images must be the layer's channels");
    constexpr Shape shape = sliding.result(X::shape[0], outputs);
    return make_expression<Rule, T, shape>(images, weights);
  }
}

template <Index In, Index Out, nn::Window How, class T>
struct ConvolutionWeights {
  static_assert(How.size.count > 0, "weft: a layer's window needs a size for each axis, as in {.size = {3, 3}}");
  static_assert(How.groups > 0 && In % How.groups == 0 && Out % How.groups == 0,
                "weft: the groups of a convolution must divide its channels");
  static constexpr Shape shape = shape_of(How.size, 1).then(In / How.groups).then(Out);
  using Type = decltype(tensor_of<T>(extents_of<shape>()));
};

template <Index Size, Index Stride, Index Padding>
inline constexpr nn::Window square_window{{Size, Size}, Stride, Padding};

}  // namespace detail

namespace nn {

/// Images [batch, ..., In] by weights [..., In / groups, Out] give [batch, ..., Out]. Along each axis the result has
/// (length + padding - (size - 1) * dilation - 1) / stride + 1 places, with the padding of both ends.
template <Window How = Window{}, Expression X, Expression W>
constexpr auto convolve(const X& images, const W& weights) {
  return detail::convolved<How, false>(images, weights);
}

/// The same with each pixel multiplied into a window of the result, from whose ends the padding is then cut. That has
/// (length - 1) * stride + (size - 1) * dilation + 1 - padding places. `padding_after` may be as low as 1 - stride.
template <Window How = Window{}, Expression X, Expression W>
constexpr auto convolve_transposed(const X& images, const W& weights) {
  return detail::convolved<How, true>(images, weights);
}

/// `convolve`, with its weights and a bias.
template <Index In, Index Out, Window How, FloatElement T = float, Bias HasBias = Bias::yes>
struct Conv {
  typename detail::ConvolutionWeights<In, Out, How, T>::Type weight;
  detail::BiasOf<HasBias, T, Out> bias;

  constexpr auto operator()(const Expression auto& images) const {
    return detail::plus_bias(convolve<How>(images, weight), bias);
  }

  /// As `Linear` does.
  constexpr void initialize(const Key& key) { detail::initialize_affine(weight, bias, key); }
};

/// `convolve_transposed`, with its weights and a bias.
template <Index In, Index Out, Window How, FloatElement T = float, Bias HasBias = Bias::yes>
struct ConvTranspose {
  typename detail::ConvolutionWeights<In, Out, How, T>::Type weight;
  detail::BiasOf<HasBias, T, Out> bias;

  constexpr auto operator()(const Expression auto& images) const {
    return detail::plus_bias(convolve_transposed<How>(images, weight), bias);
  }

  constexpr void initialize(const Key& key) { detail::initialize_affine(weight, bias, key); }
};

/// A `Conv` of [batch, height, width, In] with a square window.
template <Index In, Index Out, Index Size, Index Stride = 1, Index Padding = 0, FloatElement T = float,
          Bias HasBias = Bias::yes>
using Conv2d = Conv<In, Out, detail::square_window<Size, Stride, Padding>, T, HasBias>;

/// [batch, height, width, Channels] to [batch, patches, Width]: a linear map of each square patch, row by row.
template <Index Channels, Index Patch, Index Width, FloatElement T = float>
struct PatchEmbedding {
  Conv2d<Channels, Width, Patch, Patch, 0, T> projection;

  template <Expression X>
  constexpr auto operator()(const X& images) const {
    static_assert(X::shape[1] % Patch == 0 && X::shape[2] % Patch == 0, "weft: the patches must tile the image");
    return reshape<X::shape[0], -1, Width>(projection(images));
  }
};

}  // namespace nn
}  // namespace weft
