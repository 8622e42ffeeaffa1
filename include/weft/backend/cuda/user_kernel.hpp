// Launches the GPU kernel of a user's operation.
#pragma once

#include <type_traits>

#include "weft/backend/cuda/entry.hpp"

namespace weft::detail::cuda {

template <class W, class... Slots>
struct UserLauncher {
  static constexpr bool can_fail = CanFail<std::remove_const_t<decltype(W::op)>>;

  static void launch_all(const Call& call) {
    W::with_slots(call.addresses, [&](Slots... slots) {
      if constexpr (can_fail) {
        W::op.launch_on_gpu(call.stream, call.fault, slots...);
      } else {
        W::op.launch_on_gpu(call.stream, slots...);
      }
    });
    check(cudaGetLastError(), "launching the kernel of an operation");
  }

  static void raise(const Fault& fault) {
    if constexpr (can_fail) W::op.fail_at(fault.position(), fault.value());
  }
};

template <class Op, class Words, class... Slots>
constexpr Entry entry_of(Whole<Op, Words, Slots...> kernel) {
  static_assert(HasGpuKernel<Op>, "weft: this operation has no `launch_on_gpu`; add that kernel, or `decompose`");
  Entry entry;
  if constexpr (HasGpuKernel<Op>) {
    entry.launch = UserLauncher<decltype(kernel), Slots...>::launch_all;
    entry.raise = UserLauncher<decltype(kernel), Slots...>::raise;
  }
  return entry;
}

}  // namespace weft::detail::cuda
