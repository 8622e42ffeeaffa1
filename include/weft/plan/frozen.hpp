// Plans a program in constant evaluation, and freezes the result into a constant.
#pragma once

#include <algorithm>
#include <iterator>
#include <span>

#include "weft/plan/planner.hpp"
#include "weft/plan/view.hpp"

namespace weft::detail {

struct PlanSizes {
  int kernels = 0;
  int instructions = 0;
  int layouts = 0;
  int types = 0;
  int launches = 0;
  int places = 0;
  int bindings = 0;

  constexpr bool within(const PlanSizes& room) const {
    return kernels <= room.kernels && instructions <= room.instructions && layouts <= room.layouts &&
           types <= room.types && launches <= room.launches && places <= room.places && bindings <= room.bindings;
  }
};

template <class T>
constexpr void copy_items(const T* from, int count, T* to) {
  for (int i = 0; i < count; ++i) to[i] = from[i];
}

struct PlanSummary {
  PlanSizes sizes;
  Routine main;
  int arguments = 0;
  AxisSet mesh_axes = 0;
  AxisSet results_vary = 0;
  int drifting_binding = -1;
  bool wants_replicas = false;
  AxisSet shard_axis = 0;
  MeshNames mesh = {};
  int shards = 1;
};

template <PlanSizes Room>
struct FrozenPlan : PlanSummary {
  Kernel kernels[Room.kernels + 1] = {};
  Instruction instructions[Room.instructions + 1] = {};
  Layout layouts[Room.layouts + 1] = {};
  TensorType types[Room.types + 1] = {};
  Launch launches[Room.launches + 1] = {};
  Place places[Room.places + 1] = {};
  bool written[Room.bindings + 1] = {};

  /// From a `Plan`, or from a frozen one with other room.
  constexpr void copy_tables(const auto& plan) {
    copy_items(std::begin(plan.kernels), sizes.kernels, kernels);
    copy_items(std::begin(plan.instructions), sizes.instructions, instructions);
    copy_items(std::begin(plan.layouts), sizes.layouts, layouts);
    copy_items(std::begin(plan.types), sizes.types, types);
    copy_items(std::begin(plan.launches), sizes.launches, launches);
    copy_items(std::begin(plan.places), sizes.places, places);
  }

  constexpr PlanView view(const Outline* outline) const {
    const auto first = [](const auto* items, int count) { return std::span(items, static_cast<std::size_t>(count)); };
    return {first(kernels, sizes.kernels),
            first(instructions, sizes.instructions),
            first(layouts, sizes.layouts),
            first(types, sizes.types),
            first(launches, sizes.launches),
            first(places, sizes.places),
            main,
            arguments,
            sizes.bindings,
            mesh_axes,
            outline,
            &mesh,
            shard_axis,
            shards};
  }
};

/// Holds only the sizes if the plan does not fit in `Room`.
template <PlanSizes Room>
constexpr FrozenPlan<Room> freeze(const Traced& traced, Target target) {
  const Plan plan = make_plan(traced, target);
  const PlanSizes sizes{plan.kernels.size(),
                        plan.instructions.size(),
                        plan.layouts.size(),
                        plan.types.size(),
                        plan.launches.size(),
                        plan.places.size(),
                        traced.signature.arguments + traced.results + plan.main.shard_buffers};
  FrozenPlan<Room> frozen{{sizes, plan.main, traced.signature.arguments, first_axes(traced.graph.mesh().count),
                           traced.results_vary, traced.drifting_binding, traced.graph.wants_replicas, traced.shard_axis,
                           traced.graph.mesh()}};
  for (int axis = 0; axis < traced.graph.mesh().count; ++axis) {
    if (contains(traced.shard_axis, axis)) frozen.shards = std::max(traced.graph.mesh().sizes[axis], 1);
  }
  if (!sizes.within(Room)) return frozen;
  frozen.copy_tables(plan);
  for (const Output& output : traced.signature.outputs) frozen.written[output.binding] = true;
  return frozen;
}

template <PlanSizes Room, PlanSizes Larger>
constexpr FrozenPlan<Room> trim(const FrozenPlan<Larger>& plan) {
  FrozenPlan<Room> trimmed{static_cast<const PlanSummary&>(plan)};
  trimmed.copy_tables(plan);
  copy_items(plan.written, plan.sizes.bindings, trimmed.written);
  return trimmed;
}

/// The plan of a `Program`, which has `trace()`, a `target`, the `outline` of its arguments, and a `scale` that grows
/// with its size. A constant's arrays need their sizes beforehand, and planning twice would double the build time; so
/// the first try has generous room. That would take megabytes in the executable of a large program, which therefore
/// gets a trimmed copy.
template <class Program>
struct Planned {
  static constexpr int scale = Program::scale;
  static constexpr PlanSizes guess{4 + scale / 2, 16 + 6 * scale, 8 + scale / 2, 4 + scale / 2,
                                   4 + 2 * scale, 8 + 8 * scale,  scale + 4};
  static constexpr auto first_try = freeze<guess>(Program::trace(), Program::target);

  /// Its type is spelled out because nvcc's front end aborts when it deduces the type of a variable template from an
  /// initializer that has a temporary to destroy, as the traced graph is.
  template <PlanSizes Room>
  static constexpr FrozenPlan<Room> second_try = freeze<Room>(Program::trace(), Program::target);

  template <PlanSizes Room>
  static constexpr FrozenPlan<Room> trimmed = trim<Room>(first_try);

  static constexpr const auto& choose() {
    if constexpr (!first_try.sizes.within(guess)) {
      return second_try<first_try.sizes>;
    } else if constexpr (scale > 64) {
      return trimmed<first_try.sizes>;
    } else {
      return first_try;
    }
  }
};

template <class Program>
inline constexpr const auto& plan_of = Planned<Program>::choose();

template <class Program>
constexpr PlanView view_of() {
  return plan_of<Program>.view(Program::outline);
}

}  // namespace weft::detail
