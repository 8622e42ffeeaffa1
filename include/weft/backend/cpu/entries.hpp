// Picks the CPU kernel for a fused kernel or an operation.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/backend/cpu/column_kernel.hpp"
#include "weft/backend/cpu/map_kernel.hpp"
#include "weft/backend/cpu/product_kernel.hpp"
#include "weft/backend/cpu/row_kernel.hpp"
#include "weft/backend/cpu/scatter_kernel.hpp"
#include "weft/backend/cpu/sort_kernel.hpp"
#include "weft/backend/cpu/thin_product_kernel.hpp"
#include "weft/backend/cpu/tiny_product_kernel.hpp"
#include "weft/backend/cpu/unit_kernel.hpp"
#include "weft/plan/backend.hpp"

namespace weft::detail::cpu {

template <Index Batch, Index Rows, Index Columns, int SlotCount, class... Steps>
constexpr Entry product_entry() {
  using Operation = typename ProductStep<Steps...>::Op;
  if constexpr (!std::is_void_v<Operation>) {
    return OperationKernel<std::remove_const_t<decltype(Operation::op)>>::template entry<SlotCount, Steps...>(
        Operation{});
  } else if constexpr (TinyProductKernel<Batch, Rows, Columns, SlotCount, Steps...>::fits) {
    return TinyProductKernel<Batch, Rows, Columns, SlotCount, Steps...>::entry();
  } else if constexpr (ThinProductKernel<Batch, Rows, Columns, SlotCount, Steps...>::fits) {
    return ThinProductKernel<Batch, Rows, Columns, SlotCount, Steps...>::entry();
  } else {
    return ProductKernel<MatrixProduct<Batch, Rows, Columns, Steps...>,
                         Epilogue<Columns, SlotCount, Steps...>>::entry();
  }
}

template <KernelKind Kind, Index Outer, Index Length, Index Inner, int SlotCount, class... Steps>
constexpr Entry entry_of(Fused<Kind, Outer, Length, Inner, SlotCount, Steps...> /*kernel*/) {
  if constexpr (Kind == KernelKind::map) {
    return map_entry<Length, SlotCount, Steps...>();
  } else if constexpr (Kind == KernelKind::product) {
    return product_entry<Outer, Length, Inner, SlotCount, Steps...>();
  } else if constexpr (Inner == 1) {
    return row_entry<Outer, Length, SlotCount, Steps...>();
  } else {
    return column_entry<Outer, Length, Inner, SlotCount, Steps...>();
  }
}

/// A user's operation. Its kernel runs on the calling thread.
template <class Op, class Words, class... Slots>
constexpr Entry user_entry(Whole<Op, Words, Slots...> /*kernel*/) {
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

template <class Op, class Words, class... Slots>
constexpr Entry entry_of(Whole<Op, Words, Slots...> kernel) {
  if constexpr (HasUnits<Op> && !CallsLibrary<decltype(kernel)>) {
    return unit_entry(kernel);
  } else if constexpr (requires { OperationKernel<Op>::is_missing; }) {
    return user_entry(kernel);
  } else {
    return OperationKernel<Op>::entry(kernel);
  }
}

template <class Words, class Result>
constexpr Entry entry_of(Whole<ReplicaFact, Words, Result> /*kernel*/) {
  return {.on_replica = [](const Communicator& link, void* const* addresses) {
    *static_cast<std::int32_t*>(addresses[0]) = value_of(Whole<ReplicaFact, Words, Result>::op, link);
  }};
}

}  // namespace weft::detail::cpu
