// A layout map applied to a tree and a mesh, at compile time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "weft/comm/topology.hpp"
#include "weft/runtime/portion.hpp"
#include "weft/sharding/layout_map.hpp"
#include "weft/tensor/function.hpp"
#include "weft/tree/parts.hpp"
#include "weft/tree/without.hpp"

namespace weft::detail {

enum class LayoutFault : unsigned char {
  none,
  unused,
  ambiguous,
  rank,
  unknown_axis,
  unsized_axis,
  repeated_axis,
  indivisible,
  indivisible_layers,
  unequal_layers
};

/// How a layout map splits one leaf. It is a compile-time constant, from which `ShardStore` makes each replica's
/// `LeafRef`.
struct LeafSharding {
  char path[128] = {};
  DType type = DType::f32;
  Shape whole = {};
  Shape block = {};  ///< The shape of what one replica holds, before that is cut into shards.
  Sharding sharding = {};
  int offset = 0;  ///< On a later stage, it is stored in place of the leaf that comes so many earlier.

  /// A mesh axis with no size can split only the first axis, into shards.
  constexpr LayoutFault split_by(const TensorLayout& layout, const MeshNames& mesh) {
    for (int axis = 0; axis < max_rank; ++axis) {
      if (layout[axis].empty()) continue;
      if (axis >= whole.rank) return LayoutFault::rank;
      const int mesh_axis = mesh.find(layout[axis]);
      if (const LayoutFault fault = check_free(mesh_axis); fault != LayoutFault::none) return fault;
      const int parts = mesh.sizes[mesh_axis];
      if (parts == 0 && axis > 0) return LayoutFault::unsized_axis;
      if (parts > 0 && whole[axis] % parts != 0) return LayoutFault::indivisible;
      if (parts == 0 && whole[0] > 1) sharding = sharding.with_shards(mesh_axis);
      if (parts > 1) sharding = sharding.with_split(mesh_axis, axis);
    }
    block = sharding.block_of(whole, mesh);
    return LayoutFault::none;
  }

  constexpr LayoutFault check_free(int mesh_axis) const {
    if (mesh_axis < 0) return LayoutFault::unknown_axis;
    return contains(sharding.mesh_axes(), mesh_axis) ? LayoutFault::repeated_axis : LayoutFault::none;
  }

  /// The shape of a replica's storage, with any padding.
  Shape stored_on(const Topology& topology) const {
    if (!sharding.has_shards()) return block;
    return block.with(0, rows_of_shard(block[0], topology.group_size(1U << sharding.shard_axis())));
  }

  /// It is empty on another stage, and on a replica whose shard is all padding.
  Portion portion_on(const Topology& topology, int rank) const {
    const auto index_along = [&](int mesh_axis) { return topology.index_in_group(rank, 1U << mesh_axis); };
    if (sharding.is_staged() && index_along(sharding.stage_axis()) != sharding.stage()) {
      const int axes = std::max(whole.rank, 1);
      return {whole, Shape{axes}, Shape{1, {0}}.then(block, 1, axes)};
    }
    Portion portion{whole, Shape{whole.rank}, block};
    for (int mesh_axis = 0; mesh_axis < max_mesh_axes; ++mesh_axis) {
      const int axis = sharding.split(mesh_axis);
      if (axis != Sharding::none) portion.offsets.dims[axis] = index_along(mesh_axis) * block[axis];
    }
    if (sharding.has_shards()) {
      const Index rows = stored_on(topology)[0];
      const Index first = std::min(index_along(sharding.shard_axis()) * rows, block[0]);
      portion.offsets.dims[0] += first;
      portion.extent.dims[0] = std::min(rows, block[0] - first);
    }
    return portion;
  }

  bool is_first_copy(const Topology& topology, int rank) const {
    return topology.index_in_group(rank, ~sharding.mesh_axes()) == 0;
  }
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
    for (int number = 0; number < map.size(); ++number) {
      if (map[number].kind == Kind::fully_sharded) used[number] = cut_into_shards(map[number], number, mesh);
      if (map[number].kind == Kind::pipeline_stages) used[number] = deal_to_stages(map[number], number, mesh);
    }
    for (int at = 0; at < Leaves; ++at) {
      const LeafSharding& stored = leaves[at - leaves[at].offset];
      if (stored.block != leaves[at].block || stored.type != leaves[at].type ||
          stored.sharding.on_every_stage() != leaves[at].sharding.on_every_stage())
        note(LayoutFault::unequal_layers, at, 0);
    }
    // A rule may be for a part that is left out, as an optimizer leaves out what is `Frozen`.
    for (int number = 0; number < map.size(); ++number) {
      if (!used[number] && !has_part<IsOmitted, Tree>()) note(LayoutFault::unused, -1, number);
    }
  }

