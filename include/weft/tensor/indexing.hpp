// Reading, adding and writing at indices that are known only at run time. An index outside [0, size) throws.
#pragma once

#include "weft/ops/check.hpp"
#include "weft/ops/scatter.hpp"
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
    return build::scatter_add(table, spread, checked, Axis);
  }
};

template <int Axis>
struct ScatterSetRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& table, const Var& indices, const Var& updates) {
    const Var checked = build::check(indices, table.shape()[Axis], Checked::index);
    return build::scatter_set(table, build::broadcast(updates, take_shape(table.shape(), indices.shape(), Axis)),
                              checked, Axis);
  }
};

constexpr Shape shape_along_axis(const Shape& table, const Shape& indices, int axis) {
  return broadcast_shape(table.with(axis, 1), indices);
}

template <int Axis>
struct TakeAlongRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& table, const Var& indices) {
    return build::take_along_axis(table, build::check(indices, table.shape()[Axis], Checked::index), Axis,
                                  shape_along_axis(table.shape(), indices.shape(), Axis));
  }
};

template <Index Classes, class T>
struct OneHotRule {
  static constexpr Var lower(Graph& graph, const Var& labels) {
    const Var checked = build::reshape(build::check(labels, Classes, Checked::label), labels.shape().then(1));
    return build::cast(checked == build::iota(graph, checked.type(), {1, {Classes}}), dtype_of<T>);
  }
};

template <int Axis, Index Size>
struct DynamicSliceRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x, const Var& start) {
    return build::take(x, build::check(start, x.shape()[Axis], Checked::start, Size), Axis, Size);
  }
};

template <int Axis>
struct DynamicUpdateRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x, const Var& update, const Var& start) {
    return build::update_slice(x, update, build::check(start, x.shape()[Axis], Checked::start, update.shape()[Axis]),
                               Axis);
  }
};

/// Where a slice starts, as an expression.
template <class Start>
constexpr decltype(auto) start_of_slice(const Start& start) {
  if constexpr (std::is_integral_v<Start>) {
    return scalar<std::int64_t>(start);
  } else if constexpr (Expression<Start>) {
    static_assert(IntegerElement<typename Start::value_type> && Start::rank == 0,
                  "weft: a slice starts at one integer");
    return start;
  } else {
    static_assert(never<Start>, "weft: a slice starts at one integer");
  }
}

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
  return detail::make_expression<detail::TakeRule<Result::axis>, typename Table::value_type, Result::shape>(table,
                                                                                                            indices);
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
  return detail::make_expression<detail::ScatterAddRule<Spread::axis>, T, Table::shape>(table, indices, updates);
}

/// `table`, with `updates` where `take` would read. Of an index that repeats, the last update stays.
template <int Axis = 0, Expression Table, Expression Indices, Expression Updates>
constexpr auto scatter_set(const Table& table, const Indices& indices, const Updates& updates) {
  using Spread = detail::Taken<Axis, typename Table::Evaluated, typename Indices::Evaluated>;
  using T = typename Table::value_type;
  static_assert(detail::broadcasts_to(Updates::shape, Spread::shape),
                "weft: the updates must broadcast to the shape of take(table, indices)");
  static_assert(std::is_same_v<T, typename Updates::value_type>,
                "weft: these operands have different element types; convert one with cast<T>(x)");
  return detail::make_expression<detail::ScatterSetRule<Spread::axis>, T, Table::shape>(table, indices, updates);
}

/// One element of `table` for each of `indices`, which gives its place along one axis. On the other axes the two
/// broadcast.
template <int Axis, Expression Table, Expression Indices>
constexpr auto take_along_axis(const Table& table, const Indices& indices) {
  constexpr int axis = detail::AxisOf<Axis, typename Table::Sizes>::value;
  constexpr Shape shape = detail::shape_along_axis(Table::shape, Indices::shape, axis);
  static_assert(IntegerElement<typename Indices::value_type>, "weft: indices must be integers");
  static_assert(Indices::rank == Table::rank && detail::broadcasts_to(Indices::shape, shape),
                "weft: take_along_axis needs indices of the table's rank, whose other axes broadcast with the table's");
  return detail::make_expression<detail::TakeAlongRule<axis>, typename Table::value_type, shape>(table, indices);
}

/// A last axis of `Classes` for each label, with 1 at that label and 0 elsewhere. A label out of range throws.
template <Index Classes, Element T = float, Expression Labels>
constexpr auto one_hot(const Labels& labels) {
  static_assert(IntegerElement<typename Labels::value_type>, "weft: indices must be integers");
  return detail::make_expression<detail::OneHotRule<Classes, T>, T, Labels::shape.then(Classes)>(labels);
}

/// `Size` slices of `x` along one axis, from `start` on, which is an integer or an integer tensor of rank 0.
template <int Axis, Index Size, Expression X, class Start>
constexpr auto dynamic_slice(const X& x, const Start& start) {
  constexpr int axis = detail::AxisOf<Axis, typename X::Sizes>::value;
  static_assert(Size > 0 && Size <= X::shape[axis],
                "weft: a dynamic slice must be at least 1 long, and fit in its axis");
  return detail::make_expression<detail::DynamicSliceRule<axis, Size>, typename X::value_type,
                                 X::shape.with(axis, Size)>(x, detail::start_of_slice(start));
}

/// `x`, with `update` where `dynamic_slice` would read. A compiled function writes only that part, if it has no further
/// use for the old `x`.
template <int Axis, Expression X, Expression Update, class Start>
constexpr auto dynamic_update_slice(const X& x, const Update& update, const Start& start) {
  constexpr int axis = detail::AxisOf<Axis, typename X::Sizes>::value;
  static_assert(Update::shape[axis] <= X::shape[axis] && Update::shape.with(axis, X::shape[axis]) == X::shape,
                "weft: an update must have the shape of its tensor, except that it may be shorter along the axis");
  static_assert(std::is_same_v<typename X::value_type, typename Update::value_type>,
                "weft: these operands have different element types; convert one with cast<T>(x)");
  return detail::make_expression<detail::DynamicUpdateRule<axis>, typename X::value_type, X::shape>(
      x, update, detail::start_of_slice(start));
}

}  // namespace weft
