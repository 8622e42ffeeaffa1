// Trees of tensors as compiled functions see them: a structure and a number of leaves fixed by the type.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include "weft/tensor/checks.hpp"
#include "weft/tree/path.hpp"

namespace weft::detail {

template <class T>
constexpr int count_leaves();

template <class T, std::size_t... I>
constexpr int count_in_children(std::index_sequence<I...> /*children*/) {
  return (0 + ... + count_leaves<ChildType<I, T>>());
}

template <class T>
constexpr int count_leaves() {
  if constexpr (is_tensor<T>) {
    return 1;
  } else if constexpr (is_array<T>) {
    return static_cast<int>(std::tuple_size_v<T>) * count_leaves<typename T::value_type>();
  } else if constexpr (Record<T>) {
    return count_in_children<T>(std::make_index_sequence<child_count<T>()>{});
  } else {
    return 0;
  }
}

/// Also refuses what a compiled function could not follow.
template <class T>
inline constexpr int leaf_count = check_no_misfit<MisfitIn<T>>() ? count_leaves<std::remove_cvref_t<T>>() : 0;

/// A tree with a `Tensor` in place of each expression.
template <class T>
struct Evaluation {
  using Type = T;
};
template <Expression X>
struct Evaluation<X> {
  using Type = typename X::Evaluated;
};
template <>
struct Evaluation<void> {
  using Type = None;
};

template <class T>
using Evaluated = typename Evaluation<std::remove_cvref_t<T>>::Type;

template <class... Ts>
struct Evaluation<std::tuple<Ts...>> {
  using Type = std::tuple<Evaluated<Ts>...>;
};
template <class A, class B>
struct Evaluation<std::pair<A, B>> {
  using Type = std::pair<Evaluated<A>, Evaluated<B>>;
};
template <class T, std::size_t N>
struct Evaluation<std::array<T, N>> {
  using Type = std::array<Evaluated<T>, N>;
};

/// How a function sees an argument passed as `A&&`: only a non-const variable can be updated.
template <class A>
using TreeOf = std::conditional_t<std::is_same_v<A, Evaluated<A>&>, Evaluated<A>, const Evaluated<A>>;

/// The argument itself, or its value if it holds expressions.
template <class A>
constexpr decltype(auto) tree_of(std::remove_reference_t<A>& argument) {
  if constexpr (std::is_same_v<std::remove_cvref_t<A>, Evaluated<A>>) {
    return static_cast<TreeOf<A>&>(argument);
  } else {
    return Evaluated<A>(argument);
  }
}

}  // namespace weft::detail
