// Matrix products under NumPy's rules, reduced to one operation.
#pragma once

#include <string_view>

#include "weft/ops/operation.hpp"

namespace weft::detail {

/// The axes before the last two.
constexpr Shape batch_of(const Shape& shape) { return shape.axes(0, shape.rank - 2); }

/// A vector counts as one row on the left and one column on the right, and that axis is dropped from the result.
constexpr Shape matmul_shape(const Shape& a, const Shape& b) {
  Shape result = broadcast_shape(batch_of(a), batch_of(b));
  if (a.rank > 1) result = result.then(a[a.rank - 2]);
  if (b.rank > 1) result = result.then(b[b.rank - 1]);
  return result;
}

namespace build {
constexpr Var matmul(const Var& a, const Var& b);
}

/// [..., M, K] by [..., K, N], with the same batch axes.
struct Matmul {
  static constexpr std::string_view name = "matmul";

  static constexpr TensorTypes results(const TensorTypes& x) {
    const int last = x[0].shape.rank - 1;
    return {{x[0].type, x[0].shape.with(last, x[1].shape[last])}};
  }

  static constexpr Traits traits(const TensorTypes& x) { return {.depth = x[0].shape[x[0].shape.rank - 1]}; }

  static constexpr bool reads(const Layout& layout, const Shape& shape) {
    return layout.holds_matrices(shape[shape.rank - 2], shape[shape.rank - 1]);
  }

  static constexpr Splits splits(const TensorTypes& /*x*/) { return {{"abcdefmk", "abcdefkn"}, {"abcdefmn"}}; }

  static constexpr void pull_back(Pullback& pullback) {
    const Var g = pullback.cotangents[0].resolved();
    const Vars& x = pullback.operands;
    if (pullback.wanted[0]) pullback.give(0, {laid_like(x[0], g, build::transpose_matrices(x[1])), {}});
    if (pullback.wanted[1]) pullback.give(1, {laid_like(x[1], build::transpose_matrices(x[0]), g), {}});
  }

  /// A shared matrix on the right makes one large product as it is. One on the left does once the stack has been laid
  /// side by side, and that copy pays unless the shared matrix is small.
  static constexpr Vars batched(const Stacks& x) {
    const Shape left = x.member_shape(0);
    const Index columns = x.member_shape(1)[left.rank - 1];
    const bool as_it_is = x.is_stack(0) || left.rank > 2 || (columns > 1 && (left[0] < 32 || left[1] < 32));
    return {as_it_is ? build::matmul(x[0], x[1]) : by_columns(x[0], x[1])};
  }

 private:
  /// The product, stored by columns.
  static constexpr Var by_columns(const Var& a, const Var& b) {
    return build::transpose_matrices(build::matmul(build::transpose_matrices(b), build::transpose_matrices(a)));
  }

  /// The product, stored by columns if `like` is. A gradient then lies in memory as its value does.
  static constexpr Var laid_like(const Var& like, const Var& a, const Var& b) {
    const int last = like.shape().rank - 1;
    const bool by_rows = like.node().kind != NodeKind::transpose || like.node().attributes.order[last] == last;
    return by_rows ? build::matmul(a, b) : by_columns(a, b);
  }
};

namespace build {

constexpr Var matmul(const Var& a, const Var& b) {
  const Shape left = a.shape();
  const Shape right = b.shape();
  const Index depth = left[left.rank - 1];
  const Index columns = right.rank > 1 ? right[right.rank - 1] : 1;
  const auto product = [&](const Var& x, const Var& y) {
    return reshape(result_of(*a.graph, Matmul{}, {x, y}), matmul_shape(left, right));
  };
  // If every matrix of the batch meets the same `b`, they are rows of one large product.
  if (right.rank <= 2) return product(reshape(a, {2, {left.size() / depth, depth}}), reshape(b, {2, {depth, columns}}));
  const Index rows = left.rank > 1 ? left[left.rank - 2] : 1;
  const Shape batch = broadcast_shape(batch_of(left), batch_of(right));
  return product(broadcast(a, batch.then(rows).then(depth)), broadcast(b, batch.then(depth).then(columns)));
}

/// A `product` as the user wrote it, which mixed precision narrows. Its operands vary before they are cast, so that
/// their gradients are summed over replicas in float.
template <class Product>
constexpr Var in_precision(const Product& product, const Var& a, const Var& b) {
  const DType narrow = a.graph->product_type;
  if (a.type() != DType::f32 || narrow == DType::f32) return product(a, b);
  return cast(product(cast(vary(a, b.varying()), narrow), cast(vary(b, a.varying()), narrow)), DType::f32);
}

constexpr Var matmul_in_precision(const Var& a, const Var& b) { return in_precision(matmul, a, b); }

}  // namespace build
}  // namespace weft::detail
