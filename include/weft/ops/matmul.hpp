// Matrix products under NumPy's rules, reduced to one kind of node.
#pragma once

#include "weft/ops/views.hpp"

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

constexpr Var matmul(const Var& a, const Var& b) {
  const Shape left = a.shape();
  const Shape right = b.shape();
  const Index depth = left[left.rank - 1];
  const Index columns = right.rank > 1 ? right[right.rank - 1] : 1;
  const auto product = [&](const Var& x, const Var& y, const Shape& shape) {
    const Var result = a.graph->add({NodeKind::matmul, a.type(), a.graph->intern(shape), 2, {x.id, y.id}});
    return reshape(result, matmul_shape(left, right));
  };

  if (right.rank <= 2) {  // Every matrix of the batch meets the same `b`, so they are rows of one large product.
    const Index rows = left.size() / depth;
    return product(reshape(a, {2, {rows, depth}}), reshape(b, {2, {depth, columns}}), {2, {rows, columns}});
  }
  const Index rows = left.rank > 1 ? left[left.rank - 2] : 1;
  const Shape batch = broadcast_shape(batch_of(left), batch_of(right));
  return product(broadcast(a, batch.then(rows).then(depth)), broadcast(b, batch.then(depth).then(columns)),
                 batch.then(rows).then(columns));
}

/// The product of `a` and `b`, stored by columns if `like` is. A gradient then lies as its value does.
constexpr Var matmul_laid_like(const Var& like, const Var& a, const Var& b) {
  const int last = like.shape().rank - 1;
  if (like.node().kind != NodeKind::transpose || Permutation{like.node().a}[last] == last) return matmul(a, b);
  return transpose_matrices(matmul(transpose_matrices(b), transpose_matrices(a)));
}

/// A product as the user wrote it, which mixed precision narrows. Its operands vary before they are cast, so that
/// their gradients are summed over replicas in float.
constexpr Var matmul_in_precision(const Var& a, const Var& b) {
  const DType narrow = a.graph->product_type;
  if (a.type() != DType::f32 || narrow == DType::f32) return matmul(a, b);
  return cast(matmul(cast(vary(a, b.varying()), narrow), cast(vary(b, a.varying()), narrow)), DType::f32);
}

}  // namespace build
}  // namespace weft::detail
