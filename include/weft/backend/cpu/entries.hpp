// Picks the CPU kernel for each kernel of a plan.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "weft/backend/cpu/check_kernel.hpp"
#include "weft/backend/cpu/column_kernel.hpp"
#include "weft/backend/cpu/map_kernel.hpp"
#include "weft/backend/cpu/product_kernel.hpp"
#include "weft/backend/cpu/row_kernel.hpp"
#include "weft/backend/cpu/scatter_kernel.hpp"
#include "weft/plan/backend.hpp"

namespace weft::detail::cpu {

template <KernelKind Kind, Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
constexpr Entry entry_of(Fused<Kind, Outer, Length, Inner, SlotCount, Steps...> /*kernel*/) {
  if constexpr (Kind == KernelKind::map) {
    return map_entry<Length, SlotCount, Steps...>();
  } else if constexpr (Kind == KernelKind::product) {
    return ProductKernel<Outer, Length, Inner, SlotCount, Steps...>::entry();
  } else if constexpr (Inner == 1) {
    return RowKernel<Outer, Length, SlotCount, Steps...>::entry;
  } else {
    return ColumnKernel<Outer, Length, Inner, SlotCount, Steps...>::entry();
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

/// The executor runs bodies and copies itself, so those get an empty entry.
template <class Program, int Number>
constexpr Entry entry_of() {
  constexpr KernelKind kind = kernel_of<Program, Number>.kind;
  if constexpr (is_fused(kind)) {
    return entry_of(typename FusedKernel<Program, Number>::Type{});
  } else if constexpr (kind == KernelKind::operation) {
    return entry_of(typename WholeKernel<Program, Number>::Type{});
  } else if constexpr (kind == KernelKind::collective) {
    return {.on_replica = run_collective};
  } else {
    static_assert(kind == KernelKind::body || kind == KernelKind::copy);
    return {};
  }
}

template <class Program, int... Numbers>
constexpr std::array<Entry, sizeof...(Numbers)> entries_of(std::integer_sequence<int, Numbers...> /*kernels*/) {
  return {entry_of<Program, Numbers>()...};
}

template <class Program>
inline constexpr auto entries = entries_of<Program>(std::make_integer_sequence<int, kernel_count<Program>>{});

}  // namespace weft::detail::cpu
