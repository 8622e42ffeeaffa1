// Sorting and cumulative sums, along one axis.
#pragma once

#include <cstdint>
#include <utility>

#include "weft/ops/cumulative.hpp"
#include "weft/ops/sort.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

template <int Axis, Index Count, bool Descending>
struct ArgsortRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return build::argsort(x, Axis, Count, Descending); }
};

template <int Axis>
struct ReorderRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x, const Var& order) {
    return build::take_along_axis(x, order, Axis, order.shape());
  }
};

template <int Axis, class T>
struct CumulativeSumRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) {
    return build::cast(build::cumulative_sum(build::cast(x, compute_type(dtype_of<T>)), Axis), dtype_of<T>);
  }
};

template <int Axis, Index Count, bool Descending, class X>
constexpr auto sorted_positions(const X& x) {
  static_assert(X::shape[Axis] <= INT32_MAX, "weft: an axis of more than 2^31 - 1 elements cannot be sorted");
  return make_expression<ArgsortRule<Axis, Count, Descending>, std::int32_t, X::shape.with(Axis, Count)>(x);
}

template <int Axis, class X, class Order>
constexpr auto reordered(const X& x, const Order& order) {
  return make_expression<ReorderRule<Axis>, typename X::value_type, Order::shape>(x, order);
}

}  // namespace detail

/// The int32 positions that would sort `x`. Equal elements keep their order, and NaN comes last.
template <int Axis = -1, Expression X>
constexpr auto argsort(const X& x) {
  constexpr int axis = detail::AxisOf<Axis, typename X::Sizes>::value;
  return detail::sorted_positions<axis, X::shape[axis], false>(x);
}

/// `x` in ascending order, with NaN last.
template <int Axis = -1, Expression X>
constexpr auto sort(const X& x) {
  const typename X::Evaluated& values = x;
  return detail::reordered<detail::AxisOf<Axis, typename X::Sizes>::value>(values, argsort<Axis>(values));
}

/// The pair of the `K` largest values along the last axis, largest first, and their int32 positions. Of equal values
/// the earlier comes first, and NaN is the largest.
template <Index K, Expression X>
constexpr auto top_k(const X& x) {
  constexpr int axis = detail::AxisOf<-1, typename X::Sizes>::value;
  constexpr bool fits = K >= 1 && K <= X::shape[axis];
  static_assert(fits, "weft: top_k needs a K from 1 to the size of the last axis");
  const typename X::Evaluated& values = x;
  const Tensor positions = detail::sorted_positions<axis, fits ? K : 1, true>(values);
  return std::pair(eval(detail::reordered<axis>(values, positions)), positions);
}

/// Each element summed with those before it. The element type is that of `sum(x)`.
template <int Axis, Expression X>
constexpr auto cumsum(const X& x) {
  using T = detail::SumOf<X>;
  return detail::make_expression<detail::CumulativeSumRule<detail::AxisOf<Axis, typename X::Sizes>::value, T>, T,
                                 X::shape>(x);
}

}  // namespace weft
