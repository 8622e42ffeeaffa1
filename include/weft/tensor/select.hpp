// `assign_where`: a graph has no branches, so this is how a step skips an update.
#pragma once

#include <type_traits>

#include "weft/tensor/elementwise.hpp"

namespace weft {

/// Gives each leaf of `tree` the value of its match in `source` where `condition` holds.
template <Expression Condition, class Tree>
constexpr void assign_where(const Condition& condition, Tree& tree, const Tree& source) {
  const auto assign = [&](auto& leaf, const auto& replacement) {
    // A leaf that stays as it is must not count as written, nor vary because the condition does.
    if (WEFT_TRACING && detail::Internals::trace(leaf) == detail::Internals::trace(replacement)) return;
    leaf = where(condition, replacement, leaf);
  };
  for_each_leaf(assign, tree, source);
}

}  // namespace weft
