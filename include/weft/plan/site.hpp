// Walks a plan's launches as they run, through its loops and calls.
#pragma once

#include "weft/plan/iterations.hpp"
#include "weft/plan/view.hpp"

namespace weft::detail {

/// One run of a launch.
struct Site {
  const Launch* launch = nullptr;
  const Site* caller = nullptr;  ///< The launch of the body that it is in,
  Index iteration = 0;           ///< and which of that one's slices it works on.
};

/// A place of the launch at `site`, in terms of the program's own bindings and workspace, and its number of shards.
inline Place resolve(const PlanView& plan, const Site& site, Place place) {
  for (const Site* inner = &site; inner->caller != nullptr; inner = inner->caller) {
    const std::span<const Place> slots = plan.places_of(*inner->caller->launch);
    const Place& slot = place.binding == workspace_binding ? slots.back() : slots[place.binding];
    place.binding = slot.binding;
    place.offset += slot.offset + slot.stride * inner->iteration;
  }
  return place.rows == 0 ? place : place.among(plan.shards);
}

/// Calls `visit(site)` for each kernel that `launches` run, in order. `control(site)` reads the control of a loop.
template <class Visit, class Control>
void for_each_site(const PlanView& plan, std::span<const Launch> launches, const Visit& visit, const Control& control,
                   const Site* caller = nullptr, Index iteration = 0) {
  for (const Launch& launch : launches) {
    const Site site{&launch, caller, iteration};
    const Kernel& kernel = plan.kernel_of(launch);
    if (!kernel.is_walked()) {
      visit(site);
      continue;
    }
    for_each_iteration(
        kernel.repeat, kernel.runs(), kernel.reversed, [&] { return control(site); },
        [&](Index slice) { for_each_site(plan, plan.launches_of(kernel), visit, control, &site, slice); });
  }
}

/// For launches in which every loop that is walked has a fixed length.
template <class Visit>
void for_each_site(const PlanView& plan, std::span<const Launch> launches, const Visit& visit,
                   const Site* caller = nullptr, Index iteration = 0) {
  for_each_site(plan, launches, visit, [](const Site& /*loop*/) { return 0; }, caller, iteration);
}

}  // namespace weft::detail
