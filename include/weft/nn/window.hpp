// How a convolution or a pooling slides over its images.
#pragma once

#include "weft/ops/windows.hpp"

namespace weft {
namespace nn {

/// A number for each axis of an image, as in `{3, 5}`, or one for them all.
struct Sides {
  int count = 0;
  Index values[3] = {};

  constexpr Sides() = default;
  constexpr Sides(Index all) : count(1), values{all, 0, 0} {}
  constexpr Sides(Index height, Index width) : count(2), values{height, width, 0} {}
  constexpr Sides(Index depth, Index height, Index width) : count(3), values{depth, height, width} {}
  /// nvcc spells a template argument member by member for the host's compiler, which needs this to read it.
  constexpr Sides(int given, const Index (&each)[3]) : count(given), values{each[0], each[1], each[2]} {}
};

struct Window {
  Sides size = {};     ///< A layer needs a number for each axis. `convolve` takes it from the weights.
  Sides stride = {};   ///< By default 1 for a convolution, and the size for a pooling.
  Sides padding = {};  ///< Before each axis, and by default after it too.
  Sides padding_after = {};
  Sides dilation = {};  ///< The distance between taps, by default 1.
  Index groups = 1;     ///< A convolution's channels are cut into so many, which do not mix.
};

}  // namespace nn

namespace detail {

/// A `Window` over images of some shape, [batch, ..., channels], in the terms of a graph.
class Sliding {
 public:
  enum class Fault : unsigned char { none, axes, numbers, too_small };

  constexpr Sliding(const nn::Window& window, const Shape& images, const Shape& size, bool transposed = false)
      : axes_(images.rank - 2) {
    if (axes_ < 1 || axes_ > 3 || size.rank != axes_) {
      fault = Fault::axes;
      return;
    }
    for (int axis = 0; axis < axes_; ++axis) {
      const int own = axis + 3 - axes_;
      if (side(window.size, axis, size[axis]) != size[axis]) fault = Fault::axes;
      image[own] = images[axis + 1];
      windows.size[own] = size[axis];
      windows.stride[own] = side(window.stride, axis, 1);
      windows.dilation[own] = side(window.dilation, axis, 1);
      windows.before[own] = side(window.padding, axis, 0);
      const Index after = side(window.padding_after, axis, windows.before[own]);
      const Index stride = windows.stride[own];
      if (size[axis] < 1 || stride < 1 || windows.dilation[own] < 1 || windows.before[own] < 0 ||
          after < (transposed ? 1 - stride : 0))
        fault = Fault::numbers;
      if (fault != Fault::none) return;
      const Index span = (size[axis] - 1) * windows.dilation[own] + 1 - windows.before[own] - after;
      grid[own] = transposed          ? (image[own] - 1) * stride + span
                  : image[own] < span ? 0
                                      : (image[own] - span) / stride + 1;
      if (grid[own] < 1) fault = Fault::too_small;
    }
  }

  /// The shape of the result, as users see it.
  constexpr Shape result(Index batch, Index channels) const {
    Shape shape{1, {batch}};
    for (int own = 3 - axes_; own < 3 && fault == Fault::none; ++own) shape = shape.then(grid[own]);
    return shape.then(channels);
  }

  constexpr Var in_graph(const Var& images) const {
    return build::reshape(images, images_of(images.shape()[0], image, images.shape()[axes_ + 1]));
  }
  constexpr Var from_graph(const Var& y) const { return build::reshape(y, result(y.shape()[0], y.shape()[4])); }

  Windows windows;
  Triple image = {1, 1, 1};
  Triple grid = {1, 1, 1};  ///< The extent of the result.
  Fault fault = Fault::none;

 private:
  constexpr Index side(const nn::Sides& sides, int axis, Index otherwise) {
    if (sides.count > 1 && sides.count != axes_) fault = Fault::axes;
    return sides.count == 0 ? otherwise : sides.values[sides.count > 1 ? axis : 0];
  }

  int axes_;
};

template <Sliding::Fault Fault>
constexpr bool check_sliding() {
  static_assert(Fault != Sliding::Fault::axes,
                "weft: images are [batch, 1 to 3 axes, channels], and a window has a size for each of those axes");
  static_assert(Fault != Sliding::Fault::numbers,
                "weft: a window's size, stride and dilation must be positive, and its padding cannot be negative");
  static_assert(Fault != Sliding::Fault::too_small,
                "weft: these images, with their padding, are smaller than one window");
  return Fault == Sliding::Fault::none;
}

/// `sides` as a shape with so many `axes`, if it has one number for them all.
constexpr Shape shape_of(const nn::Sides& sides, int axes) {
  Shape shape{sides.count == 1 && axes > 0 && axes <= 3 ? axes : sides.count};
  for (int axis = 0; axis < shape.rank; ++axis) shape.dims[axis] = sides.values[sides.count > 1 ? axis : 0];
  return shape;
}

}  // namespace detail
}  // namespace weft
