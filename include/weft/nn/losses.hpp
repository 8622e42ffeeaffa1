// Losses. Each gives one value for each example or element, for `mean` or `global_mean` to average.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "weft/nn/activations.hpp"
#include "weft/ops/check.hpp"
#include "weft/ops/softmax.hpp"
#include "weft/ops/take.hpp"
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
///
/// A short row stays in one kernel, whose passes share their terms. A long one takes several kernels, so each computes
/// its own terms from the logits, and nothing else of their size is stored but the gradient, which takes their place.
template <int Axis>
class CrossEntropyRule {
 public:
  static constexpr Var lower(Graph& /*graph*/, const Var& logits, const Var& labels) {
    const Var label = checked(logits, labels);
    const Var wide = build::widen(logits);
    // Selecting the label's score, instead of indexing it, keeps the loss and its gradient within row kernels.
    // It also works on logits that are split by class.
    const Var own_gap =
        is_long(wide) && !logits.graph->has_layouts
            ? elementwise<GapOp>(build::take_along_axis(wide, label, Axis, label.shape()), Rows::top(wide))
            : Rows::total(where(is_label(wide, label), gaps(wide), 0));
    const Var loss = elementwise<LogTotalOp>(rivals(wide, label)) - own_gap;
    return build::reshape(build::with_derivative("cross_entropy", pull_back, loss, wide, label), labels.shape());
  }

  /// The cross-entropy against a uniform distribution, from the terms of that against the labels.
  static constexpr Var against_uniform(const Var& logits, const Var& labels) {
    const Var label = checked(logits, labels);
    const Var wide = build::widen(logits);
    const Var loss = elementwise<LogTotalOp>(rivals(wide, label)) - Rows::total(gaps(wide)) / wide.shape()[Axis];
    return build::reshape(build::with_derivative("uniform_cross_entropy", pull_back_uniform, loss, wide, label),
                          labels.shape());
  }

 private:
  using Rows = Softmax<1U << Axis>;

  static constexpr Var checked(const Var& logits, const Var& labels) {
    return build::reshape(build::check(labels, logits.shape()[Axis], Checked::label), logits.shape().with(Axis, 1));
  }

  static constexpr bool is_long(const Var& logits) { return logits.shape()[Axis] > longest_reduction; }

  /// In a long row, what is computed from this is not merged with any earlier term.
  static constexpr Var afresh(const Var& x, const Var& logits) { return is_long(logits) ? build::opaque(x) : x; }

  static constexpr Var gaps(const Var& logits) { return elementwise<GapOp>(afresh(logits, logits), Rows::top(logits)); }
  static constexpr Var is_label(const Var& logits, const Var& label) {
    return build::coordinate(*logits.graph, logits.shape(), Axis) == afresh(label, logits);
  }

  /// The sum of the odds, less 1 for the label. A loss is small only if its label is the top, where that term is 0.
  static constexpr Var rivals(const Var& logits, const Var& label) {
    const Var chosen = build::coordinate(*logits.graph, logits.shape(), Axis) == label;
    return elementwise<RivalsOp>(Rows::total(Rows::odds(logits) - build::cast(chosen, logits.type())),
                                 Rows::top(logits));
  }

  /// The probabilities less 1 for the label, with that 1 taken out before it can cancel.
  static constexpr Var slope(const Var& logits, const Var& label) {
    const Var chosen = is_label(logits, label);
    const Var others = rivals(logits, label);
    const Var surplus =
        elementwise<OddsOp>(gaps(logits)) - build::cast(chosen, logits.type()) - where(chosen, others, 0);
    const Var value = elementwise<UnlessFaintOp>(surplus) * (1 / (1 + others));
    return build::with_derivative("cross_entropy_slope", Rows::pull_back_as_probabilities, value, logits);
  }

  static constexpr void pull_back(const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
    cotangents[0] = g * slope(x[0], x[1]);
  }

  static constexpr void pull_back_uniform(const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
    const double even = 1 / static_cast<double>(x[0].shape()[Axis]);
    cotangents[0] = g * (slope(x[0], x[1]) + build::cast(is_label(x[0], x[1]), x[0].type()) - even);
  }
};

/// With the labels mixed with a uniform distribution, whose weight is `smoothing`. A term of weight 0 is 0 even if its
/// logit is minus infinity.
template <int Axis>
struct SoftCrossEntropyRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& logits, const Var& labels, const Var& smoothing) {
    const Shape shape = logits.shape();
    const Var weights = build::widen(labels) * (1 - smoothing) + smoothing / shape[Axis];
    const Var terms = TimesOp::times(weights, Softmax<1U << Axis>::log_probabilities(build::widen(logits)));
    return -build::reshape(Softmax<1U << Axis>::total(terms), shape.axes(0, Axis));
  }
};

/// `ignored` counts only if it `ignores`.
template <int Axis>
struct SmoothedCrossEntropyRule {
  static constexpr Var lower(Graph& graph, const Var& logits, const Var& labels, const Var& smoothing,
                             const Var& ignores, const Var& ignored) {
    const Var is_ignored = ignores & (build::cast(labels, DType::i64) == ignored);
    const Var counted = where(is_ignored, 0, labels);
    const Var own = CrossEntropyRule<Axis>::lower(graph, logits, counted);
    const Var uniform = CrossEntropyRule<Axis>::against_uniform(logits, counted);
    return where(is_ignored, 0, TimesOp::times(1 - smoothing, own) + where(smoothing > 0, smoothing * uniform, 0));
  }
};

