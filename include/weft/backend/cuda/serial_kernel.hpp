// The GPU kernels whose code is shared with the CPU: a thread for each unit of an operation, and one for a serial body.
#pragma once

#include <cstdint>

#include "weft/backend/cuda/entry.hpp"
#include "weft/plan/serial.hpp"

namespace weft::detail::cuda {

/// Throws the error of an operation, for a reported value that has the type of its first slot.
template <class Op, class Words, class First, class... Rest>
void raise([[maybe_unused]] Whole<Op, Words, First, Rest...> kernel, [[maybe_unused]] Index position,
           [[maybe_unused]] std::int64_t value) {
  if constexpr (CanFail<Op>) decltype(kernel)::op.fail_at(position, static_cast<typename First::value_type>(value));
}

template <class W, int SlotCount>
__global__ void unit_kernel(const Operands<SlotCount> memory, Index units, GpuFault fault) {
  const Index unit = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (unit >= units || is_forbidden(memory.permit)) return;
  serial::run_unit(W{}, unit, memory.addresses,
                   [&](Index position, auto value) { fault.report(position, static_cast<std::int64_t>(value)); });
}

template <class W, int SlotCount>
struct UnitLauncher {
  static void launch_all(const Call& call) {
    constexpr Index units = serial::units_of(W{});
    launch(unit_kernel<W, SlotCount>, ceil_div(units, block_threads), block_threads, call.stream,
           Operands<SlotCount>::of(call), units, call.fault);
  }

  static void raise_fault(const Fault& fault) { raise(W{}, fault.position(), fault.value()); }
};

template <class Op, class Words, class... Slots>
  requires HasUnits<Op>
constexpr Entry entry_of(Whole<Op, Words, Slots...> kernel) {
  using W = decltype(kernel);
  if constexpr (CallsLibrary<W>) {
    return {.launch = [](const Call& call) {
      W::with_slots(call.addresses, [&](Slots... slots) { LibraryKernel<Op>::launch(call, W::op, slots...); });
    }};
  } else {
    using Launcher = UnitLauncher<W, sizeof...(Slots)>;
    return {.launch = Launcher::launch_all, .raise = Launcher::raise_fault};
  }
}

/// It reports only the step's first failure, with the number of the failing kernel above the position.
struct SerialMachine {
  static constexpr Index local_bytes = 2 << 10;
  static constexpr Index positions = 1 << 10;

  GpuFault fault;

  __device__ __forceinline__ bool has_failed() const { return fault.has_step_failed(); }

  template <int Number, class K>
  __device__ __forceinline__ void launch(K kernel, void* const* addresses) const {
    serial::run_in_order(kernel, addresses, [&](Index position, auto value) {
      if (!has_failed()) fault.report(Number * positions + position, static_cast<std::int64_t>(value));
    });
  }
};

template <class K, int SlotCount>
__global__ void serial_kernel(const Operands<SlotCount> memory, GpuFault fault) {
  if (!is_forbidden(memory.permit)) serial::Compiled<SerialMachine, K>::run({fault}, memory.addresses);
}

/// Finds the launch that a fault of a serial kernel names, and throws its error.
struct SerialRaiser {
  template <Repeat How, Index Iterations, bool Reversed, int Control, Index Bytes, class Slots, class... Launches>
  static void search(Serial<How, Iterations, Reversed, Control, Bytes, Slots, Launches...> /*kernel*/, int /*number*/,
                     const Fault& fault) {
    (search(Launches{}, fault), ...);
  }

  template <int Number, class K, class... Places>
  static void search(Run<Number, K, Places...> /*launch*/, const Fault& fault) {
    search(K{}, Number, fault);
  }

  template <class Op, class Words, class... Slots>
  static void search(Whole<Op, Words, Slots...> kernel, int number, const Fault& fault) {
    if (number == fault.position() / SerialMachine::positions)
      raise(kernel, fault.position() % SerialMachine::positions, fault.value());
  }

  static void search(auto /*kernel*/, int /*number*/, const Fault& /*fault*/) {}
};

template <class K, int SlotCount>
struct SerialLauncher {
  static void launch_one(const Call& call) {
    launch(serial_kernel<K, SlotCount>, 1, 1, call.stream, Operands<SlotCount>::of(call), call.fault);
  }

  static void raise_fault(const Fault& fault) { SerialRaiser::search(K{}, -1, fault); }
};

/// It spells the type again, since nvcc would name the kernel by the program's lambda.
template <int SlotCount, Repeat How, Index Iterations, bool Reversed, int Control, Index Bytes, class Slots,
          class... Launches>
constexpr Entry serial_entry(Serial<How, Iterations, Reversed, Control, Bytes, Slots, Launches...> /*kernel*/) {
  using Launcher = SerialLauncher<Serial<How, Iterations, Reversed, Control, Bytes, Slots, Launches...>, SlotCount>;
  return {.launch = Launcher::launch_one, .raise = Launcher::raise_fault};
}

}  // namespace weft::detail::cuda
