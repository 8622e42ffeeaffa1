// The structure of a tree of fixed type as constant data, from which a leaf can be named without an object.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "weft/tree/path.hpp"

namespace weft::detail {

struct Outline {
  struct Child {
    const char* name;
    std::size_t name_length;  ///< `no_name` in an array or a tuple, whose children go by their numbers.
    const Outline* outline;
  };

  int leaves = 0;
  const Child* children = nullptr;
  bool is_leaf = false;
  bool is_array = false;  ///< Its one child then stands for all its elements.

  /// The number of the child that holds `leaf`, which becomes the number of that leaf within the child.
  constexpr int descend(int& leaf) const {
    if (is_array) return std::exchange(leaf, leaf % children[0].outline->leaves) / children[0].outline->leaves;
    int child = 0;
    while (leaf >= children[child].outline->leaves) leaf -= children[child++].outline->leaves;
    return child;
  }

  constexpr Path path_of(int leaf) const {
    Path path;
    for (const Outline* part = this; !part->is_leaf;) {
      const int number = part->descend(leaf);
      const Child& child = part->children[part->is_array ? 0 : number];
      if (child.name_length == no_name) {
        path = path / number;
      } else {
        path = path / std::string_view(child.name, child.name_length);
      }
      part = child.outline;
    }
    return path;
  }

  static constexpr std::size_t no_name = std::string_view::npos;
};

template <class T>
struct OutlineOf {
  static constexpr Outline value{.leaves = 1, .is_leaf = true};
};

template <class T, std::size_t N>
struct OutlineOf<std::array<T, N>> {
  static constexpr Outline::Child element{nullptr, Outline::no_name, &OutlineOf<T>::value};
  static constexpr Outline value{.leaves = int{N} * OutlineOf<T>::value.leaves, .children = &element, .is_array = true};
};

/// The outline of a tuple of these types.
template <class... Ts>
struct OutlineOfAll {
  static constexpr Outline::Child children[] = {{nullptr, Outline::no_name, &OutlineOf<Ts>::value}..., {}};
  static constexpr Outline value{(0 + ... + OutlineOf<Ts>::value.leaves), children};
};

template <class T, class Numbers>
struct OutlineOfRecord;

template <class T, std::size_t... I>
struct OutlineOfRecord<T, std::index_sequence<I...>> {
  static constexpr Outline::Child children[] = {
      {child_name<I, T>().data(), child_name<I, T>().size(), &OutlineOf<ChildType<I, T>>::value}..., {}};
  static constexpr Outline value{(0 + ... + OutlineOf<ChildType<I, T>>::value.leaves), children};
};

template <class T, std::size_t... I>
  requires is_tuple<T>
struct OutlineOfRecord<T, std::index_sequence<I...>> : OutlineOfAll<ChildType<I, T>...> {};

template <Record T>
struct OutlineOf<T> : OutlineOfRecord<T, std::make_index_sequence<child_count<T>()>> {};

}  // namespace weft::detail
