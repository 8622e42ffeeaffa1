// Batch normalization, with statistics over the batches of all replicas.
#pragma once

#include <type_traits>

#include "weft/nn/deviation.hpp"
#include "weft/nn/mode.hpp"
#include "weft/ops/collective.hpp"
#include "weft/tensor/composite.hpp"
#include "weft/tensor/frozen.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

/// Sums a part of a batch's statistics over the replicas that have other rows: those along which `rows` varies and
/// the layer's `own` leaf does not.
struct BatchTotalRule {
  static constexpr Var lower(Graph& graph, const Var& part, const Var& rows, const Var& own) {
    graph.wants_replicas = true;
    return build::all_reduce(part, Reduction::sum, rows.varying() & ~own.varying());
  }
};

}  // namespace detail

namespace nn {

/// Normalizes each channel of [rows, ..., Channels]. `Training` uses the batch's statistics and moves the running ones
/// towards them by `Momentum`, so it needs a model that is not const. `Evaluation` uses the running ones.
template <Index Channels, FloatElement T = float, double Epsilon = 1e-5, double Momentum = 0.1>
struct BatchNorm {
  using Vector = Tensor<T, Channels>;

  Vector scale = detail::tensor_of_ones<T, Channels>();
  Vector shift;
  Frozen<Vector> running_mean;
  Frozen<Vector> running_variance = {detail::tensor_of_ones<T, Channels>()};

  /// `valid` marks the rows that count, as a padded batch needs.
  template <Expression X, Expression Valid>
  constexpr auto operator()(const X& x, const Training& /*mode*/, const Valid& valid) {
    static_assert(X::rank >= 2 && X::shape[X::rank - 1] == Channels, "weft: BatchNorm takes [rows, ..., Channels]");
    constexpr Index rows = X::shape[0];
    constexpr Index places = X::shape.size() / rows / Channels;
    const auto kept = reshape<rows, 1, 1>(broadcast_to<rows>(valid));
    const Tensor all = reshape<rows, places, Channels>(widened(x));
    const Tensor real = where(kept, stop_gradient(all), 0);
    const auto total = [&]<class Part>(const Part& part) {
      return eval(detail::make_expression<detail::BatchTotalRule, Wide, Part::shape>(part, real, scale));
    };

    const Tensor count = total(sum(cast<Wide>(kept)) * places);
    const Tensor divisor = maximum(count, 1);
    const Tensor unit = elementwise<detail::UnitOp>(total(sum<0, 1>(square(real))), floor);
    // If the plain sum overflows, the values are large enough to be summed in a unit that suits any batch.
    const Tensor plain = total(sum<0, 1>(real)) / divisor;
    const Tensor estimate = where(isfinite(plain), plain, total(sum<0, 1>(real * 0x1p-40)) / divisor * 0x1p40) * unit;
    // From here on, values are in that unit. A second pass subtracts the error of the estimated mean.
    const Tensor near = all * unit - estimate;
    const Tensor missed = total(sum<0, 1>(where(kept, near, 0))) / divisor;
    const Tensor variance = total(sum<0, 1>(where(kept, square(near), 0))) / divisor - square(missed);

    const Vector next_mean = followed(*running_mean, (estimate + missed) * Momentum / unit);
    const Vector next_variance =
        followed(*running_variance, maximum(variance, 0) * (count / (count - 1) * Momentum) / unit / unit);
    // A batch of one value has no variance, and one that overflows no finite variance. Neither updates the statistics.
    const Tensor informs = (count > 1) & isfinite(next_variance);
    running_mean.value = stop_gradient(where(informs, next_mean, *running_mean));
    running_variance.value = stop_gradient(where(informs, next_variance, *running_variance));
    const Tensor inverse = elementwise<detail::InverseDeviationOp>(variance, unit * floor);
    return scaled(detail::reshape_to<X::shape>(near - missed), inverse);
  }
  constexpr auto operator()(const Expression auto& x, const Training& mode) {
    return (*this)(x, mode, full<bool>(true));
  }

  constexpr auto operator()(const Expression auto& x, Evaluation /*mode*/, const auto&... /*valid*/) const {
    // The difference of two halved values cannot overflow.
    const Tensor inverse = elementwise<detail::InverseDeviationOp>(widened(*running_variance), floor);
    return scaled(widened(x) * 0.5 - widened(*running_mean) * 0.5, inverse * 2);
  }

  /// Exists to explain why it is not allowed.
  template <Expression X>
  constexpr X operator()(const X& x, const Training& /*mode*/, const auto&... /*valid*/) const {
    static_assert(detail::never<X>,
                  "weft: in training BatchNorm updates itself; take the model by non-const reference");
    return x;
  }

 private:
  using Wide = detail::Compute<T>;
  static constexpr double floor = detail::deviation_floor<Epsilon>();

  template <class X>
  static constexpr decltype(auto) widened(const X& x) {
    static_assert(std::is_same_v<typename X::value_type, T>,
                  "weft: these operands have different element types; convert one with cast<T>(x)");
    return detail::widened(x);
  }

  constexpr auto scaled(const auto& deviations, const auto& inverse) const {
    return detail::narrowed<T>(deviations * inverse * widened(scale) + widened(shift));
  }

  /// `share` is the batch's statistic times `Momentum`.
  static constexpr auto followed(const Vector& running, const auto& share) {
    return detail::narrowed<T>(widened(running) * (1 - Momentum) + share);
  }
};

}  // namespace nn
}  // namespace weft
