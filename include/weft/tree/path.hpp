// The stable name of each leaf of a tree, such as `blocks.3.attention.query.weight`.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/list.hpp"
#include "weft/tree/tree.hpp"

namespace weft {
namespace detail {

template <std::size_t I, class Struct>
constexpr std::string_view child_name() {
  if constexpr (OptedIn<Struct>) {
    return TreeTraits<Struct>::names[I];
  } else {
    return member_name<I, Struct>;
  }
}

template <class Struct, std::size_t... I>
constexpr std::array<std::string_view, sizeof...(I)> child_names(std::index_sequence<I...> /*children*/) {
  return {child_name<I, Struct>()...};
}

/// Works in constant evaluation too, so that compile errors can name a leaf.
class Path {
 public:
  [[gnu::noinline]] constexpr Path operator/(std::string_view name) const {
    Path longer;
    for (const char c : characters_) longer.characters_.push(c);
    if (characters_.size() > 0 && !name.empty()) longer.characters_.push('.');
    for (const char c : name) longer.characters_.push(c);
    return longer;
  }

  template <class Integer>
    requires std::is_integral_v<Integer> || std::is_enum_v<Integer>
  [[gnu::noinline]] constexpr Path operator/(Integer key) const {
    const bool negative = std::less<>{}(key, Integer{});  // nvcc warns of a plain `<` if the key is unsigned.
    auto magnitude = negative ? 0 - static_cast<unsigned long long>(key) : static_cast<unsigned long long>(key);
    char digits[21] = {};
    std::size_t first = sizeof digits;
    do {
      digits[--first] = static_cast<char>('0' + magnitude % 10);
      magnitude /= 10;
    } while (magnitude > 0);
    if (negative) digits[--first] = '-';
    return *this / std::string_view(digits + first, sizeof digits - first);
  }

  template <class Tree, std::size_t I>
  constexpr Path field() const {
    if constexpr (is_tuple<Tree>) {
      return *this / I;
    } else {
      return *this / child_name<I, Tree>();
    }
  }

  constexpr std::string_view view() const {
    return characters_.size() == 0 ? "" : std::string_view(characters_.begin(), characters_.end());
  }

 private:
  List<char> characters_;
};

}  // namespace detail

/// Like `for_each_leaf`, but `f` first receives the leaf's path as a `std::string_view`.
template <class F, class Tree, class... Others>
constexpr void for_each_leaf_with_path(F&& f, Tree&& tree, Others&&... others) {
  detail::walk(detail::Path{}, f, tree, others...);
}

}  // namespace weft
