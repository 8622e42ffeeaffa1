// A matrix in 8 bits.
#pragma once

#include <cstdint>

#include "weft/backend/cpu/quantized_kernels.hpp"
#include "weft/tensor/indexing.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

struct QuantizedMatmulRule {
  static constexpr Var lower(Graph& graph, const Var& x, const Var& values, const Var& scales) {
    const Shape shape = x.shape();
    const Index depth = values.shape()[1];
    const Var rows = build::reshape(build::widen(x), {2, {shape.size() / depth, depth}});
    const Var product = build::result_of(graph, QuantizedMatmul{}, {rows, values, build::stop_gradient(scales)});
    return build::cast(build::reshape(product, shape.with(shape.rank - 1, values.shape()[0])), x.type());
  }
};

template <class T>
struct DequantizeRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& values, const Var& scales) {
    return build::cast(build::dequantize(values, scales, dtype_of<Compute<T>>), dtype_of<T>);
  }
};

template <class T, class Values, class Scales>
constexpr auto dequantized(const Values& values, const Scales& scales) {
  return make_expression<DequantizeRule<T>, T, Values::shape>(values, scales);
}

}  // namespace detail

namespace nn {

/// A matrix [Rows, Columns] as 8-bit integers, with a scale for each block of 32 along `Axis`, which is the axis that
/// products sum over. The `values` lie with that axis last.
template <Index Rows, Index Columns, int Axis>
struct Quantized {
  static constexpr Index block = detail::quantization_block;
  static constexpr Index depth = Axis == 0 ? Rows : Columns;
  static constexpr Index lines = Axis == 0 ? Columns : Rows;
  static_assert(depth % block == 0, "weft: 8-bit weights need a number of inputs that is a multiple of 32");

  Tensor<std::int8_t, lines, depth> values;
  Tensor<bfloat16, lines, detail::ceil_div(depth, block)> scales;

  /// The largest weight of each block becomes 127 or -127, and each other the nearest multiple of that unit.
  template <Expression Matrix>
  static constexpr Quantized of(const Matrix& matrix) {
    static_assert(Matrix::shape == Extents<Rows, Columns>::shape, "weft: this matrix has another shape");
    const Tensor blocks = reshape<lines, -1, block>(cast<float>(reoriented(matrix)));
    const Tensor units = cast<bfloat16>(max<2>(abs(blocks), keep_dims) / 127);
    return {reshape<lines, depth>(cast<std::int8_t>(round(blocks / cast<float>(units)))), reshape<lines, -1>(units)};
  }

  /// [Rows, Columns].
  template <FloatElement T = float>
  constexpr auto dequantize() const {
    return reoriented(detail::dequantized<T>(values, scales));
  }

  /// [..., depth] to [..., lines]: the dot product with each line.
  template <Expression X>
  constexpr auto multiply(const X& x) const {
    static_assert(FloatElement<typename X::value_type>, "weft: 8-bit weights multiply floats; use cast<float>(x)");
    static_assert(X::rank > 0 && X::shape[X::rank - 1] == depth,
                  "weft: matmul needs as many columns on its left as rows on its right");
    return detail::make_expression<detail::QuantizedMatmulRule, typename X::value_type,
                                   X::shape.with(X::rank - 1, lines)>(x, values, scales);
  }

 private:
  static constexpr auto reoriented(const auto& matrix) {
    if constexpr (Axis == 0) {
      return transpose(matrix);
    } else {
      return matrix;
    }
  }
};

}  // namespace nn
}  // namespace weft
