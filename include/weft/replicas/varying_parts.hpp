// Takes a `Varying` of a struct, tuple or array apart, as structured bindings do.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/replicas/varying.hpp"

namespace weft {
namespace detail {

template <class T>
concept HasParts = Record<T> || is_array<T>;

template <std::size_t I, class Tree>
auto& part_of(Tree& tree) {
  if constexpr (is_array<std::remove_const_t<Tree>>) {
    return std::get<I>(tree);
  } else {
    return child<I>(tree);
  }
}

template <HasParts T>
constexpr std::size_t part_count() {
  if constexpr (is_array<T>) {
    return std::tuple_size_v<T>;
  } else {
    return child_count<T>();
  }
}

template <std::size_t I, class T, Name... Axes>
using VaryingPart = Varying<std::remove_cvref_t<decltype(part_of<I>(std::declval<T&>()))>, Axes...>;

}  // namespace detail

/// Member `I` of a struct, tuple or array on every replica. So `auto [loss, logits] = strategy.run(...)` works.
template <std::size_t I, detail::HasParts T, Name... Axes>
auto get(const Varying<T, Axes...>& whole) {
  const auto pick = [](const T& copy) -> auto& { return detail::part_of<I>(copy); };
  return detail::Replicas::take<detail::VaryingPart<I, T, Axes...>>(whole, pick);
}
template <std::size_t I, detail::HasParts T, Name... Axes>
auto get(Varying<T, Axes...>&& whole) {
  const auto pick = [](T& copy) -> auto& { return detail::part_of<I>(copy); };
  return detail::Replicas::take<detail::VaryingPart<I, T, Axes...>>(std::move(whole), pick);
}

}  // namespace weft

template <weft::detail::HasParts T, weft::Name... Axes>
struct std::tuple_size<weft::Varying<T, Axes...>> : std::integral_constant<std::size_t, weft::detail::part_count<T>()> {
};

template <std::size_t I, weft::detail::HasParts T, weft::Name... Axes>
struct std::tuple_element<I, weft::Varying<T, Axes...>> : std::type_identity<weft::detail::VaryingPart<I, T, Axes...>> {
};
