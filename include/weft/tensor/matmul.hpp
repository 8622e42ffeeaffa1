// Matrix products.
#pragma once

#include <limits>
#include <type_traits>

#include "weft/ops/matmul.hpp"
#include "weft/tensor/elementwise.hpp"

namespace weft {
namespace detail {

struct MatmulRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& a, const Var& b) { return build::matmul_in_precision(a, b); }
};

/// Whether `To` holds every value of `From`.
template <class From, class To>
inline constexpr bool widens_to =
    std::numeric_limits<From>::digits <= std::numeric_limits<To>::digits &&
    (FloatElement<To> || (!FloatElement<From> && (std::is_signed_v<To> || !std::is_signed_v<From>)));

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

/// The same with a `Result` of another type than the operands, which may differ too. The sums are in `Result`, or in
/// float if that has 16 bits. Narrow operands are widened as they are read, and never stored wide.
template <Element Result, Expression A, Expression B>
constexpr auto matmul(const A& a, const B& b) {
  using Total = detail::Compute<Result>;
  static_assert(detail::widens_to<typename A::value_type, Total> && detail::widens_to<typename B::value_type, Total>,
                "weft: the sums of this matmul cannot hold its operands; choose a wider result, or cast<T>(x) them");
  return cast<Result>(matmul(cast<Total>(a), cast<Total>(b)));
}

}  // namespace weft
