// Reading and adding at indices that are known only at run time. An index outside [0, size) throws.
#pragma once

#include "weft/ops/indexing.hpp"
#include "weft/tensor/axes.hpp"
#include "weft/tensor/elementwise.hpp"

namespace weft {
namespace detail {

template <int Axis>
struct TakeRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& table, const Var& indices) {
    return build::take(table, build::check(indices, table.shape()[Axis], Checked::index), Axis);
  }
};

template <int Axis>
struct ScatterAddRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& table, const Var& indices, const Var& updates) {
    const Var checked = build::check(indices, table.shape()[Axis], Checked::index);
    const Var spread = build::broadcast(updates, take_shape(table.shape(), indices.shape(), Axis));
    return table + build::scatter(spread, checked, Axis, table.shape());
  }
};

template <int Axis, class Table, class Indices>
struct Taken {
  static_assert(IntegerElement<typename Indices::value_type>, "weft: indices must be integers");
  static constexpr bool fits = Table::rank - 1 + Indices::rank <= max_rank;
  static_assert(fits, "weft: a tensor has at most 6 axes");
  static constexpr int axis = AxisOf<Axis, typename Table::Sizes>::value;
  static constexpr Shape shape = fits ? take_shape(Table::shape, Indices::shape, axis) : Shape{};
};

}  // namespace detail

/// The slices of `table` at `indices` along one axis, which gives way to all the axes of `indices`.
template <int Axis = 0, Expression Table, Expression Indices>
constexpr auto take(const Table& table, const Indices& indices) {
  using Result = detail::Taken<Axis, typename Table::Evaluated, typename Indices::Evaluated>;
  return detail::operation<detail::TakeRule<Result::axis>, typename Table::value_type, Result::shape>(table, indices);
}

/// `table`, with `updates` added where `take` would read. An index that repeats adds each time.
template <int Axis = 0, Expression Table, Expression Indices, Expression Updates>
constexpr auto scatter_add(const Table& table, const Indices& indices, const Updates& updates) {
  using Spread = detail::Taken<Axis, typename Table::Evaluated, typename Indices::Evaluated>;
  using T = typename Table::value_type;
  static_assert(detail::broadcasts_to(Updates::shape, Spread::shape),
                "weft: the updates must broadcast to the shape of take(table, indices)");
  static_assert(std::is_same_v<T, typename Updates::value_type> && !std::is_same_v<T, bool>,
                "weft: the table and the updates must be numbers of one element type");
  return detail::operation<detail::ScatterAddRule<Spread::axis>, T, Table::shape>(table, indices, updates);
}

}  // namespace weft
