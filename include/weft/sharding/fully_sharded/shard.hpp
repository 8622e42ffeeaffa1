// One replica's storage under full sharding, with the types of the model and the optimizer erased.
#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/runtime/buffer.hpp"

namespace weft::detail::fsdp {

/// The flat arrays are divided into rows of so many elements. Each parameter starts a new row, so it is aligned, and
/// every row belongs to one leaf.
inline constexpr Index row_length = 64;

/// A plane is a flat array with an element for each weight, and all planes are sharded alike. There is one for the
/// gradients, one for the weights, and from `first_state_plane` on, one for each of the optimizer's trees.
enum Plane : int { gradient_plane, weight_plane, first_state_plane };

/// A stretch of elements.
struct Range {
  Index first;
  Index count;

  /// The intersection with `other`, relative to the start of this range.
  Range part_in(const Range& other) const {
    const auto cut = [&](Index at) { return std::clamp<Index>(at - first, 0, count); };
    return {cut(other.first), cut(other.first + other.count) - cut(other.first)};
  }
};

/// The parameters of a model, laid end to end.
struct FlatLayout {
  DType type;
  int planes;
  Index chunk;                     ///< The elements that one compiled update takes.
  std::vector<Range> leaves = {};  ///< Empty for a leaf that is not a parameter.
  Index length = 0;

  void append(Index elements) {
    leaves.push_back({length, elements});
    length += round_up(elements, row_length);
  }
};

class Shard {
 public:
  /// For the replica `rank`, one of those along `axes` that share the planes.
  Shard(const FlatLayout& layout, const Topology& topology, MeshAxes axes, int rank, const Memory& memory)
      : memory_(memory),
        type_(layout.type),
        axes_(axes),
        members_(topology.group_size(axes)),
        member_(topology.index_in_group(rank, axes)),
        own_(share_of(layout.length, row_length)),
        gathered_(Buffer::allocate(bytes(own_.count * members_), memory)) {
    for (int plane = 0; plane < layout.planes; ++plane) {
      planes_.push_back(*zeros(bytes(round_up(own_.count, layout.chunk))));
    }
  }

  const Memory& memory() const { return memory_; }
  /// This replica's range of each plane.
  const Range& own() const { return own_; }
  /// This replica's range of `length` elements that are split equally, in whole `unit`s. It may reach past their end.
  Range share_of(Index length, Index unit = 1) const {
    const Index count = round_up(ceil_div(length, members_), unit);
    return {count * member_, count};
  }

  /// A new reference to elements of the gathered copy.
  Buffer* view_of_gathered(const Range& range) const {
    return view(*gathered_.buffer, bytes(range.first), bytes(range.count));
  }
  /// The same for a plane, counted from the start of the shard.
  Buffer* view_of_plane(int plane, const Range& range) const {
    return view(*planes_[plane], bytes(range.first), bytes(range.count));
  }
  static Buffer* view(const Buffer& whole, Index offset, Index size) {
    return Buffer::borrow(static_cast<char*>(whole.data()) + offset, size, true, whole.memory());
  }

  /// Takes over a reference, and keeps it at a fixed address.
  Buffer** keep(Buffer* buffer) { return &kept_.emplace_back(buffer).buffer; }
  Buffer** zeros(Index size) {
    if (size == 0) return keep(view_of_gathered({0, 0}));  // A GPU gives no address for no bytes.
    Buffer** const buffer = keep(Buffer::zeros(size));
    Buffer::settle(*buffer, memory_);
    return buffer;
  }

  /// Fills the gathered copy with every replica's weights.
  void gather_weights(Communicator& link) const {
    perform(link, Operation::all_gather, *planes_[weight_plane], *gathered_.buffer);
  }
  /// A reduce-scatter of the gathered copies, each of which now holds one replica's term of the gradient.
  void scatter_gradients(Communicator& link) const {
    perform(link, Operation::reduce_scatter, *gathered_.buffer, *planes_[gradient_plane]);
  }

 private:
  Index bytes(Index elements) const { return elements * size_of(type_); }

  void perform(Communicator& link, Operation operation, const Buffer& from, const Buffer& to) const {
    const Segment segment{from.data(), to.data(), own_.count, type_};
    link.perform({{&segment, 1}, Reduction::sum, axes_, operation});
  }

  const Memory& memory_;
  DType type_;
  MeshAxes axes_;
  int members_;
  int member_;
  Range own_;
  Buffer::Reference gathered_;
  std::deque<Buffer::Reference> kept_;
  std::vector<const Buffer*> planes_;
};

}  // namespace weft::detail::fsdp
