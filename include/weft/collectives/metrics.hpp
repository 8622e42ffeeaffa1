// Streaming metrics: a step updates them with no collective, and `strategy.read` gives the exact whole.
//
//     auto accuracy = strategy.local_variable(metrics::Accuracy{});
//     ... accuracy.update(model(batch.image), batch.label, batch.valid);  // in a step
//     double fraction = strategy.read(accuracy).result();
//
// A mask or weights match the leading axes of the values. Where they are 0 the value is ignored, even if it is NaN.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/collectives/variables.hpp"
#include "weft/tensor/leading.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

template <class T>
using Tally = SyncOnRead<Tensor<T>, Sum>;

/// Adds the weighted sum of `values` to `total`.
template <class T, class Values, class Weights>
constexpr void tally(Tally<T>& total, const Values& values, const Weights& weights) {
  refuse_adding_copies(total.value, values, weights);
  if constexpr (std::is_same_v<typename Weights::value_type, bool>) {
    add_to(total.value, sum(where(leading<Values>(weights), cast<T>(values), 0)));
  } else {
    const auto spread = cast<T>(leading<Values>(weights));
    add_to(total.value, sum(where(spread != 0, spread * cast<T>(values), 0)));
  }
}

/// Adds the weight of all the elements of `Values` to `total`.
template <class Values, class T, class Weights>
constexpr void tally_weights(Tally<T>& total, const Weights& weights) {
  add_to(total.value, sum(cast<T>(weights)) * (Values::shape.size() / Weights::shape.size()));
}

}  // namespace detail

namespace metrics {

/// The sum of values, masked or weighted. `T` is `double`, or `std::int64_t` for integers.
template <class T = double>
struct Sum {
  detail::Tally<T> total;

  template <Expression Values, Expression Weights>
  constexpr void update(const Values& values, const Weights& weights) {
    static_assert(
        FloatElement<T> || !(FloatElement<typename Values::value_type> || FloatElement<typename Weights::value_type>),
        "weft: an integer Sum cannot take floats; use metrics::Sum<double>");
    detail::tally(total, values, weights);
  }
  constexpr void update(const Expression auto& values) { update(values, full<bool>(true)); }

  T result() const { return total.value.item(); }
};

/// How many flags were true, when it is updated with bool.
using Count = Sum<std::int64_t>;

/// The mean of values, masked or weighted: 0 while there are none.
struct Mean {
  detail::Tally<double> total;
  detail::Tally<double> weight;

  template <Expression Values, Expression Weights>
  constexpr void update(const Values& values, const Weights& weights) {
    detail::tally(total, values, weights);
    detail::tally_weights<Values>(weight, weights);
  }
  constexpr void update(const Expression auto& values) { update(values, full<bool>(true)); }

  /// The sum of the weights, which with a mask is the number of values.
  double count() const { return weight.value.item(); }
  double result() const { return count() == 0 ? 0 : total.value.item() / count(); }
};

/// The fraction of predictions that equal their labels: 0 while there are none.
struct Accuracy {
  detail::Tally<std::int64_t> correct;
  detail::Tally<std::int64_t> seen;

  /// `predictions` are classes with the shape of `labels`, or scores with one more axis, the last.
  template <Expression Predictions, Expression Labels, Expression Mask>
  constexpr void update(const Predictions& predictions, const Labels& labels, const Mask& mask) {
    static_assert(std::is_same_v<typename Mask::value_type, bool>,
                  "weft: the mask of Accuracy is bool; for weights, use metrics::Mean of predictions == labels");
    if constexpr (Predictions::rank == Labels::rank + 1) {
      // Labels of 8 bits, or halves, could not tell every class from the others.
      using Class = std::conditional_t<FloatElement<typename Labels::value_type>, double, std::int64_t>;
      update(cast<Class>(argmax<-1>(predictions)), cast<Class>(labels), mask);
    } else {
      static_assert(Predictions::shape == Labels::shape, "weft: Accuracy needs one prediction for each label");
      detail::tally(correct, predictions == labels, mask);
      detail::tally_weights<Labels>(seen, mask);
    }
  }
  constexpr void update(const Expression auto& predictions, const Expression auto& labels) {
    update(predictions, labels, full<bool>(true));
  }

  std::int64_t count() const { return seen.value.item(); }
  double result() const {
    return count() == 0 ? 0 : static_cast<double>(correct.value.item()) / static_cast<double>(count());
  }
};

/// The fraction of labels that are among the `K` highest of their scores [..., classes]. Of equal scores the earlier
/// ranks higher, as in `argmax`. A label whose score is NaN, or that is no class, is wrong.
template <Index K>
struct TopKAccuracy {
  static_assert(K >= 1, "weft: TopKAccuracy needs a K of 1 or more");

  Mean hits;

  template <Expression Scores, Expression Labels, Expression Mask>
  constexpr void update(const Scores& scores, const Labels& labels, const Mask& mask) {
    static_assert(Scores::rank == Labels::rank + 1 && Scores::shape.axes(0, Labels::rank) == Labels::shape &&
                      IntegerElement<typename Labels::value_type>,
                  "weft: TopKAccuracy needs scores [..., classes] and integer labels [...]");
    const Tensor offset =
        iota<std::int64_t, Scores::shape[Labels::rank]>() - detail::leading<Scores>(cast<std::int64_t>(labels));
    const Tensor own = detail::leading<Scores>(sum<-1>(where(offset == 0, scores, 0)));
    const Tensor ahead = sum<-1>(cast<std::int32_t>(where(offset < 0, !(scores < own), !(scores <= own))));
    hits.update(any<-1>((offset == 0) & (scores == own)) & (ahead < K), mask);
  }
  constexpr void update(const Expression auto& scores, const Expression auto& labels) {
    update(scores, labels, full<bool>(true));
  }

  double count() const { return hits.count(); }
  double result() const { return hits.result(); }
};

}  // namespace metrics
}  // namespace weft
