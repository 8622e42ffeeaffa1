// Hands the replicas' trees to a function of the user's. They may differ in any way that their type allows.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "weft/replicas/local_replicas.hpp"
#include "weft/replicas/packed_tree.hpp"

namespace weft {
namespace detail {

/// Broadcasts the root's tree. A replica that `receives` has `unpack` called between the header and the elements.
template <class = void>
void broadcast_packed(PackedTree& packed, Communicator& link, MeshAxes axes, int root, bool receives,
                      FunctionRef<void()> unpack) {
  const auto broadcast = [&](std::span<const Segment> segments) {
    link.perform({segments, {}, axes, Operation::broadcast, root});
  };
  std::int64_t counts[] = {std::ssize(packed.header.bytes), std::ssize(packed.storage)};
  const Segment first[] = {{counts, counts, 2, DType::i64}};
  broadcast(first);

  if (receives) packed.header.bytes.resize(counts[0]);
  packed.storage.resize(counts[1], {nullptr, nullptr, 0, DType::u8});
  std::vector<std::int64_t> sizes;
  for (const Segment& segment : packed.storage) sizes.push_back(segment.count);
  char* const bytes = packed.header.bytes.data();
  const Segment second[] = {{sizes.data(), sizes.data(), counts[1], DType::i64},
                            {bytes, receives ? bytes : nullptr, counts[0], DType::u8}};
  broadcast(second);

  for (std::size_t i = 0; i < sizes.size(); ++i) packed.storage[i].count = sizes[i];
  if (receives) unpack();
  if (!sizes.empty()) broadcast(packed.storage);
}

/// The trees of the caller's group in its order, on the host; or none, if the caller has no use for them.
template <class Tree>
std::vector<Tree> trees_of_group(const Tree& own, Communicator& link, MeshAxes axes, bool receives) {
  const int members = link.topology().group_size(axes);
  // Copies of the caller's own tree stand in for the others at first, so it needs no default constructor.
  std::vector<Tree> trees = receives ? std::vector<Tree>(members, to(host, own)) : std::vector<Tree>();
  for (int member = 0; member < members; ++member) {
    PackedTree packed;
    const bool sends = member == link.topology().index_in_group(link.rank(), axes);
    if (sends) packed.pack(own);
    broadcast_packed(packed, link, axes, member, receives && !sends, [&] {
      Tree tree = std::move(trees[member]);
      packed.unpack(tree);
      if (!packed.header.finished()) ByteBuffer::refuse_other_type();
      trees[member] = std::move(tree);
    });
  }
  return trees;
}

template <class V>
auto trees_of_shards(const LocalReplicas& replicas, const V& value) {
  replicas.require_copies(value.size(), "the value");
  std::vector<typename V::value_type> trees;
  replicas.run([&](int local, Communicator& link) {
    auto arrived = trees_of_group(value[local], link, Spanned<V>::in(replicas.mesh), local == 0);
    if (local == 0) trees = std::move(arrived);
  });
  return trees;
}

}  // namespace detail

/// In a host function: `function(trees)`, for a `std::vector` of the trees along the named mesh axes, or along all.
/// They are in rank order and on the host.
template <Name... Axes, class Tree, class F>
auto mesh_reduce(const Tree& tree, F&& function) {
  using Held = detail::Evaluated<Tree>;
  const auto [communicator, axes] = detail::host_group<Axes...>();
  if (communicator == nullptr) return function(std::vector<Held>(1, to(host, tree)));
  return function(detail::trees_of_group<Held>(tree, *communicator, axes, true));
}

}  // namespace weft
