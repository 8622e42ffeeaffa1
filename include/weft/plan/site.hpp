// Walks a plan's launches as they run, through its loops and calls.
#pragma once

#include "weft/plan/view.hpp"

namespace weft::detail {

/// One run of a launch.
struct Site {
  const Launch* launch = nullptr;
  const Site* caller = nullptr;  ///< The launch of the body that it is in,
  Index iteration = 0;           ///< and which of that one's slices it works on.
};

/// A place of the launch at `site`, in terms of the program's own bindings and workspace.
inline Place resolve(const PlanView& plan, const Site& site, Place place) {
  for (const Site* inner = &site; inner->caller != nullptr; inner = inner->caller) {
    const std::span<const Place> slots = plan.places_of(*inner->caller->launch);
    const Place& slot = place.binding == workspace_binding ? slots.back() : slots[place.binding];
    place.binding = slot.binding;
    place.offset += slot.offset + slot.stride * inner->iteration;
  }
  return place;
}

/// Calls `visit(site)` for each launch of a kernel that is not a body, in order.
template <class Visit>
void for_each_site(const PlanView& plan, const Visit& visit, const Site* caller = nullptr, Index iteration = 0) {
  for (const Launch& launch :
       caller != nullptr ? plan.launches_of(plan.kernel_of(*caller->launch)) : plan.main_launches()) {
    const Site site{&launch, caller, iteration};
    const Kernel& kernel = plan.kernel_of(launch);
    if (kernel.kind != KernelKind::body) {
      visit(site);
      continue;
    }
    for (Index run = 0; run < kernel.runs(); ++run)
      for_each_site(plan, visit, &site, kernel.reversed ? kernel.runs() - 1 - run : run);
  }
}

}  // namespace weft::detail
