// The buffers of the shards that a program computes. Their sizes depend on the number of replicas, so they cannot have
// offsets in the workspace, and each is a binding of its own.
#pragma once

#include <span>

#include "weft/plan/arena.hpp"
#include "weft/plan/view.hpp"

namespace weft::detail {

/// Hands out those bindings, and takes them back for a shard of the same size.
class ShardBuffers {
 public:
  constexpr explicit ShardBuffers(int first_binding) : first_(first_binding) {}

  constexpr int count() const { return buffers_.size(); }
  constexpr bool has(int binding) const { return binding >= first_; }

  constexpr int allocate(const Value& shard) {
    for (int i = 0; i < count(); ++i) {
      Entry& buffer = buffers_[i];
      if (!buffer.is_free || buffer.bytes != shard.bytes() || buffer.rows != shard.rows) continue;
      buffer.is_free = false;
      return first_ + i;
    }
    return first_ + buffers_.push({shard.bytes(), shard.rows});
  }

  constexpr void release(int binding) { buffers_[binding - first_].is_free = true; }

 private:
  struct Entry {
    Index bytes = 0;
    Index rows = 0;
    bool is_free = false;
  };

  int first_;
  List<Entry> buffers_;
};

/// Lays the buffers of a plan end to end, for its number of shards. Returns their bytes, and fills in their `offsets`.
/// They were handed out in order, so each is first written after the one before it.
constexpr Index lay_out_shard_buffers(const PlanView& plan, Index* offsets = nullptr) {
  const int first = plan.bindings - plan.main.shard_buffers;
  Index end = 0;
  int next = first;
  for (const Launch& launch : plan.main_launches()) {
    for (const Place& place : plan.places_of(launch)) {
      if (place.binding != next) continue;
      if (offsets != nullptr) offsets[next - first] = end;
      end += round_up(place.among(plan.shards).bytes(), Arena::cache_line);
      ++next;
    }
  }
  return end;
}

}  // namespace weft::detail
