// Where each leaf of a fully sharded tree lies, under the path that it has in the unsharded one.
#pragma once

#include <string>
#include <vector>

#include "weft/io/leaves.hpp"
#include "weft/sharding/fully_sharded/shard.hpp"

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
    for (const Held& held : held_) visit({held.path, held.type, held.portion, held.buffer, held.rank, held.is_first});
  }

  /// Each `add` also fills the storage from `leaf`. This one is for a leaf that every replica has whole.
  void add_whole(const Holder& holder, const Source& leaf, Buffer** buffer) {
    add({leaf.path, leaf.type, Portion::all_of(leaf.shape), buffer, holder.rank, holder.rank == 0}, leaf, 0);
  }

  /// For a leaf that lies at `place` in a plane.
  void add_from_plane(const Holder& holder, const Source& leaf, int plane, const Range& place) {
    Shard& shard = holder.shard;
    Buffer** const buffer = shard.keep(shard.view_of_plane(plane, shard.own().part_in(place)));
    add_range(holder, leaf, place.part_in(shard.own()), buffer);
  }

  /// For the optimizer's state for a leaf that is not a parameter. No step reads it, but a checkpoint has it.
  void add_idle(const Holder& holder, const Source& leaf) {
    const Range part = Range{0, leaf.shape.size()}.part_in(holder.shard.share_of(leaf.shape.size()));
    add_range(holder, leaf, part, holder.shard.zeros(part.count * size_of(leaf.type)));
  }

 private:
  struct Held {
    std::string path;
    DType type;
    Portion portion;
    Buffer** buffer;
    int rank;
    bool is_first;
  };

  void add_range(const Holder& holder, const Source& leaf, const Range& part, Buffer** buffer) {
    const Portion range{leaf.shape, {1, {part.first}}, {1, {part.count}}};
    const Portion portion = part.count == leaf.shape.size() ? Portion::all_of(leaf.shape) : range;
    add({leaf.path, leaf.type, portion, buffer, holder.rank, holder.is_first_copy}, leaf, part.first);
  }

  void add(const Held& held, const Source& leaf, Index first) {
    held_.push_back(held);
    const Buffer& to = **held.buffer;
    if (to.bytes() == 0) return;
    const Memory& copier = &to.memory() == &host_memory ? *leaf.memory : to.memory();
    copier.copy(to.data(), static_cast<const char*>(leaf.data) + first * size_of(leaf.type), to.bytes());
  }

  std::vector<Held> held_;
};

/// Those of a `Tree`. Loading asks that type what a config.json must say.
template <class Tree>
struct PortionsOf : Portions {
  using Whole = Tree;

  PortionsOf() = default;  // An aggregate would be taken for a tree.
};

}  // namespace weft::detail::fsdp
