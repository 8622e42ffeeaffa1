// The operations that cuDNN runs. Attention and convolution are lowered to these as a plan is made, with their operands
// in the types and layouts that it takes, so they need no rules of their own. A failed check does not stop its kernels.
#pragma once

#include <cstdint>
#include <string_view>

#include "weft/ops/windows.hpp"

namespace weft::detail {

/// Whether cuDNN has the convolution that takes `images` to `result`.
constexpr bool cudnn_convolves(const Windows& windows, DType type, const Shape& images, const Shape& result) {
  for (int axis = 0; axis < 3; ++axis) {
    const Index room =
        images[axis + 1] + 2 * windows.before[axis] - (windows.size[axis] - 1) * windows.dilation[axis] - 1;
    if (room < 0 || room / windows.stride[axis] + 1 != result[axis + 1]) return false;
  }
  return type != DType::f64 && images.size() <= INT32_MAX && result.size() <= INT32_MAX;
}

enum class ConvolutionPart : std::uint8_t { images, filters, result };

/// One of the images, the filters [outputs, depth, height, width, inputs of a group] and the result of a convolution,
/// from the other two in that order. The padding is the same at both ends.
template <ConvolutionPart Wanted>
struct CudnnConvolution {
  static constexpr std::string_view name = Wanted == ConvolutionPart::result   ? "cudnn_convolution"
                                           : Wanted == ConvolutionPart::images ? "cudnn_transposed_convolution"
                                                                               : "cudnn_convolution_weights";
  static constexpr bool is_foreign = true;

  Windows windows;
  Triple extent = {};  ///< Of the images or the result, if one of those is wanted.
  Index groups = 1;

  constexpr TensorTypes results(const TensorTypes& x) const {
    const Shape& first = x[0].shape;
    const Shape& second = x[1].shape;
    if constexpr (Wanted == ConvolutionPart::result) return {{x[0].type, images_of(first[0], extent, second[0])}};
    if constexpr (Wanted == ConvolutionPart::images)
      return {{x[0].type, images_of(second[0], extent, first[4] * groups)}};
    return {{x[0].type, images_of(second[4], windows.size, first[4] / groups)}};
  }
};

/// Of queries, keys and values in 16 bits, as `AttentionSizes` has them, and perhaps a whole bias. Its results are the
/// weighted values and the logsumexp [batch, heads, 1, queries] of each query. The gradient takes those too, and the
/// cotangent of the first, and gives the cotangents of the first three.
struct CudnnAttention {
  static constexpr std::string_view name = "cudnn_attention";
  static constexpr bool is_foreign = true;

  double scale = 1;
  bool is_causal = false;  ///< Whether query `i` sees no key beyond `i`.
  bool has_bias = false;
  bool is_gradient = false;

  constexpr TensorTypes results(const TensorTypes& x) const {
    if (is_gradient) return {x[0], x[1], x[2]};
    const Shape& q = x[0].shape;
    return {{x[0].type, q.with(3, x[2].shape[3])}, {DType::f32, {4, {q[0], q[2], 1, q[1]}}}};
  }
};

}  // namespace weft::detail
