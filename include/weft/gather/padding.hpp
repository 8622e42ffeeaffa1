// Pads the replicas' arrays to one length.
#pragma once

#include <algorithm>
#include <vector>

#include "weft/gather/join.hpp"
#include "weft/replicas/group.hpp"

namespace weft {

struct PadOptions {
  /// A negative axis counts from the end. A leaf that has no such axis is left as it is.
  int axis = 0;
  double fill = 0;
  /// Pads before the elements instead of after them, as for the prompts of a language model.
  bool at_front = false;
};

namespace detail {

/// What each leaf is to become, in the order of a walk. Every replica checks the fill value, whether it pads or not.
template <class = void>
std::vector<Joined> plan_padding(const Manifest& own, Communicator& link, MeshAxes axes, const PadOptions& options) {
  const std::vector<Manifest> group = agree_on_leaves(own, link, axes, false);
  std::vector<Joined> padded(own.leaves.size());
  for (std::size_t i = 0; i < own.leaves.size(); ++i) {
    const LeafRef& leaf = own.leaves[i];
    const int axis = options.axis < 0 ? options.axis + leaf.shape.rank : options.axis;
    Joined& whole = padded[own.order[i]] = {leaf, axis};
    if (axis < 0 || axis >= leaf.shape.rank) continue;
    for (const Manifest& member : group) {
      const Index extent = member.leaves[i].shape[axis];
      if (extent != leaf.shape[axis]) require_fill_fits(leaf, options.fill);
      if (extent > whole.rows()) whole = {{leaf.path, leaf.type, leaf.shape.with(axis, extent)}, axis, options.fill};
    }
  }
  return padded;
}

template <class Tree>
Tree padded_across(Tree tree, Communicator& link, MeshAxes axes, const PadOptions& options) {
  const std::vector<Joined> plan = plan_padding(manifest_of(tree), link, axes, options);
  auto next = plan.begin();
  const auto pad = [&]<class Leaf>([[maybe_unused]] Leaf& leaf) {
    [[maybe_unused]] const Joined& whole = *next++;
    if constexpr (is_host_array<Leaf>) {
      if (!whole.fill) return;
      const AnyArray longer = whole.make(whole.rows()).array;
      const Index first = options.at_front ? whole.rows() - leaf.shape()[whole.axis] : 0;
      whole.target(longer, leaf.shape(), first).copy_from(whole.target(leaf, leaf.shape(), 0));
      leaf = longer.as<typename Leaf::value_type>();
    }
  };
  for_each_leaf(pad, tree);
  return tree;
}

}  // namespace detail

/// In a host function: `tree` with each `Array` as long, on one axis, as the longest along the named mesh axes or all.
template <Name... Axes, class Tree>
Tree pad_across_replicas(Tree tree, const PadOptions& options = {}) {
  const auto [communicator, axes] = detail::host_group<Axes...>();
  if (communicator == nullptr) return tree;
  return detail::padded_across(std::move(tree), *communicator, axes, options);
}

}  // namespace weft
