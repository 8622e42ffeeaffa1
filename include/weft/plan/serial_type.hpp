// A serial body as a type: all its launches, with their kernels and addresses.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/plan/kernel_type.hpp"

namespace weft::detail {

/// A `Place` of a launch, in the body's own terms.
template <int Binding, Index Offset>
struct At {};

/// A launch of kernel `Number` of the plan.
template <int Number, class Kernel, class... Places>
struct Run {};

template <Index Bytes>
struct Copy {};

/// A slot of the body, and how its caller passes it.
template <int Self, DType Type, Index Count, Index Stride, bool Written>
struct Passed {};

template <class... Slots>
struct Passing {};

/// `Iterations` is 0 for a body that is no loop. `Control` is the slot of the first carry.
template <Repeat How, Index Iterations, bool Reversed, int Control, Index WorkspaceBytes, class Slots,
          class... Launches>
struct Serial {};

template <class Program>
struct LaunchesOf {
  static constexpr PlanSizes sizes = CodeOf<Program>::sizes;
  static constexpr auto launches = excerpt<sizes.launches>(plan_of<Program>.launches);
  static constexpr auto places = excerpt<sizes.places>(plan_of<Program>.places);

  /// Every launch of a body passes its slots in the same way.
  static constexpr int first_place_of(int kernel) {
    int launch = 0;
    while (launches[launch].kernel != kernel) ++launch;
    return launches[launch].first_place;
  }
};

template <class Program, int Number>
inline constexpr Place place_of_plan = LaunchesOf<Program>::places[Number];

template <class Program, int Number>
struct SerialKernel;

/// The type of any kernel but a collective or a body that is walked.
template <class Program, int Number>
constexpr auto kernel_type() {
  constexpr Kernel k = kernel_of<Program, Number>;
  if constexpr (is_fused(k.kind)) {
    return typename FusedKernel<Program, Number>::Type{};
  } else if constexpr (k.kind == KernelKind::operation) {
    return typename WholeKernel<Program, Number>::Type{};
  } else if constexpr (k.kind == KernelKind::copy) {
    return Copy<k.domain.length>{};
  } else {
    return typename SerialKernel<Program, Number>::Type{};
  }
}

template <class Program, int Number>
struct RunOf {
  static constexpr Launch launch = LaunchesOf<Program>::launches[Number];
  static constexpr int kernel = launch.kernel;
  static constexpr int first = launch.first_place;
  static constexpr int slots = kernel_of<Program, kernel>.slots;

  template <int... S>
  static auto spell(std::integer_sequence<int, S...>)
      -> Run<kernel, decltype(kernel_type<Program, kernel>()),
             At<place_of_plan<Program, first + S>.binding, place_of_plan<Program, first + S>.offset>...>;
  using Type = decltype(spell(std::make_integer_sequence<int, slots>{}));
};

template <class Program, int First, int Self>
struct PassedOf {
  static constexpr Place place = place_of_plan<Program, First + Self>;
  using Type = Passed<Self, place.type, place.count, place.stride, place.written>;
};

template <class Program, int Number>
struct SerialKernel {
  static constexpr Kernel k = kernel_of<Program, Number>;
  static constexpr int first = LaunchesOf<Program>::first_place_of(Number);
  static constexpr int slots = k.slots - (k.workspace_bytes > 0 ? 1 : 0);
  static constexpr int launches = k.launch_count;

  template <int... S, int... L>
  static auto spell(std::integer_sequence<int, S...>, std::integer_sequence<int, L...>)
      -> Serial<k.repeat, k.iterations, k.reversed, k.inputs, k.workspace_bytes,
                Passing<typename PassedOf<Program, first, S>::Type...>,
                typename RunOf<Program, k.first_launch + L>::Type...>;
  using Type = decltype(spell(std::make_integer_sequence<int, slots>{}, std::make_integer_sequence<int, launches>{}));
};

}  // namespace weft::detail
