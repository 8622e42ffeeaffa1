// A plan as back ends and tools read it at run time.
#pragma once

#include <span>

#include "weft/plan/plan.hpp"
#include "weft/tree/outline.hpp"

namespace weft::detail {

/// A frozen plan, whatever its sizes.
struct PlanView {
  std::span<const Kernel> kernels;
  std::span<const Instruction> instructions;
  std::span<const Layout> layouts;
  std::span<const TensorType> types;
  std::span<const Launch> launches;  ///< Of the program itself and of all its bodies.
  std::span<const Place> places;
  Routine main;
  int arguments;
  int bindings;
  AxisSet mesh_axes;
  const Outline* outline;  ///< Has a child for each argument. An eager expression's has none.
  const MeshNames* mesh = nullptr;
  AxisSet shard_axis = 0;  ///< The mesh axis along which values are cut into shards, if any are,
  int shards = 1;          ///< and its size. If the mesh leaves that open, the back end fills it in.

  constexpr const Kernel& kernel_of(const Launch& launch) const { return kernels[launch.kernel]; }

  constexpr std::span<const Launch> main_launches() const {
    return launches.subspan(main.first_launch, main.launch_count);
  }
  constexpr std::span<const Launch> launches_of(const Kernel& body) const {
    return launches.subspan(body.first_launch, body.launch_count);
  }

  constexpr std::span<const Instruction> steps_of(const Kernel& kernel) const {
    return instructions.subspan(kernel.first_instruction, kernel.instruction_count);
  }

  constexpr std::span<const Place> places_of(const Launch& launch) const {
    return places.subspan(launch.first_place, kernel_of(launch).slots);
  }

  /// The first carry of a loop.
  constexpr const Place& control_of(const Launch& loop) const { return places_of(loop)[kernel_of(loop).inputs]; }

  /// The sum of `weight(kernel's number)` over all the launches that one run makes, if each loop runs its most
  /// iterations.
  template <class Weight>
  constexpr Index total(const Weight& weight) const {
    List<Index> weights(static_cast<int>(kernels.size()));
    const auto sum = [&](std::span<const Launch> routine) {
      Index all = 0;
      for (const Launch& launch : routine) all += weights[launch.kernel];
      return all;
    };
    // The kernels of a body precede the kernel that runs it.
    for (int number = 0; number < weights.size(); ++number) {
      const Kernel& kernel = kernels[number];
      weights[number] = kernel.is_walked() ? kernel.runs() * sum(launches_of(kernel)) : weight(number);
    }
    return sum(main_launches());
  }

  constexpr Index launches_of_a_run() const {
    return total([](int /*kernel*/) { return 1; });
  }
};

}  // namespace weft::detail
