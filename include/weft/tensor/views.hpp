// Operations that rearrange a tensor. They copy nothing: a kernel reads through them.
#pragma once

#include "weft/tensor/axes.hpp"
#include "weft/tensor/creation.hpp"

namespace weft {
namespace detail {

template <class Sizes>
struct ReshapeRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return build::reshape(x, Sizes::shape); }
};

template <std::int64_t Order>
struct TransposeRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return build::transpose(x, {Order}); }
};

template <int Axis, Index Begin, Index End, Index Step>
struct SliceRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) {
    return build::every(build::slice(x, Axis, Begin, End), Axis, Step);
  }
};

template <int Axis, Index Size, Index Stride>
struct WindowRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return build::window(x, Axis, Size, Stride); }
};

template <int Axis, Index Before, Index After>
struct PadRule {
  static constexpr Var lower(Graph& /*graph*/, const auto&... x_and_fill) { return pad(x_and_fill...); }
  static constexpr Var pad(const Var& x, const auto&... fill) { return build::pad(x, Axis, Before, After, fill...); }
};

template <int Axis>
struct ConcatenateRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& a, const Var& b) { return build::concatenate(a, b, Axis); }
};

template <class From, Index... Dims>
constexpr Shape reshaped() {
  [[maybe_unused]] constexpr Index known = (Index{1} * ... * (Dims > 0 ? Dims : 1));
  static_assert((0 + ... + int{Dims == -1}) <= 1, "weft: reshape can work out only one size given as -1");
  using Sizes = Extents<(Dims != -1 ? Dims : From::shape.size() >= known ? From::shape.size() / known : 1)...>;
  static_assert(Sizes::shape.size() == From::shape.size(), "weft: reshape cannot change the number of elements");
  return Sizes::shape;
}

template <class Sizes, int... Axes>
constexpr Permutation permutation() {
  constexpr int rank = Sizes::shape.rank;
  static_assert(AxesOf<Sizes, Axes...>::value == first_axes(rank), "weft: transpose needs each axis once, or none");
  Permutation order;
  int axis = 0;
  (order.set(axis++, AxisOf<Axes, Sizes>::value), ...);
  for (; axis < rank; ++axis) order.set(axis, rank - 1 - axis);
  return order;
}

template <int Axis, class A, class B>
constexpr Shape concatenated() {
  constexpr int axis = AxisOf<Axis, typename A::Sizes>::value;
  static_assert(A::shape.with(axis, 1) == B::shape.with(axis, 1), "weft: concatenate needs equal sizes on other axes");
  static_assert(std::is_same_v<typename A::value_type, typename B::value_type>,
                "weft: these operands have different element types; convert one with cast<T>(x)");
  return A::shape.with(axis, A::shape[axis] + B::shape[axis]);
}

template <Shape S, class X>
constexpr auto reshape_to(const X& x) {
  return make_expression<ReshapeRule<decltype(extents_of<S>())>, typename X::value_type, S>(x);
}

}  // namespace detail

/// The same elements in the same order, with other sizes. One of them may be -1, to be worked out.
template <Index... Dims, Expression X>
constexpr auto reshape(const X& x) {
  return detail::reshape_to<detail::reshaped<typename X::Sizes, Dims...>()>(x);
}

/// Inserts an axis of size 1, which becomes `Axis` of the result.
template <int Axis, Expression X>
constexpr auto expand_dims(const X& x) {
  static_assert(X::rank < max_rank, "weft: a tensor has at most 6 axes");
  constexpr int axis = detail::AxisOf<Axis, decltype(detail::extents_of<X::shape.then(1)>())>::value;
  return detail::reshape_to<X::shape.axes(0, axis).then(1).then(X::shape, axis, X::rank)>(x);
}

template <Index... Dims, Expression X>
constexpr auto broadcast_to(const X& x) {
  static_assert(detail::broadcasts_to(X::shape, Extents<Dims...>::shape), "weft: cannot broadcast to this shape");
  return detail::make_expression<detail::BroadcastRule<Dims...>, typename X::value_type, Extents<Dims...>::shape>(x);
}

