// Dropout, of elements or of whole examples.
#pragma once

#include <limits>
#include <type_traits>

#include "weft/nn/mode.hpp"
#include "weft/ops/collective.hpp"

namespace weft {
namespace detail {

/// Replicas that hold different values of `x` get different keys, and those that hold the same stay the same.
struct OwnKeyRule {
  static constexpr Var lower(Graph& graph, const Var& x, const Var& key) {
    return elementwise<FoldInOp>(key, build::cast(build::replica_index(graph, x.varying()), DType::u64));
  }
};

constexpr Key key_for(const Expression auto& x, const Key& key) {
  return {make_expression<OwnKeyRule, std::uint64_t, Shape{}>(x, key.bits)};
}

/// `Sizes` are those of the draws, which broadcast.
template <class Sizes>
struct DropoutRule;

template <Index... Dims>
struct DropoutRule<Extents<Dims...>> {
  static constexpr Var lower(Graph& graph, const Var& x, const Var& rate, const Var& key) {
    const Var draws = UniformRule<float, Dims...>::lower(graph, OwnKeyRule::lower(graph, x, key));
    // A rate in a tensor cannot be refused here, so one that is no probability makes every element NaN.
    const Var chance = where((rate >= 0) & (rate <= 1), rate, std::numeric_limits<double>::quiet_NaN());
    return where(draws < chance, 0, x * (1 / (1 - build::cast(chance, compute_type(x.type())))));
  }
};

template <class Sizes, class X, class Rate>
constexpr auto dropped(const X& x, const Rate& rate, const Key& key) {
  static_assert(FloatElement<typename X::value_type>, "weft: dropout needs floats");
  if constexpr (Number<Rate>) {
    if (!(rate >= 0 && rate <= 1)) refuse("weft: a dropout rate must be from 0 to 1");
  } else {
    static_assert(Rate::rank == 0, "weft: a dropout rate is a number or a tensor of rank 0");
  }
  return make_expression<DropoutRule<Sizes>, typename X::value_type, X::shape>(x, operand<float>(rate), key.bits);
}

template <Index Rows, Index... Others>
auto one_for_each_row(Extents<Rows, Others...>) -> Extents<Rows, (Others * 0 + 1)...>;

}  // namespace detail

namespace nn {

/// Zeroes each element with probability `rate`, and scales the rest to keep the mean. `rate` is a number from 0 to 1,
/// or a `Tensor<float>`. Pass a new key on each step, such as `random::fold_in(key, adam.step)`.
template <Expression X, class Rate>
constexpr auto dropout(const X& x, const Rate& rate, const Key& key) {
  return detail::dropped<typename X::Sizes>(x, rate, key);
}

/// Stochastic depth (Huang et al., 2016): the same for whole rows of [rows, ...], which is a residual branch.
template <Expression X, class Rate>
  requires(X::rank > 0)
constexpr auto drop_path(const X& x, const Rate& rate, const Key& key) {
  return detail::dropped<decltype(detail::one_for_each_row(typename X::Sizes{}))>(x, rate, key);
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
