// The blocks of a sharded tree that this process holds, as bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "weft/sharding/placement.hpp"
#include "weft/strategy/strategy.hpp"
#include "weft/tensor/leaf_ref.hpp"

namespace weft::detail {

/// Copies a portion out of a whole leaf on the host.
inline void cut_portion(const Portion& portion, DType type, const void* whole, void* block) {
  const Index item = size_of(type);
  portion.for_each_run([&](Index in_whole, Index in_block, Index count) {
    std::memcpy(static_cast<char*>(block) + in_block * item, static_cast<const char*>(whole) + in_whole * item,
                count * item);
  });
}

class ShardStore {
 public:
  /// One replica's blocks. A step needs only their buffers, so each is wrapped in a scalar tensor of bytes, whatever
  /// its real type and size.
  using Blocks = std::vector<Tensor<std::uint8_t>>;

  /// All zeros.
  template <class Strategy>
  ShardStore(Strategy& strategy, std::span<const LeafSharding> leaves)
      : leaves_(leaves),
        topology_(strategy.topology()),
        first_rank_(strategy.first_rank()),
        blocks_(strategy.distribute_values([this](int /*rank*/) { return zero_blocks(); })) {}

  /// The bytes of storage that each replica holds.
  Index bytes_per_replica() const {
    Index bytes = 0;
    for (const LeafSharding& leaf : leaves_)
      bytes += leaf.offset == 0 ? bytes_of(leaf.type, leaf.stored_on(topology_)) : 0;
    return bytes;
  }

  void for_each_portion(PortionVisitor visit) const {
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
      for (int local = 0; local < blocks_.size(); ++local) visit(held(local, leaf));
    }
  }

 private:
  friend struct ShardAccess;

  /// A leaf that is stored in another's place gets a byte that nothing reads.
  Blocks zero_blocks() const {
    Blocks blocks;
    for (const LeafSharding& leaf : leaves_) {
      const Index bytes = leaf.offset == 0 ? bytes_of(leaf.type, leaf.stored_on(topology_)) : 1;
      blocks.push_back(Internals::make<Tensor<std::uint8_t>>(Buffer::zeros(bytes)));
    }
    return blocks;
  }

  LeafRef held(int local, std::size_t leaf) const {
    const LeafSharding& placed = leaves_[leaf];
    const int rank = first_rank_ + local;
    return portion_ref(placed.path, placed.type, placed.portion_on(topology_, rank),
                       Internals::buffer(blocks_[local][leaf - placed.offset]), rank,
                       placed.is_first_copy(topology_, rank));
  }

  std::span<const LeafSharding> leaves_;
  Topology topology_;
  int first_rank_;
  PerReplica<Blocks> blocks_;
};

/// Gives the library access to the private parts of a `ShardStore`, which is a base of the public `Sharded`.
struct ShardAccess {
  static auto& blocks(auto& store) { return store.blocks_; }

  /// Gives each replica of this process its block of a leaf on the host.
  static void scatter(ShardStore& store, std::size_t leaf, const void* whole) {
    std::vector<char> staged(bytes_of(store.leaves_[leaf].type, store.leaves_[leaf].block));
    for (int local = 0; local < store.blocks_.size(); ++local) {
      const LeafRef held = store.held(local, leaf);
      cut_portion(*held.portion, held.type, whole, staged.data());
      if (const Index bytes = bytes_of(held.type, held.local_shape()); bytes > 0)
        held.memory->copy((*held.buffer)->data(), staged.data(), bytes);
    }
  }

  /// Gathers one whole leaf to the host of every process. The caller takes over the buffer.
  template <class Strategy>
  static Buffer* gather(Strategy& strategy, const ShardStore& store, std::size_t leaf) {
    require_from(strategy.topology(), store);
    const auto own_bytes = [&] {
      const LeafRef held = store.held(replica_index() - store.first_rank_, leaf);
      const Index size = held.is_first_copy ? bytes_of(held.type, held.local_shape()) : 0;
      auto bytes = Array<std::uint8_t>::zeros({size});
      if (size > 0) held.memory->copy(bytes.overwritable({}), held.data, size);
      return bytes;
    };
    return join(store, store.leaves_[leaf], strategy.gather(strategy.run(own_bytes)).template at<std::uint8_t>());
  }

  static void require_from(const Topology& topology, const ShardStore& store) {
    if (store.blocks_.size() == 0 || topology.replicas() != store.topology_.replicas())
      fail("a sharded value comes from a strategy with other replicas, or has been moved from");
  }

 private:
  static Buffer* join(const ShardStore& store, const LeafSharding& placed, const Array<std::uint8_t>& blocks) {
    const Index item = size_of(placed.type);
    Buffer* const whole = Buffer::allocate(bytes_of(placed.type, placed.whole));
    const std::uint8_t* block = blocks.data();
    for (int rank = 0; rank < store.topology_.replicas(); ++rank) {
      if (!placed.is_first_copy(store.topology_, rank)) continue;
      const Portion portion = placed.portion_on(store.topology_, rank);
      portion.for_each_run([&](Index in_whole, Index in_block, Index count) {
        std::memcpy(static_cast<char*>(whole->data()) + in_whole * item, block + in_block * item, count * item);
      });
      block += portion.extent.size() * item;
    }
    return whole;
  }
};

}  // namespace weft::detail
