// Layers that normalize the last axis.
#pragma once

#include <string_view>
#include <tuple>

#include "weft/tensor/composite.hpp"
#include "weft/tensor/creation.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

struct Standardize {
  static constexpr std::string_view name = "standardize";

  /// Centring first keeps the variance accurate when the mean is large.
  template <class X>
  static constexpr auto centred(const X& x) {
    const auto wide = operand<Compute<typename X::value_type>>(x);
    return wide - mean<-1>(wide, keep_dims);
  }
  static constexpr auto inverse_deviation(const auto& x, const auto& epsilon) {
    return rsqrt(mean<-1>(square(centred(x)), keep_dims) + epsilon);
  }

  template <class X>
  static constexpr auto value(const X& x, const auto& epsilon) {
    return cast<typename X::value_type>(centred(x) * inverse_deviation(x, epsilon));
  }
  /// Needs only the result and one number for each row, which the forward pass has.
  template <class X>
  static constexpr auto derivative(const X& g, const X& y, const X& x, const auto& epsilon) {
    using T = Compute<typename X::value_type>;
    const auto slope = centred(g) - operand<T>(y) * mean<-1>(operand<T>(g) * operand<T>(y), keep_dims);
    return std::tuple(cast<typename X::value_type>(slope * inverse_deviation(x, epsilon)), None{});
  }
};

struct UnitRms {
  template <class X>
  static constexpr auto value(const X& x, const auto& epsilon) {
    const auto wide = operand<Compute<typename X::value_type>>(x);
    return cast<typename X::value_type>(wide * rsqrt(mean<-1>(square(wide), keep_dims) + epsilon));
  }
};

}  // namespace detail

namespace nn {

/// Normalizes the last axis to zero mean and unit variance, then scales and shifts it.
template <Index Width, FloatElement T = float, double Epsilon = 1e-5>
struct LayerNorm {
  Tensor<T, Width> scale = ones<T, Width>();
  Tensor<T, Width> shift;

  constexpr auto operator()(const Expression auto& x) const {
    return composite<detail::Standardize>(x, full<detail::Compute<T>>(Epsilon)) * scale + shift;
  }
};

/// Divides the last axis by its root mean square, then scales it.
template <Index Width, FloatElement T = float, double Epsilon = 1e-6>
struct RmsNorm {
  Tensor<T, Width> scale = ones<T, Width>();

  constexpr auto operator()(const Expression auto& x) const {
    return composite<detail::UnitRms>(x, full<detail::Compute<T>>(Epsilon)) * scale;
  }
};

}  // namespace nn
}  // namespace weft