 private:
  using Kind = LayoutRule::Kind;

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
      if (map[number].kind != Kind::split || !map[number].matches(path)) continue;
      if (matched >= 0) note(LayoutFault::ambiguous, at, matched, number);
      used[matched = number] = true;
      note(leaves[at].split_by(map[number].layout, mesh), at, number);
    }
  }

  /// Each of these returns whether its rule matches anything.
  constexpr bool cut_into_shards(const LayoutRule& by, int number, const MeshNames& mesh) {
    const int mesh_axis = mesh.find(by.layout[0]);
    const bool takes_all = std::string_view(by.pattern) == "*";
    bool any = takes_all;
    for (int at = 0; at < Leaves; ++at) {
      LeafSharding& own = leaves[at];
      if (!takes_all && !by.matches(own.path)) continue;
      any = true;
      note(own.sharding.has_shards() ? LayoutFault::repeated_axis : own.check_free(mesh_axis), at, number);
      if (mesh_axis >= 0 && own.block.rank > 0 && own.block[0] > 1) own.sharding = own.sharding.with_shards(mesh_axis);
    }
    return any;
  }

  constexpr bool deal_to_stages(const LayoutRule& by, int number, const MeshNames& mesh) {
    const int mesh_axis = mesh.find(by.layout[0]);
    bool any = false;
    for (int first = 0, end = 1; first < Leaves; first = end++) {
      const std::string_view array = array_of(leaves[first].path, by);
      if (array.empty()) continue;
      any = true;
      const auto is_under = [&](int at, std::string_view path) {
        const std::string_view own = at < Leaves ? leaves[at].path : "";
        return own.starts_with(path) && (own.size() == path.size() || own[path.size()] == '.');
      };
      while (is_under(end, array)) ++end;
      int layer = 1;
      while (is_under(first + layer, std::string_view(leaves[first].path).substr(0, array.size() + 2))) ++layer;
      deal(first, end, layer, mesh_axis, mesh_axis >= 0 ? mesh.sizes[mesh_axis] : 1, number);
    }
    return any;
  }

  /// The start of `path` that `by` matches, if the first layer of an array follows that. Otherwise it is empty.
  static constexpr std::string_view array_of(std::string_view path, const LayoutRule& by) {
    for (std::size_t dot = 0; dot + 1 < path.size(); ++dot) {
      const bool is_first =
          path[dot] == '.' && path[dot + 1] == '0' && (dot + 2 == path.size() || path[dot + 2] == '.');
      if (is_first && by.matches(path.substr(0, dot))) return path.substr(0, dot);
    }
    return {};
  }

  /// The leaves [first, end) are layers of `layer` leaves each.
  constexpr void deal(int first, int end, int layer, int mesh_axis, int stages, int number) {
    if (stages == 0) return note(LayoutFault::unsized_axis, first, number);
    if ((end - first) % (layer * stages) != 0) return note(LayoutFault::indivisible_layers, first, number);
    const int share = (end - first) / stages;
    for (int at = first; at < end; ++at) {
      LeafSharding& own = leaves[at];
      note(own.sharding.is_staged() ? LayoutFault::repeated_axis : own.check_free(mesh_axis), at, number);
      if (stages == 1) continue;
      const int stage = (at - first) / share;
      own.offset = stage * share;
      own.sharding = own.sharding.on_stage(mesh_axis, stage);
    }
  }
};

template <LayoutFault Fault, LeafPath Leaf, class Sizes, LeafPath Pattern, LeafPath OtherPattern>
constexpr bool refuse_layout() {
  static_assert(Fault != LayoutFault::unused, "weft: this pattern of the layout map matches no leaf");
  static_assert(Fault != LayoutFault::ambiguous, "weft: two patterns of the layout map match this leaf");
  static_assert(Fault != LayoutFault::rank, "weft: this layout splits an axis that its leaf does not have");
  static_assert(Fault != LayoutFault::unknown_axis, "weft: this layout names an axis that the mesh does not have");
  static_assert(Fault != LayoutFault::unsized_axis,
                "weft: a mesh axis needs a size to have stages, or to split any axis but the first");
  static_assert(Fault != LayoutFault::repeated_axis, "weft: this layout names one mesh axis twice");
  static_assert(Fault != LayoutFault::indivisible, "weft: the size of the mesh axis does not divide that of this leaf");
  static_assert(Fault != LayoutFault::indivisible_layers,
                "weft: the number of stages must divide the number of layers");
  static_assert(Fault != LayoutFault::unequal_layers, "weft: the layers of a pipeline must all have the same layouts");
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
