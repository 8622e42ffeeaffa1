// A planned kernel as a type, which back ends instantiate. It names no plan and no address, so equal kernels are
// compiled once, and it has only numbers and types as arguments, because nvcc cannot launch anything else.
#pragma once

#include <cstdint>
#include <utility>

#include "weft/graph/primitive.hpp"
#include "weft/plan/index_map.hpp"
#include "weft/plan/planner.hpp"
#include "weft/plan/step.hpp"

namespace weft::detail {

/// A `Kernel` as a type.
template <KernelKind Kind, Index Outer, Index Length, Index Inner, int Slots, class... Steps>
struct Fused {};

template <class Program, int Number>
struct LayoutIn {
  static constexpr Layout layout = plan_of<Program>.layouts[Number];
};

template <class Program, int First, int Self>
constexpr auto detail_of() {
  constexpr Instruction step = plan_of<Program>.instructions[First + Self];
  if constexpr (step.code == Code::apply) {
    return std::type_identity<PrimitiveWithId<step.immediate>>{};
  } else if constexpr (step.code == Code::take) {
    using IndexMap = MapOf<LayoutIn<Program, plan_of<Program>.instructions[First + step.a].layout>>;
    return std::type_identity<Indexed<MapOf<LayoutIn<Program, step.layout>>, IndexMap>>{};
  } else if constexpr (step.code == Code::position || step.slot >= 0) {
    return std::type_identity<MapOf<LayoutIn<Program, step.layout>>>{};
  } else {
    return std::type_identity<void>{};
  }
}

template <class Program, int First, int Self>
struct StepOf {
  static constexpr Instruction s = plan_of<Program>.instructions[First + Self];
  using Detail = typename decltype(detail_of<Program, First, Self>())::type;
  using Type = Step<Self, ActionOf<s.code, s.type, static_cast<std::uint64_t>(s.immediate), Detail>, s.per_line,
                    s.stage, s.passes, s.a, s.b, s.c, s.slot, s.store>;
};

template <class Program, int Number>
struct FusedKernel {
  static constexpr Kernel k = plan_of<Program>.kernels[Number];

  template <int... I>
  static auto spell(std::integer_sequence<int, I...>)
      -> Fused<k.kind, k.domain.outer, k.domain.length, k.domain.inner, k.slots,
               typename StepOf<Program, k.first_instruction, I>::Type...>;

  using Type = decltype(spell(std::make_integer_sequence<int, k.instruction_count>{}));
};

}  // namespace weft::detail
