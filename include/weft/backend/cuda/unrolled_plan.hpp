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
/// to or from staging memory around each launch that uses it.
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
    std::vector<Place> used;
    Index room = 0;
    for (const Place& place : source.places_of(*site.launch)) {
      own.push_back(resolve(source, site, place));
      used.push_back(own.back());
      if (own.back().offset % widest_access == 0) continue;
      used.back().binding = staging_binding;
      used.back().offset = std::exchange(room, room + round_up(place.bytes(), Arena::cache_line));
    }
    staging_bytes = std::max(staging_bytes, room);

    const auto is_moved = [&](std::size_t slot) { return own[slot].offset % widest_access != 0; };
    for (std::size_t slot = 0; slot < own.size(); ++slot) {
      if (is_moved(slot) && (!own[slot].written || own[slot].in_place)) copy(own[slot], used[slot]);
    }
    push(site.launch->kernel, used);
    for (std::size_t slot = 0; slot < own.size(); ++slot) {
      if (is_moved(slot) && own[slot].written) copy(used[slot], own[slot]);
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
