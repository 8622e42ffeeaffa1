// How the replicas share the storage of a value that the traced function sees whole.
#pragma once

#include <cstdint>

#include "weft/ir/node.hpp"

namespace weft::detail {

/// Along each mesh axis a value is replicated, unless it is one of these:
///  - *split* into equal blocks along one of its own axes;
///  - a *pending* sum, of which each replica has one term;
///  - cut into *shards*, which are ranges of the rows of its block, and whose number only the run has to know;
///  - on one *stage* only. The other replicas hold something else in its place.
/// It is one word, so that it can be an attribute of a node.
class Sharding {
 public:
  static constexpr int none = -1;

  constexpr Sharding() = default;
  constexpr explicit Sharding(std::int64_t code) : code_(code) {}

  constexpr std::int64_t code() const { return code_; }
  constexpr bool operator==(const Sharding&) const = default;
  constexpr bool is_replicated() const { return code_ == 0; }

  /// The axis of the tensor that `mesh_axis` splits, or `none`.
  constexpr int split(int mesh_axis) const { return field(4 * mesh_axis) - 1; }
  constexpr Sharding with_split(int mesh_axis, int axis) const { return with_field(4 * mesh_axis, axis + 1); }
  constexpr Sharding only_splits() const { return Sharding(code_ & ((1 << pending_at) - 1)); }

  constexpr AxisSet pending() const { return static_cast<AxisSet>(field(pending_at)); }
  constexpr Sharding with_pending(AxisSet axes) const { return with_field(pending_at, static_cast<int>(axes)); }

  /// The mesh axis along which it is cut into shards, or `none`.
  constexpr int shard_axis() const { return field(shards_at) - 1; }
  constexpr bool has_shards() const { return field(shards_at) != 0; }
  constexpr Sharding with_shards(int mesh_axis) const { return with_field(shards_at, mesh_axis + 1); }

  /// The mesh axis of the stages, or `none`; and the position along it of the replicas that have the value.
  constexpr int stage_axis() const { return field(stage_axis_at) - 1; }
  constexpr int stage() const { return static_cast<int>(code_ >> stage_at); }
  constexpr bool is_staged() const { return field(stage_axis_at) != 0; }
  constexpr Sharding on_stage(int mesh_axis, int stage) const {
    const Sharding rest(code_ & ((1 << stage_axis_at) - 1));
    return Sharding(rest.with_field(stage_axis_at, mesh_axis + 1).code_ | std::int64_t{stage} << stage_at);
  }
  constexpr Sharding on_every_stage() const { return on_stage(none, 0); }
  constexpr Sharding on_stage_of(Sharding other) const { return on_stage(other.stage_axis(), other.stage()); }

  /// The mesh axes along which it is not replicated.
  constexpr AxisSet mesh_axes() const {
    if (code_ == 0) return 0;
    AxisSet axes = pending() | 1U << field(shards_at) >> 1 | 1U << field(stage_axis_at) >> 1;
    for (int axis = 0; axis < max_mesh_axes; ++axis) axes |= field(4 * axis) != 0 ? 1U << axis : 0;
    return axes;
  }

  constexpr Sharding replicated_along(AxisSet axes) const {
    if (axes == 0 || code_ == 0) return *this;
    Sharding rest = with_pending(pending() & ~axes);
    for (int axis = 0; axis < max_mesh_axes; ++axis) {
      if (!contains(axes, axis)) continue;
      rest = rest.with_split(axis, none);
      if (shard_axis() == axis) rest = rest.with_shards(none);
      if (stage_axis() == axis) rest = rest.on_every_stage();
    }
    return rest;
  }

  /// For a tensor with `count` more axes in front, or fewer if that is negative. A split of an axis that goes is lost.
  constexpr Sharding with_leading_axes(int count) const {
    Sharding moved = with_shards(none);
    for (int axis = 0; axis < max_mesh_axes; ++axis) {
      if (split(axis) != none) moved = moved.with_split(axis, split(axis) + count < 0 ? none : split(axis) + count);
    }
    return moved;
  }

  /// The shape of one block. Shards do not change it, since their size is not known.
  constexpr Shape block_of(Shape whole, const MeshNames& mesh) const {
    for (int axis = 0; axis < mesh.count; ++axis) {
      if (const int own = split(axis); own != none) whole.dims[own] /= mesh.sizes[axis];
    }
    return whole;
  }

 private:
  // Each field has four bits. The splits come first, and the stage has all that are left.
  static constexpr int pending_at = 4 * max_mesh_axes;
  static constexpr int shards_at = pending_at + 4;
  static constexpr int stage_axis_at = shards_at + 4;
  static constexpr int stage_at = stage_axis_at + 4;

  constexpr int field(int at) const { return static_cast<int>(code_ >> at & 15); }
  constexpr Sharding with_field(int at, int value) const {
    return Sharding((code_ & ~(std::int64_t{15} << at)) | std::int64_t{value} << at);
  }

  std::int64_t code_ = 0;
};

/// The rows of one shard. The last shards may hold padding in place of some or all of theirs.
constexpr Index rows_of_shard(Index rows, int shards) { return ceil_div(rows, shards); }

}  // namespace weft::detail
