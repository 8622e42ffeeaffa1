// Convolution, its transpose, and the gradient of its weights. The derivatives of each are the other two.
//
// Weights are [depth, height, width, inputs of one group, outputs of all groups].
#pragma once

#include <string_view>

#include "weft/ops/cudnn.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/windows.hpp"

namespace weft::detail {

/// The channels of a convolution. `inputs` and `outputs` are those of each group.
struct Grouping {
  Index groups;
  Index inputs;
  Index outputs;

  static constexpr Grouping of(const Shape& images, const Shape& weights) {
    const Index groups = images[4] / weights[3];
    return {groups, weights[3], weights[4] / groups};
  }

  constexpr bool is_depthwise() const { return inputs == 1 && outputs == 1 && groups > 1; }

  /// Rows of `runs` runs, each with the channels of every group, as a matrix for each group.
  constexpr Var apart(const Var& x, Index runs, Index channels) const {
    const Index rows = x.shape().size() / (runs * groups * channels);
    const Var stack = build::move_axis(build::reshape(x, {4, {rows, runs, groups, channels}}), 2, 0);
    return build::reshape(stack, {3, {groups, rows, runs * channels}});
  }

  /// The reverse, in this `shape`.
  constexpr Var together(const Var& matrices, Index runs, const Shape& shape) const {
    const Shape own = matrices.shape();
    return build::reshape(build::move_axis(build::reshape(matrices, {4, {groups, own[1], runs, own[2] / runs}}), 0, 2),
                          shape);
  }

  /// The weights with each group's inputs and outputs exchanged.
  constexpr Var reversed(const Var& weights) const {
    const Shape shape = weights.shape();
    const Var each = build::reshape(weights, {4, {shape.size(0, 3), inputs, groups, outputs}});
    return build::reshape(build::transpose(each, Permutation::swapping(4, 1, 3)),
                          shape.with(3, outputs).with(4, groups * inputs));
  }
};

namespace build {
constexpr Var weight_gradient(const Windows& windows, Index groups, const Var& images, const Var& slopes);
}

/// Of images and weights. If it is `transposed`, each pixel is multiplied into a window of the result.
struct Convolution {
  static constexpr std::string_view name = "convolution";

  Windows windows;
  Triple extent = {};  ///< Of the result.
  bool transposed = false;

  constexpr TensorTypes results(const TensorTypes& x) const {
    return {{x[0].type, images_of(x[0].shape[0], extent, x[1].shape[4])}};
  }

  constexpr Traits traits(const TensorTypes& x) const {
    return {.label = transposed ? "transposed_convolution" : name, .depth = windows.taps() * x[1].shape[3]};
  }

  static constexpr bool has_kernel(Target target, const TensorTypes& /*x*/) { return target == Target::cpu; }
  static constexpr bool reads(const Layout& layout, const Shape& /*shape*/) { return layout.is_whole(); }

  constexpr Var operator()(const Var& images, const Var& weights) const {
    return build::result_of(*images.graph, *this, {images, weights});
  }

  /// The convolution that takes a cotangent back to `images`, if it is given the reversed weights.
  constexpr Convolution adjoint(const Var& images) const { return {windows, extent_of(images.shape()), !transposed}; }

  constexpr Vars decompose(const Vars& x) const {
    const Grouping channels = Grouping::of(x[0].shape(), x[1].shape());
    const Shape shape = images_of(x[0].shape()[0], extent, x[1].shape()[4]);
    const Index taps = windows.taps();
    const Var per_tap = build::reshape(build::widen(x[1]), {2, {taps, x[1].shape().size() / taps}});
    if (transposed) {
      const Shape spread{4, {shape[0], x[0].shape().size(1, 4), taps, shape[4]}};
      const Var pixels = build::widen(x[0]);
      const Var products =
          channels.is_depthwise()
              ? build::reshape(pixels, spread.with(2, 1)) * per_tap
              : channels.together(
                    build::matmul(channels.apart(pixels, 1, channels.inputs),
                                  channels.apart(build::move_axis(build::widen(x[1]), 3, 0), taps, channels.outputs)),
                    taps, spread);
      return {build::cast(windows.scatter(products, extent_of(x[0].shape()), extent), x[0].type())};
    }
    const Var gathered = windows.gather(x[0], extent);
    if (channels.is_depthwise()) {
      const Var sums = build::reduce(build::widen(gathered) * per_tap, Reduction::sum, 1U << 2);
      return {build::cast(build::reshape(sums, shape), x[0].type())};
    }
    const Var products =
        build::matmul(channels.apart(gathered, taps, channels.inputs), channels.apart(x[1], 1, channels.outputs));
    return {channels.together(products, 1, shape)};
  }

  constexpr bool suits_cudnn(const TensorTypes& x) const {
    const Shape own = images_of(x[0].shape[0], extent, x[1].shape[4]);
    return transposed ? cudnn_convolves(windows, x[0].type, own, x[0].shape)
                      : cudnn_convolves(windows, x[0].type, x[0].shape, own);
  }

  constexpr Vars for_cudnn(const Vars& x) const {
    const Grouping channels = Grouping::of(x[0].shape(), x[1].shape());
    const Var filters = build::move_axis(transposed ? channels.reversed(x[1]) : x[1], 4, 0);
    if (transposed)
      return build::operation(
          *filters.graph, CudnnConvolution<ConvolutionPart::images>{windows, extent, channels.groups}, {filters, x[0]});
    return build::operation(*filters.graph, CudnnConvolution<ConvolutionPart::result>{windows, extent, channels.groups},
                            {x[0], filters});
  }

