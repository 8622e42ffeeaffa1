// Parts of a model that are not trained.
#pragma once

#include <array>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "weft/tensor/composite.hpp"

namespace weft {

/// A layer or a tensor that gets no gradient, and that optimizers leave alone. Its leaves keep their paths, so it
/// loads from the files of the model that it was trained in.
template <class Tree>
struct Frozen {
  Tree value;

  /// The tree, as a constant.
  constexpr Tree operator*() const {
    Tree constant = value;
    const auto stop = [](auto& leaf) {
      const auto stopped = stop_gradient(leaf);
      detail::Internals::trace(leaf) = detail::Internals::trace(stopped);
    };
    if (WEFT_TRACING) for_each_leaf(stop, constant);
    return constant;
  }

  constexpr auto operator()(const auto&... arguments) const {
    return WEFT_TRACING ? (**this)(arguments...) : value(arguments...);
  }
};

template <class Tree>
struct TreeTraits<Frozen<Tree>> {
  static constexpr std::array<std::string_view, 1> names{""};
  static constexpr auto children(auto& frozen) { return std::tie(frozen.value); }
};

namespace detail {

template <class T>
inline constexpr bool is_frozen = false;
template <class Tree>
inline constexpr bool is_frozen<Frozen<Tree>> = true;

}  // namespace detail
}  // namespace weft
