// Trees whose leaves are split over the mesh by a layout map.
#pragma once

#include <cstddef>
#include <type_traits>

#include "weft/partition/program.hpp"
#include "weft/sharding/shard_store.hpp"

namespace weft {

/// A `Tree` of which each replica stores only its blocks. A compiled step takes it as a `Tree`, whole and the same
/// everywhere, and gathers only what it must. It can be an entry of a checkpoint, and be loaded from a file.
template <class Tree, const LayoutMap& Layouts, class MeshType>
class Sharded : public detail::ShardStore {
 public:
  using Whole = Tree;
  using Leaves = detail::Placed<Tree, Layouts, MeshType>;
  static_assert(Leaves::check());

  /// All zeros.
  template <class B, class Link>
  explicit Sharded(Strategy<B, Link, MeshType>& strategy) : ShardStore(strategy, Leaves::all.leaves) {}
};

namespace detail {

/// An `Argument` of which each replica stores a block, and which the function sees whole.
template <class T, class Leaves>
struct ShardedArgument {
  using Tree = T;

  static constexpr Var load(Graph& graph, int binding, int leaf, DType type, const Shape& whole) {
    const LeafSharding& placed = Leaves::all.leaves[leaf];
    use_layouts(graph);
    return sharded_argument(graph, binding, type, whole, placed.sharding, placed.offset);
  }
};

template <class A, class MeshType, class Tree, const LayoutMap& Layouts, class OwnMesh>
struct OnReplica<A, MeshType, Sharded<Tree, Layouts, OwnMesh>> {
  static_assert(std::is_same_v<MeshType, OwnMesh>, "weft: this value is sharded over another mesh; reshard it first");
  using V = Sharded<Tree, Layouts, OwnMesh>;
  static constexpr bool is_shared = false;
  using Compiled = ShardedArgument<std::conditional_t<std::is_same_v<A, V&>, Tree, const Tree>, typename V::Leaves>;
  /// No host function can take this, and the compiler's complaint shows its name.
  struct OnlyCompiledFunctionsTakeShardedValues {};
  using Host = OnlyCompiledFunctionsTakeShardedValues;

  static void check(const V& value, int replicas, int position) {
    OnReplica<PerReplica<ShardStore::Blocks>, MeshType>::check(ShardAccess::blocks(value), replicas, position);
  }
  /// The size of a shard depends on all the replicas, and not only on those of this process.
  static void check_mesh(const V& value, const Topology& topology) { ShardAccess::require_from(topology, value); }
  static auto& get(auto& value, int local) { return Replicas::of(ShardAccess::blocks(value))[local]; }
};

}  // namespace detail

/// Splits the first process's tree.
template <const LayoutMap& Layouts, class B, class Link, class MeshType, class Tree>
Sharded<Tree, Layouts, MeshType> shard(Strategy<B, Link, MeshType>& strategy, const Tree& tree) {
  Sharded<Tree, Layouts, MeshType> sharded(strategy);
  std::size_t next = 0;
  const auto split = [&](const auto& leaf) {
    detail::with_first_process_value(strategy, to(host, leaf), [&](const auto& whole) {
      detail::ShardAccess::scatter(sharded, next++, whole.data());
    });
  };
  for_each_leaf(split, tree);
  return sharded;
}

/// The tree that `make(arguments...)` would return, of which each replica computes only its own blocks. `make` is
/// compiled, as in `make_sharded<layouts>(strategy, [](const Key& key) { return nn::init<Model>(key); }, Key{0})`.
template <const LayoutMap& Layouts, class B, class Link, class MeshType, class F, class... Args>
auto make_sharded(Strategy<B, Link, MeshType>& strategy, F make, const Args&... arguments) {
  using Tree = detail::Evaluated<std::invoke_result_t<F, const Args&...>>;
  static_cast<void>(compile(make));  // It must capture nothing.
  Sharded<Tree, Layouts, MeshType> sharded(strategy);
  strategy.run(compile([](Tree& tree, const Args&... given) { tree = F{}(given...); }), sharded, arguments...);
  return sharded;
}

/// The whole tree, on the host of every process.
template <class B, class Link, class MeshType, class Tree, const LayoutMap& Layouts>
Tree unshard(Strategy<B, Link, MeshType>& strategy, const Sharded<Tree, Layouts, MeshType>& sharded) {
  Tree tree{};
  std::size_t next = 0;
  const auto fill = [&]<class Leaf>(Leaf& leaf) {
    leaf = detail::Internals::make<Leaf>(detail::ShardAccess::gather(strategy, sharded, next++));
  };
  for_each_leaf(fill, tree);
  return tree;
}

/// The same tree under other layouts, and on the mesh of `to` if that is given. It moves one leaf at a time.
template <const LayoutMap& Layouts, class From, class Tree, const LayoutMap& Old, class OldMesh, class To>
auto reshard(From& from, const Sharded<Tree, Old, OldMesh>& sharded, To& to) {
  Sharded<Tree, Layouts, typename To::MeshType> moved(to);
  for (std::size_t leaf = 0; leaf < detail::leaf_count<Tree>; ++leaf) {
    const detail::Buffer::Reference whole(detail::ShardAccess::gather(from, sharded, leaf));
    detail::ShardAccess::scatter(moved, leaf, whole.buffer->data());
  }
  return moved;
}

template <const LayoutMap& Layouts, class Owner, class Tree, const LayoutMap& Old, class MeshType>
auto reshard(Owner& strategy, const Sharded<Tree, Old, MeshType>& sharded) {
  return reshard<Layouts>(strategy, sharded, strategy);
}

}  // namespace weft
