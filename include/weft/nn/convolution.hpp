// Layers over the square windows of images, which are [batch, height, width, channels].
#pragma once

#include "weft/nn/linear.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

/// [batch, rows of windows, Size, columns of windows, Size, channels].
template <Index Size, Index Stride, Index Padding, class X, class... Fill>
constexpr auto image_windows(const X& images, Fill... fill) {
  static_assert(X::rank == 4, "weft: images are [batch, height, width, channels]");
  if constexpr (Padding == 0) {
    return sliding_window<1, Size, Stride>(sliding_window<2, Size, Stride>(images));
  } else {
    return image_windows<Size, Stride, 0>(pad<1, Padding, Padding>(pad<2, Padding, Padding>(images, fill...), fill...));
  }
}

/// The largest of each window of `image_windows`. Only the places that are `real` share its gradient, though padding
/// ties with a window of minus infinities.
struct PaddedMaxRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& windows, const Var& real) {
    const Var wide = build::widen(windows);
    const Var largest = build::reduce(wide, Reduction::max, 1U << 2 | 1U << 4);
    const Shape shape = windows.shape();
    return build::reshape(
        build::cast(build::with_derivative("max_pool", pull_back, largest, wide, real), windows.type()),
        {4, {shape[0], shape[1], shape[3], shape[5]}});
  }
  static constexpr void pull_back(const Var& g, const Var& y, const Var* x, Var* cotangents) {
    cotangents[0] = build::among_winners(g, (x[0] == y) & x[1]);
  }
};

}  // namespace detail

namespace nn {

/// [batch, height, width, In] to [batch, height', width', Out], where height' = (height + 2 Padding - Size) / Stride
/// + 1.
template <Index In, Index Out, Index Size, Index Stride = 1, Index Padding = 0, FloatElement T = float,
          Bias HasBias = Bias::yes>
struct Conv2d {
  Tensor<T, Size, Size, In, Out> weight;
  detail::BiasOf<HasBias, T, Out> bias;

  template <Expression X>
  constexpr auto operator()(const X& images) const {
    static_assert(X::rank != 4 || X::shape[3] == In, "weft: the last axis of the images must be the layer's channels");
    const auto windows = swapaxes<2, 3>(detail::image_windows<Size, Stride, Padding>(images));
    constexpr Shape grid = decltype(windows)::shape;
    return detail::affine(reshape<grid[0], grid[1], grid[2], -1>(windows), reshape<-1, Out>(weight), bias);
  }

  /// As `Linear` does.
  constexpr void initialize(const Key& key) { detail::initialize_affine(weight, bias, key); }
};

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

/// The largest value of each window, in each channel. Padding never wins.
template <Index Size, Index Stride = Size, Index Padding = 0, Expression X>
constexpr auto max_pool(const X& images) {
  static_assert(FloatElement<typename X::value_type>, "weft: pooling needs floats; use cast<float>(x)");
  static_assert(Padding < Size, "weft: so much padding would leave a window with nothing else");
  const auto windows = detail::image_windows<Size, Stride, Padding>(images, -detail::infinity);
  if constexpr (Padding == 0) {
    return max<2, 4>(windows);
  } else {
    const auto real = detail::image_windows<Size, Stride, Padding>(ones<bool, 1, X::shape[1], X::shape[2], 1>());
    using Result = decltype(max<2, 4>(windows));
    return detail::make_expression<detail::PaddedMaxRule, typename X::value_type, Result::shape>(windows, real);
  }
}

/// The mean of each window, in each channel. Padding counts as zeros.
template <Index Size, Index Stride = Size, Index Padding = 0, Expression X>
constexpr auto average_pool(const X& images) {
  return mean<2, 4>(detail::image_windows<Size, Stride, Padding>(images));
}

}  // namespace nn
}  // namespace weft
