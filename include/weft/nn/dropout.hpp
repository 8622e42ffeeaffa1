// Dropout.
#pragma once

#include <limits>
#include <type_traits>

#include "weft/nn/mode.hpp"
#include "weft/ops/collective.hpp"

namespace weft {
namespace detail {

template <class Sizes>
struct DropoutRule;

template <Index... Dims>
struct DropoutRule<Extents<Dims...>> {
  static constexpr Var lower(Graph& graph, const Var& x, const Var& rate, const Var& key) {
    // Replicas that hold different values drop different elements, and those that hold the same stay the same.
    const Var replica = build::cast(build::replica_index(graph, x.varying()), DType::u64);
    const Var draws = UniformRule<float, Dims...>::lower(graph, elementwise<FoldInOp>(key, replica));
    // A rate in a tensor cannot be refused here, so one that is no probability makes every element NaN.
    const Var chance = where((rate >= 0) & (rate <= 1), rate, std::numeric_limits<double>::quiet_NaN());
    return where(draws < chance, 0, x * (1 / (1 - build::cast(chance, compute_type(x.type())))));
  }
};

}  // namespace detail

namespace nn {

/// Zeroes each element with probability `rate`, and scales the rest to keep the mean. `rate` is a number from 0 to 1,
/// or a `Tensor<float>`. Pass a new key on each step, such as `random::fold_in(key, adam.step)`.
template <Expression X, class Rate>
constexpr auto dropout(const X& x, const Rate& rate, const Key& key) {
  static_assert(FloatElement<typename X::value_type>, "weft: dropout needs floats");
  if constexpr (Number<Rate>) {
    if (!(rate >= 0 && rate <= 1)) detail::refuse("weft: a dropout rate must be from 0 to 1");
  } else {
    static_assert(Rate::rank == 0, "weft: a dropout rate is a number or a tensor of rank 0");
  }
  return detail::make_expression<detail::DropoutRule<typename X::Sizes>, typename X::value_type, X::shape>(
      x, detail::operand<float>(rate), key.bits);
}

/// Drops elements in `Training`, and is the identity in `Evaluation` or at a rate of 0.
template <double Rate>
struct Dropout {
  static_assert(Rate >= 0 && Rate <= 1, "weft: a dropout rate must be from 0 to 1");

  template <Expression X, Mode M>
  constexpr auto operator()(const X& x, [[maybe_unused]] const M& mode) const {
    if constexpr (M::training && Rate > 0) {
      return dropout(x, Rate, mode.key);
    } else {
      return x;
    }
  }
};

}  // namespace nn
}  // namespace weft
