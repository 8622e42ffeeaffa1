// Keeps a mirrored or shared value the same in every process, as its type promises.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "weft/collectives/host_collectives.hpp"
#include "weft/core/hash.hpp"
#include "weft/replicas/group.hpp"
#include "weft/tensor/device.hpp"

namespace weft::detail {

/// A hash of the bits of every tensor.
template <class Tree>
std::uint64_t digest_of_tensors(const Tree& tree) {
  Hasher hasher;
  const auto add = [&](const auto& leaf) {
    const Buffer* buffer = Buffer::load(Internals::buffer(leaf));
    const Buffer::Reference copy(&buffer->memory() == &host_memory ? nullptr : buffer->clone(host_memory));
    if (copy.buffer != nullptr) buffer = copy.buffer;
    hasher.add_bytes(buffer->data(), buffer->bytes());
  };
  for_each_leaf(add, tree);
  return hasher.value();
}

/// The first of the digests on which the replicas differ, or -1. All call it together, and get the same answer.
template <std::size_t Count>
int first_disagreement(Communicator& link, const std::uint64_t (&digests)[Count]) {
  // max(~x) is ~min(x), so one all-reduce finds both the largest and the smallest of each digest.
  std::uint64_t words[2 * Count];
  for (std::size_t i = 0; i < Count; ++i) {
    words[2 * i] = digests[i];
    words[2 * i + 1] = ~words[2 * i];
  }
  const Segment segment{words, words, 2 * Count, DType::u64};
  link.perform({{&segment, 1}, Reduction::max, link.topology().all_axes()});
  for (std::size_t i = 0; i < Count; ++i) {
    if (words[2 * i] != ~words[2 * i + 1]) return static_cast<int>(i);
  }
  return -1;
}

/// Broadcasts the numbers of a tree, in place. Its lengths, keys, shapes and strings cannot be overwritten
/// that way, so they are compared first.
template <class Tree>
class TreeBroadcast {
 public:
  TreeBroadcast(Tree& tree, bool receives) : receives_(receives) {
    for_each_leaf([&](auto& leaf) { add(leaf); }, tree);
    if constexpr (may_differ<Tree>) {
      for_each_leaf_with_path([&](std::string_view path, const auto& /*leaf*/) { add_text(path); }, tree);
    }
  }

  /// Every replica calls this. `writes` is true for one replica in each process.
  void from_first_replica(Communicator& link, bool writes) const {
    if (first_disagreement(link, {structure_.value()}) >= 0) {
      fail(
          "a value that is to be the same on every replica differs between processes in a length, a key, a shape or "
          "a string. Give every process the same, or use distribute_values");
    }
    std::vector<Segment> segments = segments_;
    for (Segment& segment : segments) segment.output = writes ? segment.output : nullptr;
    link.perform({segments, {}, link.topology().all_axes(), Operation::broadcast});
  }

 private:
  template <class Leaf>
  void add(Leaf& leaf) {
    if constexpr (is_tensor<Leaf>) {
      Buffer*& buffer = Internals::buffer(leaf);
      if (receives_) Buffer::unshare(buffer, false);
      add_bytes(buffer->data(), static_cast<Index>(buffer->bytes()));
    } else if constexpr (is_host_array<Leaf>) {
      add_text(to_string(leaf.shape()));
      add_bytes(receives_ ? leaf.overwritable({}) : leaf.address({}), leaf.bytes());
    } else if constexpr (std::is_same_v<std::remove_const_t<Leaf>, std::string>) {
      add_text(leaf);
    } else if constexpr (!std::is_const_v<Leaf> && (Number<Leaf> || std::is_enum_v<Leaf>)) {
      add_bytes(&leaf, sizeof leaf);
    }
  }

  void add_text(std::string_view characters) { structure_.add_bytes(characters.data(), characters.size()); }
  void add_bytes(void* data, Index bytes) {
    structure_.add(bytes);
    if (bytes > 0) segments_.push_back({data, receives_ ? data : nullptr, bytes, DType::u8});
  }

  bool receives_;
  Hasher structure_;
  std::vector<Segment> segments_;
};

/// Gives each tensor that is a view of someone else's memory storage of its own, on the same device.
template <class Tree>
void copy_views(Tree& tree) {
  const auto copy = []<class Leaf>([[maybe_unused]] Leaf& leaf) {
    if constexpr (is_tensor<Leaf>) move_to(device_of(leaf), leaf);
  };
  for_each_leaf(copy, tree);
}

/// Gives `tree` the value that it has in the first process. Every process must call this.
template <class Owner, class Tree>
void take_first_process_value([[maybe_unused]] Owner& strategy, [[maybe_unused]] Tree& tree) {
  if constexpr (Owner::may_span_processes) {
    if (strategy.local_replicas() == strategy.replicas()) return;
    std::mutex mutex;
    std::optional<TreeBroadcast<Tree>> broadcast;
    strategy.run([&] {
      Communicator& link = *host_group().communicator;
      // The first replica to come prepares it, since only a communicator knows whether it can send from a GPU.
      if (const std::scoped_lock lock(mutex); !broadcast) {
        link.device_arrays() != nullptr ? copy_views(tree) : move_to(host, tree);
        broadcast.emplace(tree, strategy.first_rank() != 0);
      }
      broadcast->from_first_replica(link, link.rank() == strategy.first_rank());
    });
  }
}

/// Calls `use` with that value instead.
template <class Owner, class Tree, class F>
auto with_first_process_value([[maybe_unused]] Owner& strategy, const Tree& tree, const F& use) {
  if constexpr (Owner::may_span_processes) {
    if (strategy.local_replicas() != strategy.replicas()) {
      Tree value = tree;
      take_first_process_value(strategy, value);
      return use(std::as_const(value));
    }
  }
  return use(tree);
}

}  // namespace weft::detail
