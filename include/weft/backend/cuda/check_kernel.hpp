// The GPU kernel that checks indices.
#pragma once

#include <cstdint>

#include "weft/backend/cuda/entry.hpp"
#include "weft/ops/check.hpp"

namespace weft::detail::cuda {

/// An offender becomes 0, so that the kernels after it stay within bounds.
template <class From, class To>
__global__ void check_kernel(const From* indices, To* checked, Index count, Index bound, GpuFault fault) {
  const Index i = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (i >= count) return;
  const auto value = static_cast<std::uint64_t>(indices[i]);  // NOLINT(bugprone-signed-char-misuse): it is a number
  const bool valid = value < static_cast<std::uint64_t>(bound);
  checked[i] = valid ? static_cast<To>(value) : 0;
  if (!valid) fault.report(i, static_cast<std::int64_t>(value));
}

template <class W, class From, class To, Index Count>
struct CheckLauncher {
  static void launch_all(const Call& call) {
    launch(check_kernel<From, To>, ceil_div(Count, block_threads), block_threads, call.stream,
           static_cast<const From*>(call.addresses[0]), static_cast<To*>(call.addresses[1]), Count, W::op.bound(),
           call.fault);
  }
  static void raise(const Fault& fault) { W::op.fail_at(fault.position(), text(+static_cast<From>(fault.value()))); }
};

template <class Words, class Indices, class Result>
constexpr Entry entry_of(Whole<Check, Words, Indices, Result> kernel) {
  using Launcher =
      CheckLauncher<decltype(kernel), typename Indices::value_type, typename Result::value_type, Indices::size()>;
  return {.launch = Launcher::launch_all, .raise = Launcher::raise};
}

}  // namespace weft::detail::cuda
