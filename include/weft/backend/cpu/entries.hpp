// Picks the CPU kernel for each kernel of a plan.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "weft/backend/cpu/column_kernel.hpp"
#include "weft/backend/cpu/map_kernel.hpp"
#include "weft/backend/cpu/product_kernel.hpp"
#include "weft/backend/cpu/row_kernel.hpp"
#include "weft/backend/cpu/scatter_kernel.hpp"
#include "weft/backend/cpu/sort_kernel.hpp"
#include "weft/backend/cpu/tiny_product_kernel.hpp"
#include "weft/backend/cpu/unit_kernel.hpp"
#include "weft/plan/backend.hpp"

namespace weft::detail::cpu {

template <KernelKind Kind, Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
constexpr Entry entry_of(Fused<Kind, Outer, Length, Inner, SlotCount, Steps...> /*kernel*/) {
  if constexpr (Kind == KernelKind::map) {
    return map_entry<Length, SlotCount, Steps...>();
  } else if constexpr (Kind == KernelKind::product) {
    using Tiny = TinyProductKernel<Outer, Length, Inner, SlotCount, Steps...>;
    return std::conditional_t<Tiny::fits, Tiny, ProductKernel<Outer, Length, Inner, SlotCount, Steps...>>::entry();
  } else if constexpr (Inner == 1) {
    return RowKernel<Outer, Length, SlotCount, Steps...>::entry;
  } else {
    return ColumnKernel<Outer, Length, Inner, SlotCount, Steps...>::entry();
  }
}

template <class Op, class Words, class... Slots>
  requires HasUnits<Op> || CallsLibrary<Whole<Op, Words, Slots...>>
constexpr Entry entry_of(Whole<Op, Words, Slots...> kernel) {
  if constexpr (CallsLibrary<Whole<Op, Words, Slots...>>) {
    return LibraryKernel<Op>::entry(kernel);
  } else {
    return unit_entry(kernel);
  }
}

/// A user's operation. Its kernel runs on the calling thread.
template <class Op, class Words, class... Slots>
constexpr Entry entry_of(Whole<Op, Words, Slots...> /*kernel*/) {
  static_assert(HasCpuKernel<Op>, "weft: this operation has no `run_on_cpu`; add that kernel, or `decompose`");
  if constexpr (HasCpuKernel<Op>) {
    const auto run = [](void* const* addresses, Index /*first_unit*/, Index /*last_unit*/) {
      using W = Whole<Op, Words, Slots...>;
      W::with_slots(addresses, [](Slots... slots) { W::op.run_on_cpu(slots...); });
    };
    return {{run}};
  } else {
    return {};
  }
}

template <class Words, class Result>
constexpr Entry entry_of(Whole<ReplicaFact, Words, Result> /*kernel*/) {
  return {
      .on_replica = [](Communicator& link, const Kernel& /*kernel*/, const Place* /*places*/, void* const* addresses) {
        *static_cast<std::int32_t*>(addresses[0]) = value_of(Whole<ReplicaFact, Words, Result>::op, link);
      }};
}

inline void run_collective(Communicator& link, const Kernel& kernel, const Place* places, void* const* addresses) {
  Segment segments[max_slots / 2];
  link.perform(collective_of(kernel, places, addresses, segments));
}

/// Runs the whole of a small fused kernel on the calling thread, with its scratch memory on the stack.
struct VectorMachine {
  template <int Number, class K, std::size_t Count>
  WEFT_HOST_INLINE static void launch(K /*kernel*/, void* const (&slots)[Count]) {
    constexpr Entry entry = entry_of(K{});
    alignas(cache_line) char scratch[entry.common_bytes + entry.own_bytes + 1];
    void* addresses[Count + scratch_slots];
    WEFT_HOST_UNROLL
    for (std::size_t slot = 0; slot < Count; ++slot) addresses[slot] = slots[slot];
    addresses[Count + common_scratch] = scratch;
    addresses[Count + own_scratch] = scratch + entry.common_bytes;
    entry.work.run(addresses, 0, entry.work.units);
    if constexpr (entry.sequel.cost > 0) entry.sequel.run(addresses, 0, entry.sequel.units);
  }
};

/// Runs the launches of a serial body: as scalars if they have only a few elements, and otherwise as they would run
/// alone.
struct SerialMachine {
  static constexpr Index local_bytes = 16 << 10;

  static constexpr bool has_failed() { return false; }

  template <KernelKind Kind, Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
  static constexpr bool wants_vectors(Fused<Kind, Outer, Length, Inner, SlotCount, Steps...> /*kernel*/) {
    return Outer * Length * Inner > 8 || ((Steps::code == Code::product && Steps::immediate > 8) || ...);
  }

  static constexpr bool wants_vectors(auto /*kernel*/) { return false; }

  template <int Number, class K, std::size_t Count>
  WEFT_HOST_INLINE static void launch(K kernel, void* const (&slots)[Count]) {
    if constexpr (wants_vectors(K{})) {
      VectorMachine::launch<Number>(kernel, slots);
    } else {
      serial::run_in_order(kernel, slots, Thrower<K>{});
    }
  }

  template <class K>
  [[gnu::noinline, gnu::flatten]] static void run(void* const* addresses, Index /*first_unit*/, Index /*last_unit*/) {
    serial::Compiled<SerialMachine, K>::run({}, addresses);
  }
};

/// Whether a plan is one serial kernel and copies. Walking such a plan would take as long as running it.
constexpr bool is_one_serial_kernel(const PlanView& plan) {
  int others = 0;
  bool has_serial = false;
  for (const Launch& launch : plan.main_launches()) {
    others += plan.kernel_of(launch).kind == KernelKind::copy ? 0 : 1;
    has_serial = has_serial || plan.kernel_of(launch).is_serial;
  }
  return has_serial && others == 1;
}

template <int Number, class K, class... Places>
WEFT_HOST_INLINE void run_directly(Run<Number, K, Places...> /*launch*/, void* const* bindings, void* workspace) {
  void* const addresses[] = {serial::address_of(Places{}, bindings, workspace)...};
  if constexpr (requires { serial::Compiled<SerialMachine, K>::is_local; }) {
    SerialMachine::run<K>(addresses, 0, 1);
  } else {
    SerialMachine::launch<Number>(K{}, addresses);
  }
}

template <class Program, int First, int... Launches>
void run_directly(std::integer_sequence<int, Launches...> /*launches*/, void* const* bindings, void* workspace) {
  (run_directly(typename RunOf<Program, First + Launches>::Type{}, bindings, workspace), ...);
}

/// The executor makes copies and walks bodies itself, so those get an empty entry.
template <class Program, int Number>
constexpr Entry entry_of() {
  constexpr Kernel k = kernel_of<Program, Number>;
  if constexpr (!k.is_launched || k.is_walked() || k.kind == KernelKind::copy) {
    return {};
  } else if constexpr (k.kind == KernelKind::collective) {
    return {.on_replica = run_collective};
  } else if constexpr (k.is_serial) {
    return {{SerialMachine::run<typename SerialKernel<Program, Number>::Type>}};
  } else {
    return entry_of(kernel_type<Program, Number>());
  }
}

template <class Program, int... Numbers>
constexpr std::array<Entry, sizeof...(Numbers)> entries_of(std::integer_sequence<int, Numbers...> /*kernels*/) {
  return {entry_of<Program, Numbers>()...};
}

template <class Program>
inline constexpr auto entries = entries_of<Program>(std::make_integer_sequence<int, kernel_count<Program>>{});

}  // namespace weft::detail::cpu
