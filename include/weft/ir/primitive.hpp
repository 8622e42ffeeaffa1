// Element-wise primitives: an open set of types that a graph refers to by number.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>

#include "weft/ir/build.hpp"
#include "weft/ir/registry.hpp"
#include "weft/tree/tree.hpp"

namespace weft {

/// The element types that a primitive takes.
enum class Accepts : std::uint8_t { floats, integers, numbers, bits, anything };

/// An element-wise operation is a struct with
///  - `name`, which no other primitive has;
///  - `value(x...)`, a constexpr or `WEFT_INLINE` template over lanes, which every back end runs;
///  - optionally `derivative(g, y, x...)`, which gives the cotangent of each `x` from the result `y` and its
///    cotangent `g`: one value, a tuple of them, or `None` where it is zero;
///  - optionally `accepts` (by default `Accepts::numbers`), and `predicate = true` if the result is bool.
template <class Op>
concept Primitive = requires { std::string_view(Op::name); };

namespace detail {

template <class Op>
constexpr Accepts accepted_by() {
  if constexpr (requires { Op::accepts; }) {
    return Op::accepts;
  } else {
    return Accepts::numbers;
  }
}

template <class Op>
concept Predicate = Op::predicate;

template <class Op>
constexpr bool is_application(const Node& node) {
  return node.kind == NodeKind::apply && node.attributes.id == Registered<Op>::id;
}

template <class T, auto>
struct Repeated {
  using Type = T;
};

/// `T`, once for each member of a pack. A plain alias would let nvcc forget the pack.
template <class T, auto Member>
using Each = typename Repeated<T, Member>::Type;

template <class Op, class Result, class... Xs>
concept Differentiable = requires(const Result& y) { Op::derivative(y, y, std::declval<const Xs&>()...); };

template <class Op, std::size_t... I>
constexpr void pull_back(const Var& g, const Var& y, const Var* x, Var* cotangents) {
  const auto keep = [&]<class Result>(std::size_t input, const Result& result) {
    if constexpr (!std::is_same_v<Result, None>) cotangents[input] = result;
  };
  const auto results = Op::derivative(g, y, x[I]...);
  if constexpr (is_tuple<std::remove_const_t<decltype(results)>>) {
    (keep(I, std::get<I>(results)), ...);
  } else {
    keep(0, results);
  }
}

template <class Op, std::size_t... I>
constexpr Var apply(std::index_sequence<I...> /*inputs*/, const Each<Var, I>&... x) {
  const Var inputs[] = {x...};
  const Var& last = inputs[sizeof...(I) - 1];
  Graph& graph = *last.graph;
  Node node{NodeKind::apply,           Predicate<Op> ? DType::boolean : last.type(), 0, sizeof...(I), {x.id...},
            {.id = Registered<Op>::id}};
  node.name = Registered<Op>::name;
  if constexpr (Differentiable<Op, Var, Each<Var, I>...>) {
    node.differentiable = true;
    node.derivative = pull_back<Op, I...>;
  }
  for (const Var& input : inputs) {
    // A plain number meets halves as a float, and the result is a half.
    if (!Predicate<Op> && input.type() != compute_type(input.type())) node.type = input.type();
    const int shape = graph[input.id].shape;
    if (node.shape == 0) node.shape = shape;
    if (shape == 0 || shape == node.shape) continue;
    const Shape common = broadcast_shape(graph.shape(node.shape), graph.shape(shape));
    if (!broadcasts_to(graph.shape(shape), common))
      refuse("weft: a rule combined values whose shapes do not broadcast");
    node.shape = graph.intern(common);
  }
  return graph.add(node);
}

/// Numbers take the type of `like`.
template <class X>
constexpr Var as_var(const X& x, const Var& like) {
  if constexpr (Number<X>) {
    return like.graph->constant(like.type(), x);
  } else {
    return x;
  }
}

namespace build {

/// `y`, which `grad` differentiates with respect to `xs` by `derivative`, and not by the nodes that made it.
template <class... Xs>
constexpr Var with_derivative(std::string_view name, Derivative derivative, const Var& y, const Xs&... xs) {
  Node node{NodeKind::custom, y.type(), y.node().shape, 1 + sizeof...(Xs), {y.id, xs.id...}, {.id = hash_of(name)}};
  node.derivative = derivative;
  return y.graph->add(node);
}

}  // namespace build
}  // namespace detail

/// `elementwise` within a derivative, where the operands are nodes. Tensors have their own.
template <Primitive Op, class... Xs>
  requires(std::is_same_v<Xs, detail::Var> || ...)
constexpr detail::Var elementwise(const Xs&... xs) {
  detail::Var last;
  const auto note = [&]<class X>(const X& x) {
    if constexpr (std::is_same_v<X, detail::Var>) last = x;
  };
  (note(xs), ...);
  return detail::apply<Op>(std::index_sequence_for<Xs...>{}, detail::as_var(xs, last)...);
}

/// What `elementwise<Op>(xs...)` gives. A function that a derivative leads back to cannot leave its type to `auto`.
template <class Op, class... Xs>
using Applied = decltype(elementwise<Op>(std::declval<const Xs&>()...));

}  // namespace weft
