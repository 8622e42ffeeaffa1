// Starts a plan's collectives, and lets later kernels run while the transport has them in flight.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "weft/plan/arena.hpp"
#include "weft/plan/backend.hpp"

namespace weft::detail::cpu {

class CollectiveQueue {
 public:
  /// Begins a plan. If the last one threw, the transport has ended what it had in flight.
  void begin(Communicator* link) {
    link_ = link;
    extents_.truncate(0);
    oldest_ = started_ = 0;
  }

  bool is_empty() const { return oldest_ == started_; }

  /// Waits for the collectives that a launch would disturb, or whose results it reads. One that updates an argument
  /// waits for them all, since any of them can still fail.
  [[gnu::noinline]] void make_way_for(const PlanView& plan, const Site& site, void* const* addresses) {
    int end = oldest_;
    for (const Place& own : plan.places_of(*site.launch)) {
      const Place place = resolve(plan, site, own);
      const Extent touched(*addresses++, place, 0);
      if (place.written && place.binding != workspace_binding && place.binding < plan.arguments) end = started_;
      for (const Extent& extent : extents_) {
        if (extent.call >= end && extent.conflicts_with(touched)) end = extent.call + 1;
      }
    }
    finish_until(end);
    if (!is_empty()) link_->progress();
  }

  void finish() { finish_until(started_); }

  [[gnu::noinline]] void start(const PlanView& plan, const Site& site, void* const* addresses) {
    const Kernel& kernel = plan.kernel_of(*site.launch);
    const Place* places = plan.places_of(*site.launch).data();
    if (plan.shard_axis != 0) {
      fitted_.truncate(0);
      for (int slot = 0; slot < kernel.slots; ++slot) fitted_.push(places[slot].among(plan.shards));
      places = fitted_.begin();
      Index padded = 0;
      for (int slot = 0; slot < kernel.slots; ++slot) padded += room_to_pad(places, slot, plan.shards);
      if (padded > 0) return perform_padded(kernel, places, addresses, plan.shards, padded);
    }
    Segment segments[max_slots / 2];
    if (!link_->start(collective_of(kernel, places, addresses, segments))) return;
    for (int slot = 0; slot < kernel.slots; ++slot) extents_.push({addresses[slot], places[slot], started_});
    ++started_;
  }

 private:
  struct Extent {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    bool written = false;
    int call = 0;

    Extent() = default;
    Extent(const void* address, const Place& place, int number)
        : begin(reinterpret_cast<std::uintptr_t>(address)),
          end(begin + place.bytes()),
          written(place.written),
          call(number) {}

    bool conflicts_with(const Extent& other) const {
      return (written || other.written) && begin < other.end && other.begin < end;
    }
  };

  void finish_until(int end) {
    if (end <= oldest_) return;
    for (; oldest_ < end; ++oldest_) link_->finish_oldest();
    int kept = 0;
    for (const Extent& extent : extents_) {
      if (extent.call >= oldest_) extents_[kept++] = extent;
    }
    extents_.truncate(kept);
  }

  static Index room_to_pad(const Place* places, int slot, int shards) {
    const Index bytes = bytes_with_padding(places, slot, shards);
    return bytes > places[slot].bytes() ? round_up(bytes, Arena::cache_line) : 0;
  }

  /// A block that its shards do not divide passes through a buffer that has room for their padding.
  void perform_padded(const Kernel& kernel, const Place* places, void* const* addresses, int shards, Index bytes) {
    finish();
    void* used[max_slots];
    char* next = padded_.reserve(bytes, host_memory);
    for (int slot = 0; slot < kernel.slots; ++slot) {
      const Index reserved = room_to_pad(places, slot, shards);
      used[slot] = reserved > 0 ? std::exchange(next, next + reserved) : addresses[slot];
      if (reserved == 0 || places[slot].written) continue;
      std::memcpy(used[slot], addresses[slot], places[slot].bytes());
      std::memset(static_cast<char*>(used[slot]) + places[slot].bytes(), 0, reserved - places[slot].bytes());
    }
    Segment segments[max_slots / 2];
    link_->perform(collective_of(kernel, places, used, segments));
    for (int slot = 1; slot < kernel.slots; slot += 2) {
      if (used[slot] != addresses[slot]) std::memcpy(addresses[slot], used[slot], places[slot].bytes());
    }
  }

  Communicator* link_ = nullptr;
  List<Extent> extents_;  ///< Of the calls in flight, which are those from `oldest_` up to `started_`.
  int oldest_ = 0;
  int started_ = 0;
  List<Place> fitted_;
  Workspace padded_;
};

}  // namespace weft::detail::cpu
