// Layers that normalize the last axis.
#pragma once

#include <type_traits>

#include "weft/nn/deviation.hpp"
#include "weft/tensor/composite.hpp"
#include "weft/tensor/creation.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

/// Normalizes the last axis of floats or doubles, about their mean if `Centres` and otherwise about 0.
template <bool Centres>
class NormalizeRule {
 public:
  static constexpr Var lower(Graph& /*graph*/, const Var& x, const Var& floor) {
    const Spread spread = spread_of(x, floor);
    return build::with_derivative(Centres ? "standardize" : "unit_rms", pull_back, spread.deviations * spread.inverse,
                                  x, floor);
  }

 private:
  /// Both in the row's `unit`.
  struct Spread {
    Var deviations;
    Var inverse;  ///< Of their root mean square, with epsilon.
    Var unit;
  };

  static constexpr Var total(const Var& x) { return build::reduce(x, Reduction::sum, 1U << (x.shape().rank - 1)); }
  static constexpr double width(const Var& x) { return static_cast<double>(x.shape()[x.shape().rank - 1]); }
  static constexpr Var average(const Var& x) { return total(x) * (1 / width(x)); }

  static constexpr Spread spread_of(const Var& x, const Var& floor) {
    const Var fixed = build::stop_gradient(x);
    const Var unit = elementwise<UnitOp>(total(square(fixed)), floor);
    if constexpr (Centres) {
      // A second pass subtracts the error of the estimated mean. Otherwise equal values would get a variance above 0.
      const double room = headroom(x.type(), x.shape()[x.shape().rank - 1]);
      const Var near = x * unit - total(fixed * room) * (1 / room / width(x)) * unit;
      const Var missed = total(near) / width(x);
      const Var variance = (total(square(near)) - total(near) * missed) * (1 / width(x));
      return {near - missed, elementwise<InverseDeviationOp>(variance, floor * unit), unit};
    } else {
      return {x * unit, elementwise<InverseDeviationOp>(average(square(x * unit)), floor * unit), unit};
    }
  }

  /// Needs only the result and two numbers for each row, which the forward pass has.
  static constexpr void pull_back(const Var& g, const Var& y, const Var* x, Var* cotangents) {
    const Spread spread = spread_of(x[0], x[1]);
    cotangents[0] = ((Centres ? g - average(g) : g) - y * average(g * y)) * (spread.inverse * spread.unit);
  }
};

/// `x`, normalized in the type that its arithmetic is done in.
template <bool Centres, class T, class X>
constexpr auto normalized(const X& x, double floor) {
  static_assert(std::is_same_v<typename X::value_type, T>,
                "weft: these operands have different element types; convert one with cast<T>(x)");
  return make_expression<NormalizeRule<Centres>, Compute<T>, X::shape>(widened(x), full<Compute<T>>(floor));
}

}  // namespace detail

namespace nn {

/// Normalizes the last axis to zero mean and unit variance, then scales and shifts it.
template <Index Width, FloatElement T = float, double Epsilon = 1e-5>
struct LayerNorm {
  Tensor<T, Width> scale = detail::tensor_of_ones<T, Width>();
  Tensor<T, Width> shift;

  constexpr auto operator()(const Expression auto& x) const {
    using detail::widened;
    return detail::narrowed<T>(detail::normalized<true, T>(x, detail::deviation_floor<Epsilon>()) * widened(scale) +
                               widened(shift));
  }
};

/// Divides the last axis by its root mean square, then scales it.
template <Index Width, FloatElement T = float, double Epsilon = 1e-6>
struct RmsNorm {
  Tensor<T, Width> scale = detail::tensor_of_ones<T, Width>();

  constexpr auto operator()(const Expression auto& x) const {
    return detail::narrowed<T>(detail::normalized<false, T>(x, detail::deviation_floor<Epsilon>()) *
                               detail::widened(scale));
  }
};

}  // namespace nn
}  // namespace weft
