// A plan with its loops and calls written out, which is how a CUDA graph holds them.
#pragma once

#include <cstdint>
#include <vector>

#include "weft/backend/cuda/entries.hpp"
#include "weft/plan/arena.hpp"
#include "weft/plan/site.hpp"

namespace weft::detail::cuda {

/// Of the memory that slices are copied to.
inline constexpr int staging_binding = -2;

/// Its `plan` has no bodies but serial ones, and each place is in terms of the program's own bindings and workspace.
///
/// Kernels and cuBLASLt expect every operand to be aligned as a tensor is. A slice of a stack that is not gets copied
/// to or from staging memory around each launch that uses it. So does a block that needs padding to be gathered from
/// its shards, or scattered to them.
class UnrolledPlan {
 public:
  explicit UnrolledPlan(const Executable& code)
      : plan(code.plan),
        entries(code.entries, code.entries + code.plan.kernels.size()),
        kernels_(code.plan.kernels.begin(), code.plan.kernels.end()),
        source_(code) {
    for_each_site(code.plan, code.plan.main_launches(), [&](const Site& site) { add(site); });
    plan.kernels = kernels_;
    plan.launches = launches_;
    plan.places = places_;
    plan.main.first_launch = 0;
    plan.main.launch_count = static_cast<int>(launches_.size());
  }
  UnrolledPlan(const UnrolledPlan&) = delete;
  UnrolledPlan& operator=(const UnrolledPlan&) = delete;

  /// Whether a launch is one of the plan's own, and not a copy of a slice.
  bool is_planned(const Launch& launch) const { return launch.kernel < std::ssize(source_.plan.kernels); }

  PlanView plan;
  std::vector<Entry> entries;  ///< For each kernel.
  Index staging_bytes = 0;

 private:
  void add(const Site& site) {
    const PlanView& source = source_.plan;
    std::vector<Place> own;
    for (const Place& place : source.places_of(*site.launch)) own.push_back(resolve(source, site, place));
    const bool is_collective = source.kernel_of(*site.launch).kind == KernelKind::collective;
    const auto bytes_of = [&](int slot) {
      return is_collective ? bytes_with_padding(own.data(), slot, source.shards) : own[slot].bytes();
    };

    std::vector<Place> used = own;
    Index room = 0;
    for (int slot = 0; slot < std::ssize(own); ++slot) {
      if (own[slot].offset % widest_access == 0 && bytes_of(slot) == own[slot].bytes()) continue;
      used[slot].binding = staging_binding;
      used[slot].offset = std::exchange(room, room + round_up(bytes_of(slot), Arena::cache_line));
      used[slot].count = bytes_of(slot) / size_of(own[slot].type);
      if (!own[slot].written || own[slot].in_place) fill(own[slot], used[slot]);
    }
    staging_bytes = std::max(staging_bytes, room);

    push(site.launch->kernel, used);
    for (int slot = 0; slot < std::ssize(own); ++slot) {
      if (used[slot].binding != staging_binding || !own[slot].written) continue;
      used[slot].count = own[slot].count;
      copy(used[slot], own[slot]);
    }
  }

  /// Copies `from` to the start of `to`, and repeats it through any padding, so that this holds ordinary numbers too.
  void fill(Place from, Place to) {
    for (Index left = to.count; left > 0; left -= from.count, to.offset += from.bytes()) {
      to.count = from.count = std::min(from.count, left);
      copy(from, to);
    }
  }

  void copy(Place from, Place to) {
    from.written = from.in_place = to.in_place = false;
    to.written = true;
    std::size_t number = source_.plan.kernels.size();
    while (number < kernels_.size() && kernels_[number].domain.length != from.bytes()) ++number;
    if (number == kernels_.size()) {
      kernels_.push_back({.kind = KernelKind::copy, .domain = {1, from.bytes(), 1}, .slots = 2, .inputs = 1});
      entries.push_back({.copy = source_.copy_slice});
    }
    push(static_cast<int>(number), {from, to});
  }

  void push(int kernel, const std::vector<Place>& places) {
    Launch launch{kernel, static_cast<int>(places_.size())};
    for (const Place& place : places)
      launch.updates = launch.updates || (place.written && place.binding >= 0 && place.binding < plan.arguments);
    launches_.push_back(launch);
    places_.insert(places_.end(), places.begin(), places.end());
  }

  std::vector<Kernel> kernels_;
  std::vector<Launch> launches_;
  std::vector<Place> places_;
  const Executable& source_;
};

}  // namespace weft::detail::cuda
