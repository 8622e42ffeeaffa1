// The memory and the values of a kernel's steps, and the arithmetic on them that every back end shares.
#pragma once

#include <type_traits>

#include "weft/plan/kernel_type.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail {

/// The addresses behind a kernel's slots.
template <int Count>
struct Slots {
  void* addresses[Count];

  static Slots of(void* const* given) {
    Slots slots;
    WEFT_HOST_UNROLL
    for (int slot = 0; slot < Count; ++slot) slots.addresses[slot] = given[slot];
    return slots;
  }
};

struct Nothing {};

template <int Self, class Held>
struct Register {
  Held held;
};

/// The register of step `Self`, which is empty unless it is `Needed`.
template <int Self, class Held, bool Needed>
using RegisterIf = Register<Self, std::conditional_t<Needed, Held, Nothing>>;

/// A `Register` for each step, and an empty one for the operands that a step lacks. Once a kernel is inlined, these are
/// the machine's registers. A function that takes only the bases that it needs is shared between kernels.
template <class... Each>
struct Registers : Register<Idle::self, Nothing>, Each... {};

template <int Self, class Held>
WEFT_INLINE Held& at(Register<Self, Held>& file) {
  return file.held;
}

/// One element of a pad.
template <class Map, class T, class Position>
WEFT_INLINE simd::Scalar<T> read_padded(const T* from, Position position) {
  using Pad = Padding<Map>;
  const Index place = position % Position{Pad::block} + Pad::offset;
  return place >= 0 && place < Pad::kept ? simd::read_one(from + Map::address(position)) : simd::Scalar<T>(0);
}

/// The step of a product kernel that holds the product, and those of its operands.
template <class... Steps>
using ProductStep = typename Nth<((Steps::code == Code::product ? Steps::self : 0) + ...), Steps...>::Type;

template <class... Steps>
using LeftStep = typename Nth<ProductStep<Steps...>::a, Steps...>::Type;
template <class... Steps>
using RightStep = typename Nth<ProductStep<Steps...>::b, Steps...>::Type;

/// The result of an action that touches no memory, on `N` lanes.
template <class Action, int N, class A, class B, class C>
WEFT_INLINE auto compute([[maybe_unused]] A a, [[maybe_unused]] B b, [[maybe_unused]] C c) {
  using T = typename Action::Type;
  using Result = simd::Lanes<Compute<T>, N>;
  if constexpr (Action::code == Code::constant) {
    return simd::round_to<T>(Result(decode<T>(Action::immediate)));
  } else if constexpr (Action::code == Code::cast) {
    return simd::round_to<T>(simd::convert<Compute<T>>(a));
  } else if constexpr (std::is_same_v<B, Nothing>) {
    return simd::round_to<T>(Result(Action::Op::value(a)));
  } else if constexpr (std::is_same_v<C, Nothing>) {
    return simd::round_to<T>(Result(Action::Op::value(a, b)));
  } else {
    return simd::round_to<T>(Result(Action::Op::value(a, b, c)));
  }
}

}  // namespace weft::detail
