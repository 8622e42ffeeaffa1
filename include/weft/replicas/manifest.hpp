// The path, type and shape of each leaf of a tree, which replicas compare before they move any elements.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "weft/comm/all_gather_strings.hpp"
#include "weft/replicas/byte_buffer.hpp"
#include "weft/tensor/leaf_ref.hpp"

namespace weft::detail {

struct Manifest {
  static constexpr Index unmasked = -1;

  /// Sorted by path, because two hash maps with the same keys may list them differently.
  std::vector<LeafRef> leaves;
  std::string owner = {};  ///< For messages: "replica 3".
  Index mask_rows = unmasked;
  Index kept_rows = 0;
  std::vector<Index> order = {};  ///< Of this replica's own tree: the place of each of the `leaves` in a walk of it.
};

template <class = void>
Manifest sorted_manifest(const std::vector<LeafRef>& leaves) {
  Manifest manifest;
  for (Index i = 0; i < std::ssize(leaves); ++i) manifest.order.push_back(i);
  std::sort(manifest.order.begin(), manifest.order.end(),
            [&](Index a, Index b) { return leaves[a].path < leaves[b].path; });
  for (const Index i : manifest.order) manifest.leaves.push_back(leaves[i]);
  return manifest;
}

template <class Tree>
Manifest manifest_of(const Tree& tree) {
  return sorted_manifest(leaves_of<LeafUse::collective>(tree));
}

/// Every replica's manifest, by rank. All replicas get the same, so a check on them fails on all alike.
template <class = void>
std::vector<Manifest> all_gather_manifests(const Manifest& own, Communicator& link) {
  ByteBuffer sent;
  sent.put(own.mask_rows);
  sent.put(own.kept_rows);
  for (const LeafRef& leaf : own.leaves) {
    sent.put(leaf.path);
    sent.put(leaf.type);
    sent.put(leaf.shape);
  }
  std::vector<Manifest> all;
  for (std::string& bytes : all_gather_strings(link, std::move(sent.bytes))) {
    ByteBuffer in(std::move(bytes));
    Manifest other{{}, text("replica ", all.size()), in.take<Index>(), in.take<Index>()};
    while (!in.finished()) other.leaves.push_back({in.take<std::string>(), in.take<DType>(), in.take<Shape>()});
    all.push_back(std::move(other));
  }
  return all;
}

[[noreturn]] inline void refuse_unlike(const Manifest& a, const Manifest& b, std::size_t leaf, std::string_view why) {
  const LeafRef& x = a.leaves[leaf];
  const LeafRef& y = b.leaves[leaf];
  fail(x.name(), " is ", describe(x.type, x.shape), " in ", a.owner, " and ", describe(y.type, y.shape), " in ",
       b.owner, ". ", why);
}

/// Throws unless both have the same paths, with the same element types and ranks.
inline void require_same_leaves(const Manifest& a, const Manifest& b) {
  for (std::size_t i = 0; i < a.leaves.size() || i < b.leaves.size(); ++i) {
    const bool only_a = i == b.leaves.size() || (i < a.leaves.size() && a.leaves[i].path < b.leaves[i].path);
    if (only_a || i == a.leaves.size() || a.leaves[i].path != b.leaves[i].path) {
      const Manifest& has = only_a ? a : b;
      fail(has.leaves[i].name(), " is in ", has.owner, " but not in ", (only_a ? b : a).owner,
           ". The trees must have the same map keys, vector lengths and empty optionals");
    }
    if (i > 0 && a.leaves[i].path == a.leaves[i - 1].path)
      fail("two leaves have the path ", a.leaves[i].name(), ". Rename the map key that has a dot in it");
    if (a.leaves[i].type != b.leaves[i].type || a.leaves[i].shape.rank != b.leaves[i].shape.rank)
      refuse_unlike(a, b, i, "They need the same element type and number of axes");
  }
}

/// The manifests of the caller's group, in its order, once every group is known to agree on its leaves.
template <class = void>
std::vector<Manifest> agree_on_leaves(const Manifest& own, Communicator& link, MeshAxes axes, bool same_shapes) {
  const Topology& topology = link.topology();
  const std::vector<Manifest> all = all_gather_manifests(own, link);
  for (int rank = 0; rank < topology.replicas(); ++rank) {
    const Manifest& first = all[topology.group_member(rank, axes, 0)];
    require_same_leaves(first, all[rank]);
    for (std::size_t i = 0; same_shapes && i < first.leaves.size(); ++i) {
      if (first.leaves[i].shape != all[rank].leaves[i].shape)
        refuse_unlike(first, all[rank], i, "Use pad_across_replicas first, or gather or reduce along an axis");
    }
  }
  std::vector<Manifest> group;
  for (int i = 0; i < topology.group_size(axes); ++i) group.push_back(all[topology.group_member(link.rank(), axes, i)]);
  return group;
}

}  // namespace weft::detail
