// Parts of a model that are not trained.
#pragma once

#include <array>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/tensor/tensor_tree.hpp"

namespace weft {

/// A layer or a tensor that gets no gradient, and for which optimizers keep no state. Its leaves keep their paths, so
/// it loads from the files of the model that it was trained in.
template <class Tree>
struct Frozen {
  Tree value;

  /// The tree, to read or assign. No gradient flows through what is read.
  constexpr Tree& operator*() & {
    const auto freeze = []<class X>(X& leaf) {
      detail::Trace& trace = detail::Internals::trace(leaf);
      if (detail::Graph* const graph = trace.open_graph())
        trace = detail::Trace(detail::build::frozen(detail::Internals::var(leaf, *graph)));
    };
    if (WEFT_TRACING) for_each_leaf(freeze, value);
    return value;
  }
  constexpr const Tree operator*() const& {  // NOLINT(readability-const-return-type): assigning to it must not compile
    Frozen copy = *this;
    return std::move(*copy);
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
struct IsFrozen : std::false_type {};
template <class Tree>
struct IsFrozen<Frozen<Tree>> : std::true_type {};

template <class T>
inline constexpr bool is_frozen = IsFrozen<T>::value;

}  // namespace detail
}  // namespace weft
