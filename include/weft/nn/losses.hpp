// Losses. Each gives one value for each example or element, for `mean` or `global_mean` to average.
#pragma once

#include <string_view>

#include "weft/ops/check.hpp"
#include "weft/ops/softmax.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

/// Zero for odds under exp(-70), or exp(-600) in double. In a gradient they would turn subnormal in the products that
/// follow, which slows many processors severalfold.
struct UnlessFaintOp {
  static constexpr std::string_view name = "unless_faint";
  static constexpr Accepts accepts = Accepts::floats;
  WEFT_INLINE static auto value(auto odds) {
    return where(abs(odds) < (sizeof(odds[0]) == sizeof(float) ? 3.975e-31 : 2.65e-261), 0, odds);
  }
  static constexpr auto derivative(auto g, auto /*y*/, auto /*odds*/) { return g; }
};

/// Of logits whose classes are along `Axis`, the last.
template <int Axis>
class CrossEntropyRule {
 public:
  static constexpr Var lower(Graph& /*graph*/, const Var& logits, const Var& labels) {
    const Shape shape = logits.shape();
    const Var label = build::reshape(build::check(labels, shape[Axis], Checked::label), shape.with(Axis, 1));
    const Var wide = build::widen(logits);
    const Terms terms = terms_of(wide, label);
    // Selecting the label's score, instead of indexing it, keeps the loss and its gradient within row kernels.
    const Var loss = elementwise<LogTotalOp>(terms.rivals) - Rows::total(where(terms.is_label, terms.gaps, 0));
    return build::reshape(build::with_derivative("cross_entropy", pull_back, loss, wide, label), labels.shape());
  }

 private:
  using Rows = Softmax<1U << Axis>;

  struct Terms {
    Var is_label;
    Var gaps;
    Var excess;  ///< The odds, less 1 for the label. A loss is small only if its label is the top, where this is 0.
    Var rivals;  ///< Their sum.
  };

  static constexpr Terms terms_of(const Var& logits, const Var& label) {
    const Var is_label = build::coordinate(*logits.graph, logits.shape(), Axis) == label;
    const Var gaps = Rows::gaps(logits);
    const Var excess = elementwise<OddsOp>(gaps) - build::cast(is_label, logits.type());
    return {is_label, gaps, excess, elementwise<RivalsOp>(Rows::total(excess), Rows::top(logits))};
  }

  /// The probabilities less 1 for the label, with that 1 taken out before it can cancel.
  static constexpr void pull_back(const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
    const Terms terms = terms_of(x[0], x[1]);
    const Var surplus = terms.excess - where(terms.is_label, terms.rivals, 0);
    const Var slope = elementwise<UnlessFaintOp>(surplus) * (1 / (1 + terms.rivals));
    cotangents[0] = g * build::with_derivative("cross_entropy_slope", Rows::pull_back_as_probabilities, slope, x[0]);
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
    return detail::make_expression<detail::CrossEntropyRule<Labels::rank>, T, Labels::shape>(logits, labels);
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
