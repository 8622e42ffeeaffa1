// Which leaves of a model an optimizer updates.
#pragma once

#include <cstddef>
#include <type_traits>

#include "weft/tensor/creation.hpp"
#include "weft/tensor/frozen.hpp"
#include "weft/tree/tree.hpp"

namespace weft {
namespace detail {

/// In place of a leaf's path, whether that leads through a `Frozen`.
template <bool IsFrozen>
struct FrozenPath {
  template <class Tree, std::size_t I>
  constexpr FrozenPath<IsFrozen || is_frozen<Tree>> field() const {
    return {};
  }
  constexpr FrozenPath operator/(const auto& /*key*/) const { return {}; }
  constexpr std::bool_constant<IsFrozen> view() const { return {}; }
};

/// Calls `f` on every leaf, after a `std::bool_constant` that says whether it is a parameter.
template <class F, class Model, class... Others>
constexpr void classify_leaves(const F& f, Model& model, Others&... others) {
  const auto visit = [&]<bool IsFrozen, class Leaf>(std::bool_constant<IsFrozen>, Leaf& leaf, auto&... matching) {
    using T = typename Leaf::value_type;
    static_assert(IsFrozen || !NarrowFloat<T>,
                  "weft: small updates vanish in half precision; keep the weights in float and use mixed_precision");
    f(std::bool_constant<(FloatElement<T> && !IsFrozen)>{}, leaf, matching...);
  };
  walk(FrozenPath<false>{}, visit, model, others...);
}

}  // namespace detail

namespace optim {

/// Calls `f` on each float leaf of `model` that is not `Frozen`, and on the matching leaves of the `others`.
template <class F, class Model, class... Others>
constexpr void for_each_parameter(const F& f, Model& model, Others&... others) {
  const auto visit = [&](auto is_parameter, [[maybe_unused]] auto&... leaves) {
    if constexpr (is_parameter) f(leaves...);
  };
  detail::classify_leaves(visit, model, others...);
}

}  // namespace optim

namespace detail {

template <class Model>
constexpr void scale_parameters(Model& model, const Tensor<float>& factor) {
  optim::for_each_parameter([&]<class Leaf>(Leaf& leaf) { leaf *= operand<typename Leaf::value_type>(factor); }, model);
}

}  // namespace detail
}  // namespace weft
