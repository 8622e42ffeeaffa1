// Runs tiny kernels on the calling thread, with no executor between them.
#pragma once

#include <cstddef>
#include <utility>

#include "weft/backend/cpu/entries.hpp"

namespace weft::detail::cpu {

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

}  // namespace weft::detail::cpu
