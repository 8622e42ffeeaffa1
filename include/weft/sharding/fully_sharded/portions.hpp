// Where each leaf of a fully sharded tree lies, under the path that it has in the unsharded one.
#pragma once

#include <vector>

#include "weft/sharding/fully_sharded/shard.hpp"
#include "weft/tensor/leaf_ref.hpp"

namespace weft::detail::fsdp {

/// The model or the optimizer of a `FullySharded`, as checkpoints and files see it.
class Portions {
 public:
  /// A replica, and whether it is the first of those that hold the same shard.
  struct Holder {
    Shard& shard;
    int rank;
    bool is_first_copy;
  };

  Portions() = default;
  Portions(Portions&&) = default;
  Portions& operator=(Portions&&) = default;

  void for_each_portion(PortionVisitor visit) const {
    // A step may have given a tensor another buffer since it was added.
    for (const LeafRef& held : held_)
      visit(portion_ref(held.path, held.type, *held.portion, *held.buffer, held.rank, held.is_first_copy));
  }

  /// Adds a leaf that every replica holds whole. Like the next two, it copies the initial value from `leaf`.
  void add_whole(const Holder& holder, const LeafRef& leaf, Buffer** buffer) {
    add(portion_ref(leaf.path, leaf.type, Portion::all_of(leaf.shape), *buffer, holder.rank, holder.rank == 0), leaf,
        0);
  }

  /// Adds the holder's part of a leaf that lies at `place` in a plane.
  void add_from_plane(const Holder& holder, const LeafRef& leaf, int plane, const Range& place) {
    Shard& shard = holder.shard;
    Buffer** const buffer = shard.keep(shard.view_of_plane(plane, shard.own().part_in(place)));
    add_range(holder, leaf, place.part_in(shard.own()), buffer);
  }

  /// Adds the holder's part of the optimizer's state for a leaf that is not a parameter. No step reads that state, but
  /// checkpoints hold it.
  void add_idle(const Holder& holder, const LeafRef& leaf) {
    const Range part = Range{0, leaf.shape.size()}.part_in(holder.shard.share_of(leaf.shape.size()));
    add_range(holder, leaf, part, holder.shard.zeros(part.count * size_of(leaf.type)));
  }

 private:
  void add_range(const Holder& holder, const LeafRef& leaf, const Range& part, Buffer** buffer) {
    const Portion range{leaf.shape, {1, {part.first}}, {1, {part.count}}};
    const Portion portion = part.count == leaf.shape.size() ? Portion::all_of(leaf.shape) : range;
    add(portion_ref(leaf.path, leaf.type, portion, *buffer, holder.rank, holder.is_first_copy), leaf, part.first);
  }

  void add(const LeafRef& held, const LeafRef& leaf, Index first) {
    held_.push_back(held);
    const Buffer& to = **held.buffer;
    if (to.bytes() == 0) return;
    const Memory& copier = &to.memory() == &host_memory ? *leaf.memory : to.memory();
    copier.copy(to.data(), static_cast<const char*>(leaf.data) + first * size_of(leaf.type), to.bytes());
  }

  std::vector<LeafRef> held_;
};

/// The portions of a `Tree`. Loading looks at the parts of `Whole`.
template <class Tree>
struct PortionsOf : Portions {
  using Whole = Tree;

  PortionsOf() = default;  // An aggregate would be taken for a tree.
};

}  // namespace weft::detail::fsdp
