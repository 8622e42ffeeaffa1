// Losses. Each gives one value for each example or element, for `mean` or `global_mean` to average.
#pragma once

#include <string_view>

#include "weft/graph/indexing.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

/// exp(score), for a score relative to the best. Odds far too small to change their sum are zero: their gradients would
/// turn subnormal in the products that follow, which slows many processors severalfold.
struct OddsOp : ExpOp {
  static constexpr std::string_view name = "odds";
  WEFT_INLINE static auto value(auto score) {
    return where(score < (sizeof(score[0]) == sizeof(float) ? -70 : -600), 0, exp(score));
  }
};

struct CrossEntropyRule {
  static constexpr Var lower(Graph& graph, const Var& logits, const Var& labels) {
    const Shape shape = logits.shape();
    const int axis = shape.rank - 1;
    const AxisSet classes = 1U << axis;
    const Var label = build::reshape(build::check(labels, shape[axis], Checked::label), shape.with(axis, 1));
    const Var wide = build::cast(logits, compute_type(logits.type()));
    const Var scores = wide - exponent_shift(wide, classes);
    // Selecting the label's score, instead of indexing it, keeps the loss and its gradient within row kernels.
    const Var chosen = where(build::coordinate(graph, shape, axis) == label, scores, 0);
    const Var total = build::reduce(elementwise<OddsOp>(scores), Reduction::sum, classes);
    const Var loss = log(total) - build::reduce(chosen, Reduction::sum, classes);
    return build::reshape(loss, labels.shape());
  }
};

template <class Logits, class Labels>
constexpr bool check_cross_entropy() {
  constexpr bool float_logits = FloatElement<typename Logits::value_type>;
  constexpr bool one_label_a_row = IntegerElement<typename Labels::value_type> && Logits::rank == Labels::rank + 1 &&
                                   Logits::shape.axes(0, Labels::rank) == Labels::shape;
  static_assert(float_logits, "weft: cross_entropy needs float logits");
  static_assert(one_label_a_row,
                "weft: cross_entropy needs logits [..., classes] and integer labels [...]; for one-hot labels, pass "
                "argmax<-1>(labels)");
  return float_logits && one_label_a_row;
}

template <class Prediction, class Target>
constexpr void check_squared_error() {
  static_assert(Prediction::shape == Target::shape, "weft: squared_error needs a prediction and a target of one shape");
}

}  // namespace detail

namespace nn {

/// -log softmax(logits)[label], for logits [..., classes] and integer labels [...]. Halves give a float.
/// A label outside [0, classes) throws.
template <Expression Logits, Expression Labels>
constexpr auto cross_entropy(const Logits& logits, const Labels& labels) {
  if constexpr (detail::check_cross_entropy<typename Logits::Evaluated, typename Labels::Evaluated>()) {
    using T = detail::Compute<typename Logits::value_type>;
    return detail::operation<detail::CrossEntropyRule, T, Labels::shape>(logits, labels);
  } else {
    return mean<-1>(logits);  // Has the type that the caller expects, and so draws no further errors.
  }
}

/// (prediction - target)^2. The shapes must be equal: [N, 1] against [N] would broadcast to a wrong loss.
template <Expression Prediction, Expression Target>
constexpr auto squared_error(const Prediction& prediction, const Target& target) {
  detail::check_squared_error<typename Prediction::Evaluated, typename Target::Evaluated>();
  return square(prediction - target);
}

}  // namespace nn
}  // namespace weft
