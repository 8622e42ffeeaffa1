// Tensors that need no operand: constants, `iota` and `eye`.
#pragma once

#include "weft/tensor/elementwise.hpp"
#include "weft/tree/tree.hpp"

namespace weft {
namespace detail {

template <Index... Dims>
struct BroadcastRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& x) { return build::broadcast(x, Extents<Dims...>::shape); }
};

template <class T, Index... Dims>
struct IotaRule {
  static constexpr Var lower(Graph& graph) { return build::iota(graph, dtype_of<T>, Extents<Dims...>::shape); }
};

}  // namespace detail

template <Element T, Index... Dims, Number N>
constexpr auto full(N value) {
  static_assert(FloatElement<T> || std::is_integral_v<N>, "weft: an integer tensor cannot hold a float");
  using Program = detail::Call<detail::BroadcastRule<Dims...>, detail::Leaf<T>>;
  return detail::Internals::make<Expr<Program, T, Dims...>>(detail::Filled{}, value);
}

template <Element T, Index... Dims>
constexpr auto zeros() {
  return full<T, Dims...>(0);
}

template <Element T, Index... Dims>
constexpr auto ones() {
  return full<T, Dims...>(1);
}

namespace detail {

/// Ones, for a layer's default member initializer. With `ones` there, the expression would be a temporary, on which
/// nvcc crashes if a lambda passes on a `Model{}` that holds an array of such layers.
template <Element T, Index... Dims>
constexpr Tensor<T, Dims...> tensor_of_ones() {
  return ones<T, Dims...>();
}

}  // namespace detail

/// 0, 1, 2, ... in row-major order.
template <Element T, Index... Dims>
constexpr auto iota() {
  return detail::make_expression<detail::IotaRule<T, Dims...>, T, Extents<Dims...>::shape>();
}

/// The identity matrix.
template <Element T, Index Size>
constexpr auto eye() {
  return cast<T>(iota<std::int32_t, Size, 1>() == iota<std::int32_t, Size>());
}

/// A tree like `tree` with every tensor zero, whatever its members' initializers say.
template <class Tree>
constexpr auto zeros_like(const Tree& tree) {
  if constexpr (Expression<Tree>) {
    return typename Tree::Evaluated();
  } else {
    Tree zeroed = tree;
    for_each_leaf([]<class Leaf>(Leaf& leaf) { leaf = Leaf(); }, zeroed);
    return zeroed;
  }
}

}  // namespace weft
