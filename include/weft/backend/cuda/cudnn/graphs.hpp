// Describes a convolution and an attention to cuDNN.
#pragma once

#include <span>
#include <vector>

#include "weft/backend/cuda/cudnn/plan.hpp"
#include "weft/ops/cudnn.hpp"

namespace weft::detail::cuda::cudnn {

/// Axis `i` of the view is axis `order[i]` of a row-major array.
inline View view_of(const TensorType& array, const std::vector<int>& order) {
  View view{{}, {}, array.type};
  for (const int axis : order) {
    view.sizes.push_back(array.shape[axis]);
    view.strides.push_back(array.shape.size(axis + 1, array.shape.rank));
  }
  return view;
}

inline void describe_convolution(Plan& plan, ConvolutionPart wanted, const Windows& windows,
                                 std::span<const TensorType> slots, bool tf32) {
  // It names the channels second, and takes them last in memory. Its kernels for two axes are better than those for
  // three.
  const bool is_flat =
      windows.stride[0] == 1 && slots[0].shape[1] == 1 && slots[1].shape[1] == 1 && slots[2].shape[1] == 1;
  const std::vector<int> order = is_flat ? std::vector{0, 4, 2, 3} : std::vector{0, 4, 1, 2, 3};
  const auto along_axes = [&](const Triple& sides) { return Numbers(sides.begin() + (is_flat ? 1 : 0), sides.end()); };
  const auto configured = [&](auto attributes) {
    return attributes.set_padding(along_axes(windows.before))
        .set_stride(along_axes(windows.stride))
        .set_dilation(along_axes(windows.dilation));
  };
  const Operand first = plan.input(0, view_of(slots[0], order));
  const Operand second = plan.input(1, view_of(slots[1], order));
  plan.output(wanted == ConvolutionPart::result
                  ? plan.graph.conv_fprop(first, second, configured(fe::graph::Conv_fprop_attributes()))
              : wanted == ConvolutionPart::images
                  ? plan.graph.conv_dgrad(second, first, configured(fe::graph::Conv_dgrad_attributes()))
                  : plan.graph.conv_wgrad(second, first, configured(fe::graph::Conv_wgrad_attributes())),
              2, view_of(slots[2], order));

  using Note = fe::NumericalNote_t;
  std::vector unwanted{Note::NONDETERMINISTIC, Note::DOWN_CONVERT_INPUTS, Note::REDUCED_PRECISION_REDUCTION, Note::FFT,
                       Note::WINOGRAD};
  if (slots[0].type == DType::f32 && !tf32) unwanted.push_back(Note::TENSOR_CORE);
  plan.choose(unwanted);
}

template <ConvolutionPart Wanted>
void describe(Plan& plan, const CudnnConvolution<Wanted>& op, std::span<const TensorType> slots, bool tf32) {
  describe_convolution(plan, Wanted, op.windows, slots, tf32);
}

inline void describe(Plan& plan, const CudnnAttention& op, std::span<const TensorType> slots, bool /*tf32*/) {
  const auto by_head = [&](int slot) { return view_of(slots[slot], {0, 2, 1, 3}); };
  const auto statistics = [&](int slot) {
    const Shape& shape = slots[slot].shape;
    return view_of({DType::f32, shape.with(2, shape[3]).with(3, 1)}, {0, 1, 2, 3});
  };
  const Operand q = plan.input(0, by_head(0));
  const Operand k = plan.input(1, by_head(1));
  const Operand v = plan.input(2, by_head(2));
  const auto configured = [&](auto attributes) {
    if (op.has_bias) attributes.set_bias(plan.input(3, view_of(slots[3], {0, 1, 2, 3})));
    return attributes.set_attn_scale(static_cast<float>(op.scale)).set_causal_mask(op.is_causal);
  };
  const int output = op.has_bias ? 4 : 3;
  if (op.is_gradient) {
    const auto slopes = plan.graph.sdpa_backward(
        q, k, v, plan.input(output, by_head(output)), plan.input(output + 2, by_head(output + 2)),
        plan.input(output + 1, statistics(output + 1)),
        configured(fe::graph::SDPA_backward_attributes()).set_deterministic_algorithm(true));
    for (int i = 0; i < 3; ++i) plan.output(slopes[i], output + 3 + i, by_head(i));
  } else {
    const auto [values, logsumexp] =
        plan.graph.sdpa(q, k, v, configured(fe::graph::SDPA_attributes()).set_generate_stats(true));
    plan.output(values, output, by_head(output));
    plan.output(logsumexp, output + 1, statistics(output + 1));
  }
  plan.choose({});
}

}  // namespace weft::detail::cuda::cudnn
