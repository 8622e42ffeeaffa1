// Cuts a plan into the stages that a GPU can run without the host, which reads the controls of loops between them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/plan/site.hpp"
#include "weft/runtime/memory.hpp"

namespace weft::detail::cuda {

/// Consecutive launches of the program or of a body, and the memory that they work on this time.
struct Stage {
  std::span<const Launch> launches;
  void* const* bindings;
  char* workspace;
  const Site* caller = nullptr;  ///< The launch of that body,
  Index iteration = 0;           ///< and its slice.
};

/// Calls `run` on each stage of a routine, in order. A call of a library that waits for the GPU is a stage by itself.
///
/// If the plan is for replicas, a stage also ends at each check. A replica that fails one then throws before it meets
/// the others for their next collective, so none of them goes on to update its arguments.
template <class Run>
void for_each_stage(const PlanView& plan, const Stage& routine, const Memory& memory, const Run& run) {
  auto first = routine.launches.begin();
  const auto run_until = [&](auto last) {
    if (last != first)
      run(Stage{{first, last}, routine.bindings, routine.workspace, routine.caller, routine.iteration});
    first = last;
  };
  for (auto launch = first; launch != routine.launches.end(); ++launch) {
    const Kernel& kernel = plan.kernel_of(*launch);
    if (kernel.needs_host) run_until(launch);
    if (!kernel.needs_host || !kernel.is_walked()) {
      if (kernel.needs_host || (kernel.can_fail && plan.mesh_axes != 0)) run_until(launch + 1);
      continue;
    }
    ++first;
    const auto control = [&] {
      std::int32_t value = 0;
      memory.copy(&value, plan.control_of(*launch).address(routine.workspace, routine.bindings), sizeof value);
      return value;
    };
    const Site site{&*launch, routine.caller, routine.iteration};
    // Each depth of nesting keeps its list, so that only a first call allocates.
    thread_local std::vector<std::vector<void*>> lists;
    std::size_t depth = 0;
    for (const Site* outer = routine.caller; outer != nullptr; outer = outer->caller) ++depth;
    if (lists.size() <= depth) lists.resize(depth + 1);
    for_each_iteration(kernel.repeat, kernel.runs(), kernel.reversed, control, [&](Index slice) {
      std::vector<void*>& slots = lists[depth];
      slots.clear();
      for (const Place& place : plan.places_of(*launch))
        slots.push_back(static_cast<char*>(place.address(routine.workspace, routine.bindings)) + slice * place.stride);
      for_each_stage(plan, {plan.launches_of(kernel), slots.data(), static_cast<char*>(slots.back()), &site, slice},
                     memory, run);
    });
  }
  run_until(routine.launches.end());
}

}  // namespace weft::detail::cuda
