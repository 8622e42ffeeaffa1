// Element-wise primitives: an open set of types that a graph refers to by number.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>

#include "weft/ir/graph.hpp"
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

constexpr std::int64_t hash_of(std::string_view name) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  return static_cast<std::int64_t>(hash >> 1);
}

// A node is a value, so it cannot hold a type. `Enrolled<Op>` defines the friend that `PrimitiveKey<id>` declares,
// and that friend's return type leads from the id back to `Op`.
#ifdef __NVCC__
#pragma nv_diag_suppress 1301
#endif
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif
template <std::int64_t Id>
struct PrimitiveKey {
  friend constexpr auto weft_primitives_need_distinct_names(PrimitiveKey);
};
#pragma GCC diagnostic pop
#ifdef __NVCC__
#pragma nv_diag_default 1301
#endif

template <class Op>
struct Enrolled {
  static constexpr std::int64_t id = hash_of(Op::name);
  static_assert(std::is_empty_v<PrimitiveKey<id>>);  // g++ 12 must see the declaration before the definition.
  static constexpr const char* name = std::string_view(Op::name).data();
  friend constexpr auto weft_primitives_need_distinct_names(PrimitiveKey<hash_of(Op::name)> /*key*/) {
    return std::type_identity<Op>{};
  }
};

template <std::int64_t Id>
using PrimitiveWithId = typename decltype(weft_primitives_need_distinct_names(PrimitiveKey<Id>{}))::type;

template <class Op>
constexpr bool is_application(const Node& node) {
  return node.kind == NodeKind::apply && node.a == Enrolled<Op>::id;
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
  Node node{NodeKind::apply, Predicate<Op> ? DType::boolean : last.type(), 0, sizeof...(I), {x.id...},
            Enrolled<Op>::id};
  node.name = Enrolled<Op>::name;
  if constexpr (Differentiable<Op, Var, Each<Var, I>...>) {
    node.b = 1;
    node.pullback = pull_back<Op, I...>;
  }
  for (const Var& input : inputs) {
    // A plain number meets halves as a float, and the result is a half.
    if (!Predicate<Op> && input.type() != compute_type(input.type())) node.type = input.type();
    const int shape = graph[input.id].shape;
    if (node.shape == 0) node.shape = shape;
    if (shape == 0 || shape == node.shape) continue;
    node.shape = graph.intern(broadcast_shape(graph.shape(node.shape), graph.shape(shape)));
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

/// `y`, which `grad` differentiates with respect to `xs` by `pullback`, and not by the nodes that made it.
template <class... Xs>
constexpr Var with_derivative(std::string_view name, Pullback pullback, const Var& y, const Xs&... xs) {
  Node node{NodeKind::custom, y.type(), y.node().shape, 1 + sizeof...(Xs), {y.id, xs.id...}, hash_of(name)};
  node.pullback = pullback;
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
