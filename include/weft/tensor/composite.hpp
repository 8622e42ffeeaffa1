// Composites: functions of tensors that count as one operation, and may bring their own derivative.
#pragma once

#include <tuple>
#include <utility>

#include "weft/tensor/elementwise.hpp"

namespace weft {
namespace detail {

struct StopGradientRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return build::stop_gradient(x); }
};

template <class F, class... Xs>
struct CompositeRule {
  using Result = typename decltype(F::value(std::declval<const Xs&>()...))::Evaluated;

  static constexpr Var lower(Graph& graph, const Each<Var, sizeof(Xs)>&... xs) {
    const Var y = Internals::var(F::value(Internals::make<Xs>(xs)...), graph);
    if constexpr (Differentiable<F, Result, Xs...>) {
      static_assert(sizeof...(Xs) < max_inputs, "weft: a composite with its own derivative has at most three operands");
      return build::with_derivative(F::name, derivative_over(std::index_sequence_for<Xs...>{}), y, xs...);
    } else {
      return y;
    }
  }

  template <std::size_t... I>
  static constexpr Derivative derivative_over(std::index_sequence<I...> /*operands*/) {
    return pull_back<I...>;
  }

  template <std::size_t... I>
  static constexpr void pull_back(const Var& g, const Var& y, const Var* x, Var* cotangents) {
    const auto results =
        F::derivative(Internals::make<Result>(g), Internals::make<Result>(y), Internals::make<Xs>(x[I])...);
    if constexpr (is_tuple<std::remove_const_t<decltype(results)>>) {
      ((cotangents[I] = cotangent_of<Xs>(std::get<I>(results), *g.graph)), ...);
    } else {
      cotangents[0] = cotangent_of<typename Nth<0, Xs...>::Type>(results, *g.graph);
    }
  }

  template <class X, class Cotangent>
  static constexpr Var cotangent_of(const Cotangent& cotangent, Graph& graph) {
    if constexpr (std::is_same_v<Cotangent, None>) {
      return {};
    } else {
      static_assert(std::is_same_v<typename Cotangent::Evaluated, X>,
                    "weft: a derivative must have the shape and element type of its operand");
      return Internals::var(cotangent, graph);
    }
  }
};

}  // namespace detail

/// Applies a composite: a struct with a static constexpr `value(x...)` on tensors. An operand that it uses twice is
/// evaluated once. With a `name` and a `derivative(g, y, x...)`, shaped as a primitive's is, `grad` uses that instead
/// of looking inside.
template <class F, Expression... Xs>
constexpr auto composite(const Xs&... xs) {
  using Rule = detail::CompositeRule<F, typename Xs::Evaluated...>;
  return detail::make_expression<Rule, typename Rule::Result::value_type, Rule::Result::shape>(xs...);
}

/// The value of `x`, which `grad` treats as a constant.
template <Expression X>
constexpr auto stop_gradient(const X& x) {
  return detail::make_expression<detail::StopGradientRule, typename X::value_type, X::shape>(x);
}

}  // namespace weft