struct BinaryCrossEntropyRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& logits, const Var& targets) {
    const Var x = build::widen(logits);
    const Var t = build::cast(targets, x.type());
    return TimesOp::times(t, softplus(-x)) + TimesOp::times(1 - t, softplus(x));
  }
};

struct HuberRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& error, const Var& delta) {
    return where(abs(error) <= delta, square(error) * 0.5, delta * (abs(error) - delta * 0.5));
  }
};

template <class Logits, class Labels>
concept AreSoftLabels = FloatElement<typename Labels::value_type> && Logits::rank > 0 &&
                        std::is_same_v<typename Logits::Evaluated, typename Labels::Evaluated>;

template <class Logits, class Labels>
constexpr bool check_cross_entropy() {
  constexpr bool float_logits = FloatElement<typename Logits::value_type>;
  constexpr bool one_label_a_row = IntegerElement<typename Labels::value_type> && Logits::rank == Labels::rank + 1 &&
                                   Logits::shape.axes(0, Labels::rank) == Labels::shape;
  static_assert(float_logits, "weft: cross_entropy needs float logits");
  static_assert(one_label_a_row,
                "weft: cross_entropy needs logits [..., classes] and integer labels [...], or probabilities of the "
                "logits' shape and type");
  return float_logits && one_label_a_row;
}

template <class Prediction, class Target>
constexpr void check_same_shape() {
  static_assert(Prediction::shape == Target::shape, "weft: this loss needs a prediction and a target of one shape");
}

}  // namespace detail

namespace nn {

/// The options of `cross_entropy`.
struct Labelling {
  double smoothing = 0;  ///< The weight, from 0 to 1, of a uniform distribution that is mixed into each label.
  std::optional<std::int64_t> ignore = std::nullopt;  ///< An integer label whose loss and gradient are 0, such as -100.
};

/// The cross-entropy of `softmax(logits)` against integer labels, or against probabilities of the logits' shape.
template <Expression Logits, Expression Labels>
constexpr auto cross_entropy(const Logits& logits, const Labels& labels, const Labelling& options) {
  using T = detail::Compute<typename Logits::value_type>;
  if (!(options.smoothing >= 0 && options.smoothing <= 1)) detail::refuse("weft: label smoothing must be from 0 to 1");
  const auto smoothing = detail::scalar<T>(options.smoothing);
  if constexpr (detail::AreSoftLabels<Logits, Labels>) {
    if (options.ignore) detail::refuse("weft: only an integer label can be ignored; give that row probabilities of 0");
    return detail::make_expression<detail::SoftCrossEntropyRule<Logits::rank - 1>, T,
                                   Logits::shape.axes(0, Logits::rank - 1)>(logits, labels, smoothing);
  } else if constexpr (detail::check_cross_entropy<typename Logits::Evaluated, typename Labels::Evaluated>()) {
    return detail::make_expression<detail::SmoothedCrossEntropyRule<Labels::rank>, T, Labels::shape>(
        logits, labels, smoothing, detail::scalar<bool>(options.ignore.has_value()),
        detail::scalar<std::int64_t>(options.ignore.value_or(0)));
  } else {
    return mean<-1>(logits);
  }
}

/// -log softmax(logits)[label], for logits [..., classes] and integer labels [...]. Halves give a float.
/// A label outside [0, classes) throws. The labels may also be probabilities, of the logits' shape and type.
template <Expression Logits, Expression Labels>
constexpr auto cross_entropy(const Logits& logits, const Labels& labels) {
  if constexpr (detail::AreSoftLabels<Logits, Labels>) {
    return cross_entropy(logits, labels, Labelling{});
  } else if constexpr (detail::check_cross_entropy<typename Logits::Evaluated, typename Labels::Evaluated>()) {
    using T = detail::Compute<typename Logits::value_type>;
    return detail::make_expression<detail::CrossEntropyRule<Labels::rank>, T, Labels::shape>(logits, labels);
  } else {
    return mean<-1>(logits);  // Has the type that the caller expects, and so draws no further errors.
  }
}

/// (prediction - target)^2. The shapes must be equal: [N, 1] against [N] would broadcast to a wrong loss.
template <Expression Prediction, Expression Target>
constexpr auto squared_error(const Prediction& prediction, const Target& target) {
  detail::check_same_shape<typename Prediction::Evaluated, typename Target::Evaluated>();
  return square(prediction - target);
}

/// Half the squared error where that error is at most `delta`, and growing linearly beyond.
template <Expression Prediction, Expression Target>
constexpr auto huber(const Prediction& prediction, const Target& target, double delta = 1) {
  using T = typename Prediction::value_type;
  static_assert(FloatElement<T>,
                "weft: this operation needs floats; use cast<float>(x), or floor_divide to divide integers");
  detail::check_same_shape<typename Prediction::Evaluated, typename Target::Evaluated>();
  if (!(delta > 0)) detail::refuse("weft: the delta of huber must be positive");
  return detail::make_expression<detail::HuberRule, T, Prediction::shape>(prediction - target,
                                                                          detail::scalar<T>(delta));
}

/// The cross-entropy of `sigmoid(logits)` against targets of the same shape: bool, or from 0 to 1. Halves give a float.
template <Expression Logits, Expression Targets>
constexpr auto binary_cross_entropy(const Logits& logits, const Targets& targets) {
  static_assert(FloatElement<typename Logits::value_type>, "weft: cross_entropy needs float logits");
  detail::check_same_shape<typename Logits::Evaluated, typename Targets::Evaluated>();
  return detail::make_expression<detail::BinaryCrossEntropyRule, detail::Compute<typename Logits::value_type>,
                                 Logits::shape>(logits, targets);
}

}  // namespace nn
}  // namespace weft