/// Axis `i` of the result is axis `Axes[i]` of `x`. With no `Axes`, their order is reversed.
template <int... Axes, Expression X>
constexpr auto transpose(const X& x) {
  constexpr detail::Permutation order = detail::permutation<typename X::Sizes, Axes...>();
  return detail::make_expression<detail::TransposeRule<order.packed>, typename X::value_type, order(X::shape)>(x);
}

template <int First, int Second, Expression X>
constexpr auto swapaxes(const X& x) {
  constexpr auto order = detail::Permutation::swapping(X::rank, detail::AxisOf<First, typename X::Sizes>::value,
                                                       detail::AxisOf<Second, typename X::Sizes>::value);
  return detail::make_expression<detail::TransposeRule<order.packed>, typename X::value_type, order(X::shape)>(x);
}

/// Every `Step`th of positions [Begin, End) of one axis. Negative positions count from its end.
template <int Axis, Index Begin, Index End, Index Step = 1, Expression X>
constexpr auto slice(const X& x) {
  constexpr int axis = detail::AxisOf<Axis, typename X::Sizes>::value;
  constexpr Index begin = Begin < 0 ? Begin + X::shape[axis] : Begin;
  constexpr Index end = End < 0 ? End + X::shape[axis] : End;
  static_assert(0 <= begin && begin < end && end <= X::shape[axis], "weft: the slice is empty or outside its axis");
  static_assert(Step >= 1, "weft: the step of a slice is at least 1; to go backwards, use flip");
  constexpr Shape shape = X::shape.with(axis, begin < end && Step >= 1 ? detail::ceil_div(end - begin, Step) : 1);
  return detail::make_expression<detail::SliceRule<axis, begin, end, Step>, typename X::value_type, shape>(x);
}

/// The whole windows of `Size` that start every `Stride` along one axis. It becomes two: the windows, then their
/// places.
template <int Axis, Index Size, Index Stride = 1, Expression X>
constexpr auto sliding_window(const X& x) {
  constexpr int axis = detail::AxisOf<Axis, typename X::Sizes>::value;
  static_assert(X::rank < max_rank, "weft: a tensor has at most 6 axes");
  constexpr bool fits = Size >= 1 && Stride >= 1 && Size <= X::shape[axis];
  static_assert(fits, "weft: a window needs a size and a stride of at least 1, and must fit in its axis");
  constexpr Shape shape = fits ? detail::window_shape(X::shape, axis, Size, Stride) : X::shape.then(1);
  return detail::make_expression<detail::WindowRule<axis, Size, Stride>, typename X::value_type, shape>(x);
}

/// Lengthens one axis with zeros, or with the number `fill`.
template <int Axis, Index Before, Index After, Expression X, Number... Fill>
  requires(sizeof...(Fill) <= 1)
constexpr auto pad(const X& x, Fill... fill) {
  static_assert(Before >= 0 && After >= 0, "weft: padding cannot be negative; use slice");
  using T = typename X::value_type;
  constexpr int axis = detail::AxisOf<Axis, typename X::Sizes>::value;
  constexpr Shape shape = X::shape.with(axis, Before + X::shape[axis] + After);
  return detail::make_expression<detail::PadRule<axis, Before, After>, T, shape>(x, full<T>(fill)...);
}

/// Joins tensors along an axis that they have.
template <int Axis, Expression A, Expression B, Expression... Rest>
constexpr auto concatenate(const A& a, const B& b, const Rest&... rest) {
  constexpr Shape shape = detail::concatenated<Axis, typename A::Evaluated, typename B::Evaluated>();
  using Rule = detail::ConcatenateRule<detail::AxisOf<Axis, typename A::Sizes>::value>;
  if constexpr (sizeof...(Rest) == 0) {
    return detail::make_expression<Rule, typename A::value_type, shape>(a, b);
  } else {
    return concatenate<Axis>(concatenate<Axis>(a, b), rest...);
  }
}

}  // namespace weft
