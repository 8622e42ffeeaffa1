// Pooling and resizing of images [batch, ..., channels] with one to three axes between.
#pragma once

#include "weft/backend/cpu/convolution/kernels.hpp"
#include "weft/backend/cpu/convolution/max_pool.hpp"
#include "weft/nn/window.hpp"
#include "weft/ops/convolution.hpp"
#include "weft/ops/max_pool.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft {
namespace detail {

template <nn::Window How, bool Averages>
struct PoolRule {
  static constexpr Sliding sliding_for(const Shape& images) {
    nn::Window window = How;
    if (window.stride.count == 0) window.stride = window.size;
    return {window, images, shape_of(window.size, images.rank - 2)};
  }

  /// An average is a depthwise convolution, which mixed precision leaves alone.
  static constexpr Var lower(Graph& graph, const Var& x) {
    const Sliding sliding = sliding_for(x.shape());
    const Var images = sliding.in_graph(x);
    if constexpr (!Averages) return sliding.from_graph(MaxPool{sliding.windows, sliding.grid}(images));
    const Triple size = sliding.windows.size;
    const Var weights =
        build::full(graph, compute_type(x.type()), {5, {size[0], size[1], size[2], 1, images.shape()[4]}},
                    1 / static_cast<double>(volume(size)));
    return sliding.from_graph(
        build::cast(Convolution{sliding.windows, sliding.grid}(build::widen(images), weights), x.type()));
  }
};

/// Whether each window has a tap inside the image.
constexpr bool all_see_a_pixel(const Sliding& sliding) {
  const Windows& windows = sliding.windows;
  for (int axis = 0; axis < 3; ++axis) {
    for (Index window = 0; window < sliding.grid[axis]; ++window) {
      const Index first = window * windows.stride[axis] - windows.before[axis];
      const Index skipped = first < 0 ? ceil_div(-first, windows.dilation[axis]) : 0;
      if (skipped >= windows.size[axis] || first + skipped * windows.dilation[axis] >= sliding.image[axis])
        return false;
    }
  }
  return true;
}

template <nn::Window How, bool Averages, class X>
constexpr auto pooled(const X& images) {
  using Rule = PoolRule<How, Averages>;
  static_assert(FloatElement<typename X::value_type>, "weft: pooling needs floats; use cast<float>(x)");
  static_assert(How.groups == 1, "weft: pooling has no groups; it keeps every channel apart");
  constexpr Sliding sliding = Rule::sliding_for(X::shape);
  if constexpr (check_sliding<sliding.fault>()) {
    static_assert(Averages || all_see_a_pixel(sliding), "weft: so much padding would leave a window with nothing else");
    constexpr Shape shape = sliding.result(X::shape[0], X::shape[X::rank - 1]);
    return make_expression<Rule, typename X::value_type, shape>(images);
  }
}

/// Resamples one axis after another. Pixels are samples at their centres, so place `i` of `to` lies at
/// (i + 1/2) * from / to - 1/2 of `from`, which is computed in integers.
template <bool Interpolates, Index... Sizes>
class ResizeRule {
 public:
  static constexpr Var lower(Graph& /*graph*/, const Var& x) {
    constexpr Index sizes[] = {Sizes...};
    Var y = Interpolates ? build::widen(x) : x;
    // The inner axes have the short runs, so they go while the image is smallest.
    for (int axis = 1; axis <= int{sizeof...(Sizes)}; ++axis) {
      if (sizes[axis - 1] < y.shape()[axis]) y = along(y, axis, sizes[axis - 1]);
    }
    for (int axis = sizeof...(Sizes); axis >= 1; --axis) {
      if (sizes[axis - 1] > y.shape()[axis]) y = along(y, axis, sizes[axis - 1]);
    }
    return build::cast(y, x.type());
  }

 private:
  static constexpr Var along(const Var& x, int axis, Index to) {
    const Shape shape = x.shape();
    const Index from = shape[axis];
    const Var centres = (build::iota(*x.graph, counter_type(2 * from * to), {1, {to}}) * 2 + 1) * from;
    if constexpr (!Interpolates) return build::take(x, floor_divide(centres, 2 * to), axis);
    const Var places = minimum(maximum(centres - to, 0), 2 * to * (from - 1));
    const Var low = floor_divide(places, 2 * to);
    const Var rest = places - low * (2 * to);
    const Shape line = reduced_shape(shape.with(axis, to), ~(1U << axis), true);
    const Var share = build::reshape(build::cast(rest, x.type()) / (2 * to), line);
    const Var first = build::take(x, low, axis);
    // A pixel with no share does not count, even if it is infinite.
    return where(share == 0, first, first * (1 - share) + build::take(x, low + minimum(rest, 1), axis) * share);
  }
};

template <bool Interpolates, Index... Sizes, class X>
constexpr auto resized(const X& images) {
  static_assert(sizeof...(Sizes) > 0 && X::rank == sizeof...(Sizes) + 2,
                "weft: resizing takes [batch, ..., channels], and a size for each axis between");
  static_assert(!Interpolates || FloatElement<typename X::value_type>,
                "weft: interpolation needs floats; use cast<float>(x)");
  return make_expression<ResizeRule<Interpolates, Sizes...>, typename X::value_type,
                         Extents<X::shape[0], Sizes..., X::shape[X::rank - 1]>::shape>(images);
}

}  // namespace detail

namespace nn {

/// The largest value of each window, in each channel. Padding never wins.
template <Window How, Expression X>
constexpr auto max_pool(const X& images) {
  return detail::pooled<How, false>(images);
}
template <Index Size, Index Stride = Size, Index Padding = 0, Expression X>
constexpr auto max_pool(const X& images) {
  return detail::pooled<Window{Size, Stride, Padding}, false>(images);
}

/// The mean of each window, in each channel. Padding counts as zeros.
template <Window How, Expression X>
constexpr auto average_pool(const X& images) {
  return detail::pooled<How, true>(images);
}
template <Index Size, Index Stride = Size, Index Padding = 0, Expression X>
constexpr auto average_pool(const X& images) {
  return detail::pooled<Window{Size, Stride, Padding}, true>(images);
}

/// [batch, ..., channels] to [batch, Sizes..., channels], linearly between the two nearest pixels along each axis.
template <Index... Sizes, Expression X>
constexpr auto resize_bilinear(const X& images) {
  return detail::resized<true, Sizes...>(images);
}

/// The same from the pixel whose centre is nearest, or the later of two.
template <Index... Sizes, Expression X>
constexpr auto resize_nearest(const X& images) {
  return detail::resized<false, Sizes...>(images);
}

}  // namespace nn
}  // namespace weft
