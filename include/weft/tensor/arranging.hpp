// Stacking, splitting and reordering tensors, and padding them with their own elements.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "weft/ops/take.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace padding {

struct Reflect {
  static constexpr detail::Var source(const detail::Var& place, Index length) {
    if (length == 1) return place * 0;
    const detail::Var folded = place % (2 * (length - 1));
    return minimum(folded, 2 * (length - 1) - folded);
  }
};
/// For `pad`: a mirror image of the tensor, which does not repeat its end.
inline constexpr Reflect reflect{};

struct Edge {
  static constexpr detail::Var source(const detail::Var& place, Index length) { return clip(place, 0, length - 1); }
};
/// For `pad`: copies of the nearest element.
inline constexpr Edge edge{};

}  // namespace padding

namespace detail {

constexpr Var places(Graph& graph, Index count) { return build::iota(graph, counter_type(2 * count), {1, {count}}); }

template <int Axis, Index Before, Index After, class Mode>
struct SelfPadRule {
  static constexpr Var lower(Graph& graph, const Var& x) {
    const Index length = x.shape()[Axis];
    return build::take(x, Mode::source(places(graph, Before + length + After) - Before, length), Axis);
  }
};

/// A flip is its own transpose, which spares its gradient a scatter.
template <int Axis>
struct FlipRule {
  static constexpr Var lower(Graph& graph, const Var& x) {
    const Index length = x.shape()[Axis];
    return build::with_derivative("flip", pull_back, build::take(x, length - 1 - places(graph, length), Axis), x);
  }

  static constexpr void pull_back(const Var& g, const Var& /*y*/, const Var* /*x*/, Var* cotangents) {
    cotangents[0] = lower(*g.graph, g);
  }
};

template <int Axis, Index Shift>
struct RollRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) {
    const Index length = x.shape()[Axis];
    const Index cut = length - (Shift % length + length) % length;
    return cut == length ? x
                         : build::concatenate(build::slice(x, Axis, cut, length), build::slice(x, Axis, 0, cut), Axis);
  }
};

/// Each tensor is repeated along the new axis, and the coordinate there picks one.
template <int Axis>
struct StackRule {
  static constexpr Var lower(Graph& graph, const auto&... xs) {
    const Var parts[] = {xs...};
    const Shape own = parts[0].shape();
    const Shape shape = own.axes(0, Axis).then(sizeof...(xs)).then(own, Axis, own.rank);
    Var stacked = build::reshape(parts[0], shape.with(Axis, 1));
    for (int i = 1; i < shape[Axis]; ++i)
      stacked =
          where(build::coordinate(graph, shape, Axis) == i, build::reshape(parts[i], shape.with(Axis, 1)), stacked);
    return stacked;
  }
};

template <Shape To, std::size_t... I>
constexpr auto each_reshaped(const auto& parts, std::index_sequence<I...> /*places*/) {
  return std::array{eval(reshape_to<To>(parts[I]))...};
}

}  // namespace detail

/// Lengthens one axis with the tensor's own elements, as `padding::reflect` or `padding::edge` says.
template <int Axis, Index Before, Index After, Expression X, detail::OneOf<padding::Reflect, padding::Edge> Mode>
constexpr auto pad(const X& x, Mode /*mode*/) {
  static_assert(Before >= 0 && After >= 0, "weft: padding cannot be negative; use slice");
  constexpr int axis = detail::AxisOf<Axis, typename X::Sizes>::value;
  return detail::make_expression<detail::SelfPadRule<axis, Before, After, Mode>, typename X::value_type,
                                 X::shape.with(axis, Before + X::shape[axis] + After)>(x);
}

/// Reverses the order along one axis.
template <int Axis, Expression X>
constexpr auto flip(const X& x) {
  return detail::make_expression<detail::FlipRule<detail::AxisOf<Axis, typename X::Sizes>::value>,
                                 typename X::value_type, X::shape>(x);
}

/// Moves each element `Shift` places along one axis. Those that leave one end come in at the other.
template <int Axis, Index Shift, Expression X>
constexpr auto roll(const X& x) {
  return detail::make_expression<detail::RollRule<detail::AxisOf<Axis, typename X::Sizes>::value, Shift>,
                                 typename X::value_type, X::shape>(x);
}

/// Joins tensors of one shape along a new axis, which becomes `Axis` of the result.
template <int Axis = 0, Expression X, Expression... Rest>
constexpr auto stack(const X& x, const Rest&... rest) {
  static_assert((std::is_same_v<typename X::Evaluated, typename Rest::Evaluated> && ...),
                "weft: stack needs tensors of one shape and element type");
  constexpr int axis = detail::AxisOf<Axis, decltype(detail::extents_of<X::shape.then(1)>())>::value;
  constexpr Shape shape = X::shape.axes(0, axis).then(1 + sizeof...(Rest)).then(X::shape, axis, X::rank);
  return detail::make_expression<detail::StackRule<axis>, typename X::value_type, shape>(x, rest...);
}

template <int Axis = 0, Expression X, std::size_t Count>
constexpr auto stack(const std::array<X, Count>& xs) {
  return std::apply([](const auto&... each) { return stack<Axis>(each...); }, xs);
}

/// An array of `Parts` equal slices along one axis.
template <int Axis, Index Parts, Expression X>
constexpr auto split(const X& x) {
  constexpr Index length = X::shape[detail::AxisOf<Axis, typename X::Sizes>::value];
  constexpr bool divides = Parts > 0 && length % (Parts > 0 ? Parts : 1) == 0;
  static_assert(divides, "weft: split needs a number of parts that divides the size of the axis");
  constexpr Index size = divides ? length / Parts : length;
  const typename X::Evaluated& whole = x;
  return [&]<Index... I>(std::integer_sequence<Index, I...>) {
    return std::array{eval(slice<Axis, I * size, (I + 1) * size>(whole))...};
  }(std::make_integer_sequence<Index, length / size>{});
}

/// The inverse of `stack`: `const auto [x, y, z] = unstack(point);`.
template <int Axis = 0, Expression X>
constexpr auto unstack(const X& x) {
  constexpr int axis = detail::AxisOf<Axis, typename X::Sizes>::value;
  return detail::each_reshaped<X::shape.axes(0, axis).then(X::shape, axis + 1, X::rank)>(
      split<axis, X::shape[axis]>(x), std::make_index_sequence<X::shape[axis]>{});
}

}  // namespace weft
