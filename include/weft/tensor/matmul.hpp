// Matrix products.
#pragma once

#include "weft/ops/matmul.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft {
namespace detail {

struct MatmulRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& a, const Var& b) { return build::matmul_in_precision(a, b); }
};

template <class A, class B>
constexpr Shape checked_matmul_shape() {
  constexpr Shape a = A::shape;
  constexpr Shape b = B::shape;
  constexpr Shape batch = broadcast_shape(batch_of(a), batch_of(b));
  constexpr bool has_axes = a.rank > 0 && b.rank > 0;
  constexpr bool sizes_meet = !has_axes || a[a.rank - 1] == b[b.rank > 1 ? b.rank - 2 : 0];
  static_assert(has_axes, "weft: matmul needs vectors or matrices; multiply by a scalar with *");
  static_assert(sizes_meet, "weft: matmul needs as many columns on its left as rows on its right");
  static_assert(broadcasts_to(batch_of(a), batch) && broadcasts_to(batch_of(b), batch),
                "weft: the batch axes of this matmul do not broadcast");
  static_assert(std::is_same_v<typename A::value_type, typename B::value_type>,
                "weft: these operands have different element types; convert one with cast<T>(x)");
  static_assert(!NarrowInteger<typename A::value_type>,
                "weft: matmul of bool or narrow integers would overflow; cast<T>(x) first");
  return matmul_shape(a, b);
}

}  // namespace detail

/// [..., M, K] by [..., K, N] gives [..., M, N]. The leading axes broadcast, and a vector counts as one row on the
/// left or one column on the right. Halves accumulate in float.
template <Expression A, Expression B>
constexpr auto matmul(const A& a, const B& b) {
  constexpr Shape shape = detail::checked_matmul_shape<typename A::Evaluated, typename B::Evaluated>();
  return detail::make_expression<detail::MatmulRule, typename A::value_type, shape>(a, b);
}

}  // namespace weft
