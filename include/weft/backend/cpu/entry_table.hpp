// The CPU's code for each kernel of a plan.
#pragma once

#include <array>
#include <utility>

#include "weft/backend/cpu/serial_machine.hpp"

namespace weft::detail::cpu {

/// The executor makes copies, starts collectives and walks bodies itself, so those get an empty entry.
template <class Program, int Number>
constexpr Entry entry_of() {
  constexpr Kernel k = kernel_of<Program, Number>;
  if constexpr (!k.is_launched || k.is_walked() || k.kind == KernelKind::copy || k.kind == KernelKind::collective) {
    return {};
  } else if constexpr (k.rows > 0) {
    return shard_entry(kernel_type<Program, Number>());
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
