// A planned kernel as a type, which back ends instantiate. It names no plan and no address, so equal kernels are
// compiled once, and it has only numbers and types as arguments, because nvcc cannot launch anything else.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "weft/core/tensor_ref.hpp"
#include "weft/ir/primitive.hpp"
#include "weft/plan/frozen.hpp"
#include "weft/plan/index_map.hpp"
#include "weft/plan/step.hpp"

namespace weft::detail {

/// A `Kernel` as a type.
template <KernelKind Kind, Index Outer, Index Length, Index Inner, int Slots, class... Steps>
struct Fused {};

// nvcc's device pass keeps a copy of a whole constant for each constant evaluation that reads any part of it, and a
// plan can have megabytes. So a plan is cut down in stages: to its code, to each kernel's instructions, and to each
// step.

/// `Count` items from `first`: a copy in the device pass, and elsewhere only a pointer, which costs less.
template <int Count, class T>
constexpr auto excerpt(const T* first) {
#ifdef __CUDA_ARCH__
  std::array<T, Count> items{};
  T* const to = items.data();
  for (int i = 0; i < Count; ++i) to[i] = first[i];
  return items;
#else
  return first;
#endif
}

template <class Program>
struct CodeOf {
  static constexpr PlanSizes sizes = plan_of<Program>.sizes;
  static constexpr auto kernels = excerpt<sizes.kernels>(plan_of<Program>.kernels);
  static constexpr auto instructions = excerpt<sizes.instructions>(plan_of<Program>.instructions);
  static constexpr auto layouts = excerpt<sizes.layouts>(plan_of<Program>.layouts);
  static constexpr auto types = excerpt<sizes.types>(plan_of<Program>.types);
};

template <class Program>
inline constexpr int kernel_count = CodeOf<Program>::sizes.kernels;

template <class Program, int Number>
inline constexpr Kernel kernel_of = CodeOf<Program>::kernels[Number];

template <class Program, int Number>
struct InstructionsOf {
  static constexpr Kernel k = kernel_of<Program, Number>;
  static constexpr auto instructions =
      excerpt<k.instruction_count>(&CodeOf<Program>::instructions[k.first_instruction]);
};

template <class Program, int Number>
struct LayoutIn {
  static constexpr Layout layout = CodeOf<Program>::layouts[Number];
};

/// An operation with its attributes as a type. `Slots` has the `TensorRef` of each slot.
template <class Op, class Words, class... Slots>
struct Whole;

template <class Op, std::int64_t... Words, class... Slots>
struct Whole<Op, std::integer_sequence<std::int64_t, Words...>, Slots...> {
  static constexpr Op op = unpack<Op>({{Words...}});

  /// Calls `f` with the slots at these addresses.
  template <class F>
  static void with_slots(void* const* addresses, const F& f) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      f(Slots(static_cast<typename Slots::Element*>(addresses[I]))...);
    }(std::index_sequence_for<Slots...>{});
  }
};

/// Whether a `Whole` is too large for its own `run_unit`, and goes to a library.
template <class W>
concept CallsLibrary = W::op.is_large;

template <class Program, int Number, int Slot>
struct SlotOf {
  static constexpr Kernel k = kernel_of<Program, Number>;
  static constexpr TensorType own = CodeOf<Program>::types[k.first_type + Slot];
  using Element = std::conditional_t<(Slot < k.inputs), const TypeOf<own.type>, TypeOf<own.type>>;
  static constexpr int rank = own.shape.rank;

  template <int... Axes>
  static auto spell(std::integer_sequence<int, Axes...>) -> TensorRef<Element, own.shape.dims[Axes]...>;

  using Type = decltype(spell(std::make_integer_sequence<int, rank>{}));
};

template <class Program, int Number>
struct WholeKernel {
  static constexpr Kernel k = kernel_of<Program, Number>;
  static constexpr int slots = k.type_count;

  template <int... W, int... S>
  static auto spell(std::integer_sequence<int, W...>, std::integer_sequence<int, S...>)
      -> Whole<TypeWithId<k.operation>, std::integer_sequence<std::int64_t, k.attributes.words[W]...>,
               typename SlotOf<Program, Number, S>::Type...>;

  using Type = decltype(spell(std::make_integer_sequence<int, PackedAttributes::capacity>{},
                              std::make_integer_sequence<int, slots>{}));
};

template <class Program, int Number, int Self>
inline constexpr Instruction instruction_of = InstructionsOf<Program, Number>::instructions[Self];

template <class Program, int Number, int Self>
constexpr auto detail_of() {
  constexpr Instruction step = instruction_of<Program, Number, Self>;
  if constexpr (step.code == Code::apply) {
    return std::type_identity<TypeWithId<step.immediate>>{};
  } else if constexpr (step.code == Code::take) {
    using IndexMap = MapOf<LayoutIn<Program, instruction_of<Program, Number, step.a>.layout>>;
    return std::type_identity<Indexed<MapOf<LayoutIn<Program, step.layout>>, IndexMap>>{};
  } else if constexpr (step.code == Code::product && kernel_of<Program, Number>.type_count > 0) {
    return std::type_identity<typename WholeKernel<Program, Number>::Type>{};
  } else if constexpr (step.code == Code::position || step.slot >= 0) {
    return std::type_identity<MapOf<LayoutIn<Program, step.layout>>>{};
  } else {
    return std::type_identity<void>{};
  }
}

template <class Program, int Number, int Self>
struct StepOf {
  static constexpr Instruction s = instruction_of<Program, Number, Self>;
  using Detail = typename decltype(detail_of<Program, Number, Self>())::type;
  using Type = Step<Self, ActionOf<s.code, s.type, static_cast<std::uint64_t>(s.immediate), Detail>, s.per_line,
                    s.stage, s.passes, s.a, s.b, s.c, s.slot, s.store>;
};

template <class Program, int Number>
struct FusedKernel {
  static constexpr Kernel k = kernel_of<Program, Number>;

  template <int... I>
  static auto spell(std::integer_sequence<int, I...>) -> Fused<k.kind, k.domain.outer, k.domain.length, k.domain.inner,
                                                               k.slots, typename StepOf<Program, Number, I>::Type...>;

  using Type = decltype(spell(std::make_integer_sequence<int, k.instruction_count>{}));
};

}  // namespace weft::detail
