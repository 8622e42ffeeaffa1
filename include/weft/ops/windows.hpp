// The windows that a convolution or a pooling slides over an image. In a graph every image is
// [batch, depth, height, width, channels], and one with fewer axes has leading ones.
#pragma once

#include <array>

#include "weft/ops/scatter.hpp"

namespace weft::detail {

/// A number for each of the depth, the height and the width.
using Triple = std::array<Index, 3>;

constexpr Triple extent_of(const Shape& images) { return {images[1], images[2], images[3]}; }
constexpr Index volume(const Triple& sides) { return sides[0] * sides[1] * sides[2]; }
constexpr Shape images_of(Index batch, const Triple& extent, Index channels) {
  return {5, {batch, extent[0], extent[1], extent[2], channels}};
}

/// Along each axis, tap `t` of window `w` lies at `w * stride + t * dilation - before`. The places outside the image
/// are padding.
struct Windows {
  Triple size = {1, 1, 1};
  Triple stride = {1, 1, 1};
  Triple dilation = {1, 1, 1};
  Triple before = {};

  constexpr Index taps() const { return volume(size); }

  /// Whether a `grid` of windows has each pixel that it covers once, with no gaps and no padding.
  constexpr bool tile(const Triple& image, const Triple& grid) const {
    return size == stride && dilation == Triple{1, 1, 1} && !reach_padding(image, grid);
  }

  /// The windows of `images` as [batch, windows, taps, channels], with `fill` for padding.
  constexpr Var gather(const Var& images, const Triple& grid, double fill = 0) const {
    const Shape shape = images.shape();
    Graph& graph = *images.graph;
    Var pixels = build::reshape(images, {3, {shape[0], shape.size(1, 4), shape[4]}});
    if (reach_padding(extent_of(shape), grid))
      pixels =
          fill == 0 ? build::pad(pixels, 1, 0, 1) : build::pad(pixels, 1, 0, 1, graph.constant(images.type(), fill));
    return build::take(pixels, sources(graph, extent_of(shape), grid), 1);
  }

  /// The transpose of `gather`: adds each tap to its pixel of an `image`.
  constexpr Var scatter(const Var& taps, const Triple& grid, const Triple& image) const {
    const Index pixels = volume(image);
    const Var sums =
        build::scatter(taps, sources(*taps.graph, image, grid), 1, pixels + (reach_padding(image, grid) ? 1 : 0));
    return build::reshape(build::slice(sums, 1, 0, pixels), images_of(taps.shape()[0], image, taps.shape()[3]));
  }

  constexpr bool reach_padding(const Triple& image, const Triple& grid) const {
    for (int axis = 0; axis < 3; ++axis) {
      const Index last = (grid[axis] - 1) * stride[axis] + (size[axis] - 1) * dilation[axis];
      if (before[axis] > 0 || last >= image[axis]) return true;
    }
    return false;
  }

  /// For each window and tap, the number of its pixel. Padding has the number that follows the last pixel's.
  constexpr Var sources(Graph& graph, const Triple& image, const Triple& grid) const {
    const Shape shape{6, {grid[0], grid[1], grid[2], size[0], size[1], size[2]}};
    const DType type = counter_type(volume(image) + 1);
    Var pixel = graph.constant(type, 0);
    Var inside = graph.constant(DType::boolean, true);
    for (int axis = 0; axis < 3; ++axis) {
      if (image[axis] == 1 && grid[axis] == 1 && size[axis] == 1 && before[axis] == 0) continue;
      const Var at = build::cast(build::coordinate(graph, shape, axis), type) * stride[axis] +
                     build::cast(build::coordinate(graph, shape, axis + 3), type) * dilation[axis] - before[axis];
      pixel = pixel * image[axis] + at;
      inside = inside & (at >= 0) & (at < image[axis]);
    }
    return build::reshape(build::broadcast(where(inside, pixel, volume(image)), shape), {2, {volume(grid), taps()}});
  }
};

}  // namespace weft::detail