  constexpr void pull_back(Pullback& pullback) const {
    const Var g = pullback.cotangents[0].resolved();
    const Vars& x = pullback.operands;
    const Grouping channels = Grouping::of(x[0].shape(), x[1].shape());
    if (pullback.wanted[0]) pullback.give(0, {adjoint(x[0])(g, channels.reversed(x[1])), {}});
    if (!pullback.wanted[1]) return;
    const Grouping backwards{channels.groups, channels.outputs, channels.inputs};
    pullback.give(1, {transposed ? backwards.reversed(build::weight_gradient(windows, channels.groups, g, x[0]))
                                 : build::weight_gradient(windows, channels.groups, x[0], g),
                      {}});
  }

  /// Channels can be split only if they are one group.
  static constexpr Splits splits(const TensorTypes& x) {
    if (x[0].shape[4] != x[1].shape[3]) return {{"n....", {}}, {"n...."}};
    return {{"n...i", "...io"}, {"n...o"}};
  }

  /// Members that have weights of their own become groups.
  constexpr Vars batched(const Stacks& x) const {
    if (!x.is_stack(1)) return {build::split_tables((*this)(build::joined_tables(x[0], 0), x[1]), 0, x.members())};
    return {build::split_tables((*this)(build::joined_tables(x.stack(0), 4), build::joined_tables(x[1], 4)), 4,
                                x.members())};
  }
};

/// The gradient of the weights of a convolution, from its images and the cotangent of its result.
struct WeightGradient {
  static constexpr std::string_view name = "convolution_weights";

  Windows windows;
  Index groups = 1;

  constexpr Shape shape_for(const Shape& images, const Shape& slopes) const {
    return {5, {windows.size[0], windows.size[1], windows.size[2], images[4] / groups, slopes[4]}};
  }

  constexpr TensorTypes results(const TensorTypes& x) const { return {{x[0].type, shape_for(x[0].shape, x[1].shape)}}; }
  static constexpr Traits traits(const TensorTypes& x) { return {.depth = x[1].shape.size(0, 4)}; }
  constexpr Splits splits(const TensorTypes& /*x*/) const {
    if (groups > 1) return {{"n....", "n...."}, {{}}};
    return {{"n...i", "n...o"}, {"...io"}};
  }
  static constexpr bool has_kernel(Target target, const TensorTypes& /*x*/) { return target == Target::cpu; }
  static constexpr bool reads(const Layout& layout, const Shape& /*shape*/) { return layout.is_whole(); }

  constexpr Vars decompose(const Vars& x) const {
    const Shape shape = shape_for(x[0].shape(), x[1].shape());
    const Grouping channels = Grouping::of(x[0].shape(), shape);
    const Var gathered = windows.gather(x[0], extent_of(x[1].shape()));
    if (channels.is_depthwise()) {
      const Var products = build::widen(gathered) * build::reshape(build::widen(x[1]), gathered.shape().with(2, 1));
      return {build::cast(build::reshape(build::reduce(products, Reduction::sum, first_axes(2)), shape), x[0].type())};
    }
    const Var by_tap = build::transpose_matrices(channels.apart(gathered, windows.taps(), channels.inputs));
    return {channels.together(build::matmul(by_tap, channels.apart(x[1], 1, channels.outputs)), 1, shape)};
  }

  constexpr bool suits_cudnn(const TensorTypes& x) const {
    return cudnn_convolves(windows, x[0].type, x[0].shape, x[1].shape);
  }

  constexpr Vars for_cudnn(const Vars& x) const {
    const CudnnConvolution<ConvolutionPart::filters> op{windows, {}, groups};
    return {build::move_axis(build::result_of(*x[0].graph, op, {x[0], x[1]}), 0, 4)};
  }

  constexpr void pull_back(Pullback& pullback) const {
    const Var g = pullback.cotangents[0].resolved();
    const Vars& x = pullback.operands;
    const Convolution forward{windows, extent_of(x[1].shape())};
    if (pullback.wanted[0])
      pullback.give(0, {forward.adjoint(x[0])(x[1], Grouping::of(x[0].shape(), g.shape()).reversed(g)), {}});
    if (pullback.wanted[1]) pullback.give(1, {forward(x[0], g), {}});
  }

  constexpr Vars batched(const Stacks& x) const {
    const Var joined = build::weight_gradient(windows, groups * x.members(), build::joined_tables(x.stack(0), 4),
                                              build::joined_tables(x.stack(1), 4));
    return {build::split_tables(joined, 4, x.members())};
  }
};

namespace build {

constexpr Var weight_gradient(const Windows& windows, Index groups, const Var& images, const Var& slopes) {
  return result_of(*images.graph, WeightGradient{windows, groups}, {images, slopes});
}

/// `op` of these operands, or what computes the same more quickly.
constexpr Var convolve(const Convolution& op, const Var& images, const Var& weights) {
  const Shape shape = images.shape();
  const Grouping channels = Grouping::of(shape, weights.shape());
  if (channels.groups == 1 && op.windows.taps() == 1 && op.extent == extent_of(shape) &&
      op.windows.tile(op.extent, op.extent))
    return matmul(images, reshape(weights, {2, {channels.inputs, channels.outputs}}));
  // A channel with a few outputs of its own is repeated for each, which makes the convolution depthwise.
  if (channels.groups > 1 && channels.inputs == 1 && channels.outputs < 8) {
    const Var repeated = broadcast(reshape(images, shape.then(1)), shape.then(channels.outputs));
    return op(reshape(repeated, shape.with(4, weights.shape()[4])), weights);
  }
  return op(images, weights);
}

}  // namespace build
}  // namespace weft::detail
