// Questions about the types that a tree is made of.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/core/element.hpp"
#include "weft/tree/tree.hpp"

namespace weft::detail {

template <template <class> class Test, class T, class... Outer>
constexpr bool has_part();

template <template <class> class Test, class T, class... Outer, std::size_t... I>
constexpr bool has_part_in_children(std::index_sequence<I...> /*children*/) {
  return (has_part<Test, ChildType<I, T>, T, Outer...>() || ...);
}

/// Whether `Test` holds for `T` or for any type below it. `Outer` ends the search in a type that holds itself.
template <template <class> class Test, class T, class... Outer>
constexpr bool has_part() {
  if constexpr (Test<T>::value) {
    return true;
  } else if constexpr (OneOf<T, Outer...>) {
    return false;
  } else if constexpr (is_array<T> || is_vector<T>) {
    return has_part<Test, std::remove_const_t<typename T::value_type>, T, Outer...>();
  } else if constexpr (OptionalLike<T>) {
    return has_part<Test, std::remove_cvref_t<decltype(*std::declval<T&>())>, T, Outer...>();
  } else if constexpr (MapLike<T>) {
    using Held = decltype(std::declval<T&>().find(std::declval<const typename T::key_type&>())->second);
    return has_part<Test, std::remove_cvref_t<Held>, T, Outer...>();
  } else if constexpr (Record<T>) {
    return has_part_in_children<Test, T, Outer...>(std::make_index_sequence<child_count<T>()>{});
  } else {
    return false;
  }
}

/// Calls `f` on each child of a record, together with the matching child of each of the `others`.
template <std::size_t I = 0, class F, class Tree, class... Others>
constexpr void for_each_child(const F& f, Tree& tree, Others&... others) {
  if constexpr (I < child_count<std::remove_const_t<Tree>>()) {
    f(child<I>(tree), child<I>(others)...);
    for_each_child<I + 1>(f, tree, others...);
  }
}

}  // namespace weft::detail
