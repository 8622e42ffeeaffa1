// A tree with some parts left out, whose other leaves keep their paths.
#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/tree/parts.hpp"

namespace weft {
namespace detail {

/// Has no leaves, and stands where a `Part` was. A file may still have entries there, which a load passes over.
template <class Part>
struct Omitted {
  using Tree = Part;
};

template <class T>
struct IsOmitted : std::false_type {};
template <class Part>
struct IsOmitted<Omitted<Part>> : std::true_type {};

/// The members of a `Struct` with other types.
template <class Struct, class... Children>
struct Retyped {
  std::tuple<Children...> children;
};

template <class T>
inline constexpr bool is_retyped = false;
template <class Struct, class... Children>
inline constexpr bool is_retyped<Retyped<Struct, Children...>> = true;

/// What becomes of a part: it stays whole, it goes, or each of its children is judged in turn.
enum class Verdict : unsigned char { keep, omit, descend };

template <class Judge, class T>
constexpr auto type_without();

/// `T` less the parts for which `Judge::of<Part>` says so. If there are none, it is `T` itself.
template <class Judge, class T>
using Without = typename decltype(type_without<Judge, T>())::type;

template <class Judge, class T, std::size_t... I>
constexpr auto record_without(std::index_sequence<I...> /*children*/) {
  if constexpr ((std::is_same_v<Without<Judge, ChildType<I, T>>, ChildType<I, T>> && ...)) {
    return std::type_identity<T>{};
  } else if constexpr (is_tuple<T>) {
    return std::type_identity<std::tuple<Without<Judge, ChildType<I, T>>...>>{};
  } else {
    return std::type_identity<Retyped<T, Without<Judge, ChildType<I, T>>...>>{};
  }
}

template <class Judge, class T>
constexpr auto type_without() {
  constexpr Verdict verdict = Judge::template of<T>();
  if constexpr (verdict == Verdict::omit) {
    return std::type_identity<Omitted<T>>{};
  } else if constexpr (verdict == Verdict::descend && is_array<T>) {
    return std::type_identity<std::array<Without<Judge, typename T::value_type>, std::tuple_size_v<T>>>{};
  } else if constexpr (verdict == Verdict::descend && Record<T>) {
    return record_without<Judge, T>(ChildNumbers<T>{});
  } else {
    return std::type_identity<T>{};
  }
}

}  // namespace detail

template <class Struct, class... Children>
struct TreeTraits<detail::Retyped<Struct, Children...>> {
  static constexpr auto names = detail::child_names<Struct>(detail::ChildNumbers<Struct>{});
  static constexpr auto& children(auto& tree) { return tree.children; }
};

}  // namespace weft
