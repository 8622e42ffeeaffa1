// A product with a matrix of 8-bit integers that has a scale for each block of them.
#pragma once

#include <string_view>

#include "weft/ops/matmul.hpp"
#include "weft/ops/take.hpp"

namespace weft::detail {

/// So many neighbours along the depth share a scale.
inline constexpr Index quantization_block = 32;

namespace build {

/// `values` [..., depth] times their `scales` [..., depth / quantization_block].
constexpr Var dequantize(const Var& values, const Var& scales, DType type) {
  const Shape blocks{2, {scales.shape().size(), quantization_block}};
  const Var scaled = cast(reshape(values, blocks), type) * cast(reshape(scales, blocks.with(1, 1)), type);
  return reshape(scaled, values.shape());
}

}  // namespace build

/// Floats [rows, depth] by the transpose of a matrix that is given as int8 values [lines, depth] and their bfloat16
/// scales. Only the first operand has a derivative.
struct QuantizedMatmul {
  static constexpr std::string_view name = "quantized_matmul";

  static constexpr TensorTypes results(const TensorTypes& x) {
    return {{x[0].type, x[0].shape.with(1, x[1].shape[0])}};
  }

  static constexpr bool has_kernel(Target target, const TensorTypes& x) {
    return target == Target::cpu && x[0].type == DType::f32;
  }

  static constexpr Vars decompose(const Vars& x) {
    return {build::matmul(x[0], build::transpose_matrices(build::dequantize(x[1], x[2], x[0].type())))};
  }

  static constexpr Splits splits(const TensorTypes& /*x*/) { return {{"m.", "n.", "n."}, {"mn"}}; }

  /// It widens the matrix again, so that no wide copy has to wait for the backward pass.
  static constexpr void pull_back(Pullback& pullback) {
    const Var g = pullback.cotangents[0].resolved();
    const Vars& x = pullback.operands;
    pullback.give(0, {build::matmul(g, build::dequantize(x[1], x[2], g.type())), {}});
  }

  static constexpr Vars batched(const Stacks& x) {
    if (x.is_stack(1) || x.is_stack(2)) return decompose({x[0], x.stack(1), x.stack(2)});
    const Var joined = build::result_of(*x[0].graph, QuantizedMatmul{}, {build::joined_tables(x[0], 0), x[1], x[2]});
    return {build::split_tables(joined, 0, x.members())};
  }
};

}  // namespace weft::detail
