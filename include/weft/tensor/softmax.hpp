// Softmax and its logarithm. The planner makes each one kernel along the last axis.
#pragma once

#include "weft/ops/softmax.hpp"
#include "weft/tensor/composite.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

template <AxisSet Axes, bool Logarithm>
struct SoftmaxRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) {
    const Var wide = build::widen(x);
    return build::cast(Logarithm ? Softmax<Axes>::log_probabilities(wide) : Softmax<Axes>::probabilities(wide),
                       x.type());
  }
};

template <int Axis, bool Logarithm, class X>
constexpr auto softmax_along(const X& x) {
  using T = typename X::value_type;
  static_assert(FloatElement<T>, "weft: softmax needs floats; use cast<float>(x)");
  return make_expression<SoftmaxRule<AxesOf<typename X::Sizes, Axis>::value, Logarithm>, T, X::shape>(x);
}

}  // namespace detail

/// exp(x) / sum(exp(x)) along one axis. An entry of -inf gives exactly 0, and so does a whole row of them. A lone +inf
/// gives 1.
template <int Axis = -1, Expression X>
constexpr auto softmax(const X& x) {
  return detail::softmax_along<Axis, false>(x);
}

/// log(softmax(x)), which keeps its digits where the probability is near 0 or 1.
template <int Axis = -1, Expression X>
constexpr auto log_softmax(const X& x) {
  return detail::softmax_along<Axis, true>(x);
}

}  // namespace weft
