// The largest pixel of each window, in each channel, and its gradient.
#pragma once

#include <limits>
#include <string_view>

#include "weft/ops/primitives/math.hpp"
#include "weft/ops/windows.hpp"

namespace weft::detail {

/// Of the images, their maxima, and the cotangent of those. The pixels that equal a maximum share it equally.
struct MaxPoolGradient {
  static constexpr std::string_view name = "max_pool_gradient";

  Windows windows;

  static constexpr TensorTypes results(const TensorTypes& x) { return {{compute_type(x[0].type), x[0].shape}}; }
  static constexpr bool has_kernel(Target target, const TensorTypes& /*x*/) { return target == Target::cpu; }

  constexpr Vars decompose(const Vars& x) const {
    const Triple grid = extent_of(x[1].shape());
    const Var gathered = windows.gather(x[0], grid, std::numeric_limits<double>::quiet_NaN());
    const Shape per_window = gathered.shape().with(2, 1);
    const Var wins = gathered == build::reshape(x[1], per_window);
    return {windows.scatter(build::among_winners(build::reshape(build::widen(x[2]), per_window), wins), grid,
                            extent_of(x[0].shape()))};
  }

  constexpr Vars batched(const Stacks& x) const {
    const auto joined = [&](int i) { return build::joined_tables(x.stack(i), 0); };
    return {
        build::split_tables(build::result_of(*x[0].graph, *this, {joined(0), joined(1), joined(2)}), 0, x.members())};
  }
};

struct MaxPool {
  static constexpr std::string_view name = "max_pool";

  Windows windows;
  Triple extent = {};  ///< Of the result.

  constexpr TensorTypes results(const TensorTypes& x) const {
    return {{x[0].type, images_of(x[0].shape[0], extent, x[0].shape[4])}};
  }
  static constexpr bool has_kernel(Target target, const TensorTypes& /*x*/) { return target == Target::cpu; }

  constexpr Var operator()(const Var& images) const { return build::result_of(*images.graph, *this, {images}); }

  constexpr Vars decompose(const Vars& x) const {
    const Var largest = build::reduce(windows.gather(x[0], extent, -infinity), Reduction::max, 1U << 2);
    return {build::reshape(largest, images_of(x[0].shape()[0], extent, x[0].shape()[4]))};
  }

  constexpr void pull_back(Pullback& pullback) const {
    const Var x = build::stop_gradient(pullback.operands[0]);
    const Var y = build::stop_gradient(pullback.node);
    const Var slopes = build::result_of(*x.graph, MaxPoolGradient{windows}, {x, y, pullback.cotangents[0].resolved()});
    // As for `max`, a NaN in the derivative of a pixel that lost is masked, if each pixel has only one window to lose.
    const Var mask = windows.tile(extent_of(x.shape()), extent) ? x == enlarged(y, x.shape()) : Var{};
    pullback.give(0, {build::cast(slopes, x.type()), mask, true});
  }

  constexpr Vars batched(const Stacks& x) const {
    return {build::split_tables((*this)(build::joined_tables(x[0], 0)), 0, x.members())};
  }

  /// Each maximum repeated over its window, in images of this `shape`.
  constexpr Var enlarged(const Var& y, const Shape& shape) const {
    const Shape each{6, {shape[0] * extent[0], 1, extent[1], 1, extent[2], shape[4]}};
    const Triple& size = windows.size;
    const Triple covered{extent[0] * size[0], extent[1] * size[1], extent[2] * size[2]};
    const Var rows = build::broadcast(build::reshape(y, each), each.with(1, size[0]).with(3, size[1]));
    const Shape pixels{3, {rows.shape().size(0, 5), 1, shape[4]}};
    Var images = build::reshape(build::broadcast(build::reshape(rows, pixels), pixels.with(1, size[2])),
                                images_of(shape[0], covered, shape[4]));
    for (int axis = 0; axis < 3; ++axis) images = build::pad(images, axis + 1, 0, shape[axis + 1] - covered[axis]);
    return images;
  }
};

}  // namespace weft::detail
