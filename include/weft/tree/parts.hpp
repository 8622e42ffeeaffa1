// The parts that a tree is made of, found by their types.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/core/element.hpp"
#include "weft/tree/path.hpp"

namespace weft::detail {

template <class Struct>
using ChildNumbers = std::make_index_sequence<child_count<Struct>()>;

template <class T>
struct ItemOf {
  using Type = typename T::value_type;
};
template <OptionalLike T>
struct ItemOf<T> {
  using Type = decltype(*std::declval<T&>());
};
template <MapLike T>
struct ItemOf<T> {
  using Type = decltype(std::declval<T&>().find(std::declval<const typename T::key_type&>())->second);
};

/// The type of the items of an array, a vector, an optional or a map.
template <class T>
using HeldBy = std::remove_cvref_t<typename ItemOf<T>::Type>;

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
  } else if constexpr (is_array<T> || Dynamic<T>) {
    return has_part<Test, HeldBy<T>, T, Outer...>();
  } else if constexpr (Record<T>) {
    return has_part_in_children<Test, T, Outer...>(ChildNumbers<T>{});
  } else {
    return false;
  }
}

template <template <class> class Test, class F>
struct StoppingAt {
  const F& f;

  constexpr void operator()(auto&&... arguments) const { f(arguments...); }
};

template <template <class> class Test, class F, class T>
inline constexpr bool takes_whole<StoppingAt<Test, F>, T> = Test<T>::value || takes_whole<F, T>;

/// Like `for_each_leaf`, but a part for which `Test` holds counts as a leaf. With a `Path`, `f` gets the path first.
template <template <class> class Test, class AnyPath = NoPath, class F, class Tree, class... Others>
constexpr void for_each_part(const F& f, Tree& tree, Others&... others) {
  StoppingAt<Test, F> visitor{f};
  walk(AnyPath{}, visitor, tree, others...);
}

/// Calls `f(path, std::type_identity<Part>)` for each part of a `T` for which `Test` holds. It needs no object, so a
/// `*` stands for the keys of a vector or a map.
template <template <class> class Test, class T, class... Outer, class F>
void for_each_part_type([[maybe_unused]] const Path& path, [[maybe_unused]] const F& f) {
  if constexpr (Test<T>::value) {
    f(path.view(), std::type_identity<T>{});
  } else if constexpr (!has_part<Test, T, Outer...>()) {
    return;
  } else if constexpr (is_array<T>) {
    for (std::size_t i = 0; i < std::tuple_size_v<T>; ++i)
      for_each_part_type<Test, typename T::value_type, Outer...>(path / i, f);
  } else if constexpr (Dynamic<T>) {
    for_each_part_type<Test, HeldBy<T>, T, Outer...>(OptionalLike<T> ? path : path / "*", f);
  } else {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (for_each_part_type<Test, ChildType<I, T>, Outer...>(path.template field<T, I>(), f), ...);
    }(ChildNumbers<T>{});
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
