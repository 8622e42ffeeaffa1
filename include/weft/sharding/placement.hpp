// A layout map applied to a tree and a mesh, at compile time.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "weft/comm/topology.hpp"
#include "weft/runtime/portion.hpp"
#include "weft/sharding/layout_map.hpp"
#include "weft/tensor/function.hpp"
#include "weft/transforms/blocks.hpp"

namespace weft::detail {

/// How a layout map splits one leaf. It is a compile-time constant, from which `ShardStore` makes each replica's
/// `LeafRef`.
struct LeafSharding {
  char path[128] = {};
  DType type = DType::f32;
  Shape whole;
  Shape block;  ///< The shape of what one replica holds.
  int split_count = 0;
  Split splits[max_mesh_axes] = {};
  MeshAxes varying = 0;  ///< The mesh axes that split it.

  Portion portion_on(const Topology& topology, int rank) const {
    Portion portion{whole, Shape{whole.rank}, block};
    for (int i = 0; i < split_count; ++i) {
      const Split split = splits[i];
      portion.offsets.dims[split.axis] = topology.index_in_group(rank, split.mesh_axes()) * block[split.axis];
    }
    return portion;
  }

  bool is_first_copy(const Topology& topology, int rank) const { return topology.index_in_group(rank, ~varying) == 0; }
};

enum class LayoutFault : unsigned char {
  none,
  unused,
  ambiguous,
  rank,
  unknown_axis,
  unsized_axis,
  repeated_axis,
  indivisible
};

/// The sharding of each of the `Leaves` of a tree.
template <int Leaves>
struct Placement {
  std::array<LeafSharding, Leaves> leaves{};
  // The first fault, with the leaf and the rules at fault.
  LayoutFault fault = LayoutFault::none;
  int leaf = -1;
  int rule = -1;
  int other_rule = -1;

  template <class Tree>
  constexpr Placement(const Tree& tree, const LayoutMap& map, const MeshNames& mesh) {
    bool used[LayoutMap::capacity] = {};
    int next = 0;
    const auto place_leaf = [&]<class Leaf>(std::string_view path, const Leaf& /*tensor*/) {
      leaves[next] = {{}, dtype_of<typename Leaf::value_type>, Leaf::shape, Leaf::shape};
      place(next++, path, map, mesh, used);
    };
    for_each_leaf_with_path(place_leaf, tree);
    // A rule may be for a part that is left out, as an optimizer leaves out what is `Frozen`.
    if (has_part<IsOmitted, Tree>()) return;
    for (int number = 0; number < map.size(); ++number) {
      if (!used[number]) note(LayoutFault::unused, -1, number);
    }
  }

 private:
  constexpr void note(LayoutFault found, int at, int by, int also_by = -1) {
    if (fault != LayoutFault::none || found == LayoutFault::none) return;
    fault = found;
    leaf = at;
    rule = by;
    other_rule = also_by;
  }

  constexpr void place(int at, std::string_view path, const LayoutMap& map, const MeshNames& mesh, bool* used) {
    if (path.size() >= sizeof leaves[at].path) refuse("weft: the path of a sharded leaf has at most 127 characters");
    for (std::size_t i = 0; i < path.size(); ++i) leaves[at].path[i] = path[i];
    for (int number = 0, matched = -1; number < map.size(); ++number) {
      if (!map[number].matches(path)) continue;
      if (matched >= 0) note(LayoutFault::ambiguous, at, matched, number);
      used[matched = number] = true;
      for (int axis = 0; axis < max_rank; ++axis)
        note(split(leaves[at], axis, map[number].layout[axis], mesh), at, number);
    }
  }

  static constexpr LayoutFault split(LeafSharding& placed, int axis, std::string_view name, const MeshNames& mesh) {
    if (name.empty()) return LayoutFault::none;
    const int mesh_axis = mesh.find(name);
    if (axis >= placed.whole.rank) return LayoutFault::rank;
    if (mesh_axis < 0) return LayoutFault::unknown_axis;
    if (mesh.sizes[mesh_axis] == 0) return LayoutFault::unsized_axis;
    if (contains(placed.varying, mesh_axis)) return LayoutFault::repeated_axis;
    if (placed.whole[axis] % mesh.sizes[mesh_axis] != 0) return LayoutFault::indivisible;
    placed.block.dims[axis] /= mesh.sizes[mesh_axis];
    placed.splits[placed.split_count++] = {axis, mesh_axis};
    placed.varying |= 1U << mesh_axis;
    return LayoutFault::none;
  }
};

template <LayoutFault Fault, LeafPath Leaf, class Sizes, LeafPath Pattern, LeafPath OtherPattern>
constexpr bool refuse_layout() {
  static_assert(Fault != LayoutFault::unused, "weft: this pattern of the layout map matches no leaf");
  static_assert(Fault != LayoutFault::ambiguous, "weft: two patterns of the layout map match this leaf");
  static_assert(Fault != LayoutFault::rank, "weft: this layout splits an axis that its leaf does not have");
  static_assert(Fault != LayoutFault::unknown_axis, "weft: this layout names an axis that the mesh does not have");
  static_assert(Fault != LayoutFault::unsized_axis,
                "weft: a layout needs a mesh axis with a size; else use FullySharded");
  static_assert(Fault != LayoutFault::repeated_axis, "weft: this layout names one mesh axis twice");
  static_assert(Fault != LayoutFault::indivisible, "weft: the size of the mesh axis does not divide that of this leaf");
  return true;
}

/// The `Placement` of a `Tree` as a constant. `check()` turns its fault, if it has one, into a compile error that shows
/// the leaf and the patterns.
template <class Tree, const LayoutMap& Map, class MeshType>
struct Placed {
  // g++ 12 cannot destroy an array of layers that is a temporary of a static member's initializer.
  static constexpr Placement<leaf_count<Tree>> place() {
    Tree tree{};
    return {tree, Map, MeshType::names};
  }
  static constexpr Placement<leaf_count<Tree>> all = place();

  static constexpr bool check() {
    if constexpr (all.fault == LayoutFault::none) {
      return true;
    } else {
      constexpr LeafSharding leaf = all.leaf >= 0 ? all.leaves[all.leaf] : LeafSharding{};
      constexpr std::size_t length = std::string_view(leaf.path).size();
      constexpr std::string_view pattern = Map[all.rule].pattern;
      constexpr std::string_view other = all.other_rule >= 0 ? Map[all.other_rule].pattern : "";
      return refuse_layout<all.fault, LeafPath<length>(leaf.path), decltype(extents_of<leaf.whole>()),
                           LeafPath<pattern.size()>(pattern), LeafPath<other.size()>(other)>();
    }
  }
};

}  // namespace weft::detail
