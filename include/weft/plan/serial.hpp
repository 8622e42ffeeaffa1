// Runs a serial body on one thread, of a CPU or of a GPU. Every size and offset is a constant and every loop is short,
// so the compiler keeps the values in registers.
//
// A `Machine` has `local_bytes`, the largest workspace that goes on the stack; `launch<Number>(kernel, addresses)`,
// which may call `run_in_order`; and `has_failed()`, which ends a loop where a failure cannot be thrown.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/plan/iterations.hpp"
#include "weft/plan/registers.hpp"
#include "weft/plan/serial_type.hpp"
#include "weft/simd/combine.hpp"

namespace weft::detail::serial {

/// A fused kernel that computes all the elements of one step before it starts the next.
template <Index Outer, Index Length, Index Inner, class... Steps>
class InOrder {
  static constexpr Index size = Outer * Length * Inner;

  template <class S>
  static constexpr Index count = S::code == Code::operand ? 1
                                 : S::per_line            ? Outer * Inner
                                                          : size;

  using Values = Registers<Register<Steps::self, simd::Scalar<typename Steps::Type>[count<Steps>]>...>;

  WEFT_INLINE static Index line_of(Index position) { return position / (Length * Inner) * Inner + position % Inner; }

  /// What element `i` of a step with `Count` elements reads of an operand.
  template <Index Count, class T, std::size_t Held>
  WEFT_INLINE static T element(const T (&operand)[Held], Index i) {
    return operand[Held == Count ? i : line_of(i)];
  }

  template <Index Count>
  WEFT_INLINE static Nothing element(Nothing /*operand*/, Index /*i*/) {
    return {};
  }

  template <class S>
  WEFT_INLINE static simd::Scalar<typename S::Type> read(void* const* addresses, Index position, Index further = 0) {
    return simd::read_one(static_cast<const typename S::Type*>(addresses[S::slot]) + S::Indexing::address(position) +
                          further);
  }

  template <class S>
  WEFT_INLINE static simd::Scalar<typename S::Type> product(void* const* addresses, Index i) {
    using T = typename S::Type;
    using Left = LeftStep<Steps...>;
    using Right = RightStep<Steps...>;
    constexpr Index depth = S::immediate;
    const auto term = [&](Index k) {
      const Index right = (i / (Length * Inner) * depth + k) * Inner + i % Inner;
      return simd::cast_to<T, typename Left::Type>(read<Left>(addresses, i / Inner * depth + k)) *
             simd::cast_to<T, typename Right::Type>(read<Right>(addresses, right));
    };
    auto total = term(0);
    WEFT_SHORT_LOOP
    for (Index k = 1; k < depth; ++k) total = total + term(k);
    return simd::round_to<T>(total);
  }

  template <class S>
  WEFT_INLINE static simd::Scalar<typename S::Type> value(void* const* addresses, Values& values, Index i) {
    constexpr Index own = count<S>;
    if constexpr (S::code == Code::load) {
      return read<S>(addresses, i);
    } else if constexpr (S::code == Code::position) {
      return S::Indexing::address(i);
    } else if constexpr (S::code == Code::pad) {
      return read_padded<typename S::Indexing>(static_cast<const typename S::Type*>(addresses[S::slot]), i);
    } else if constexpr (S::code == Code::take) {
      return read<S>(addresses, i, element<own>(at<S::a>(values), i).raw * S::immediate);
    } else if constexpr (S::code == Code::product) {
      return product<S>(addresses, i);
    } else if constexpr (S::code == Code::reduce) {
      const Index first = i / Inner * Length * Inner + i % Inner;
      auto total = element<size>(at<S::a>(values), first);
      WEFT_SHORT_LOOP
      for (Index k = 1; k < Length; ++k)
        total = combine<reduction_for<S>>(total, element<size>(at<S::a>(values), first + k * Inner));
      return total;
    } else {
      return compute<typename S::Action, 1>(element<own>(at<S::a>(values), i), element<own>(at<S::b>(values), i),
                                            element<own>(at<S::c>(values), i));
    }
  }

  template <class S>
  WEFT_INLINE static void evaluate([[maybe_unused]] void* const* addresses, [[maybe_unused]] Values& values) {
    if constexpr (S::code != Code::operand) {
      WEFT_SHORT_LOOP
      for (Index i = 0; i < count<S>; ++i) at<S::self>(values)[i] = value<S>(addresses, values, i);
    }
  }

  template <class S>
  WEFT_INLINE static void write([[maybe_unused]] void* const* addresses, [[maybe_unused]] Values& values) {
    if constexpr (is_due<S>) {
      WEFT_SHORT_LOOP
      for (Index i = 0; i < count<S>; ++i)
        simd::write_one(static_cast<typename S::Type*>(addresses[S::store]) + i, at<S::self>(values)[i]);
    }
  }

 public:
  /// Every read comes before any write, so outputs may be inputs.
  WEFT_INLINE static void run(void* const* addresses) {
    Values values;
    (evaluate<Steps>(addresses, values), ...);
    (write<Only<Steps, Steps::store != -1>>(addresses, values), ...);
  }
};

template <KernelKind Kind, Index Outer, Index Length, Index Inner, int SlotCount, class... Steps, class Fail>
WEFT_INLINE void run_in_order(Fused<Kind, Outer, Length, Inner, SlotCount, Steps...> /*kernel*/, void* const* addresses,
                              const Fail& /*fail*/) {
  InOrder<Outer, Length, Inner, Steps...>::run(addresses);
}

template <Index Bytes, class Fail>
WEFT_INLINE void run_in_order(Copy<Bytes> /*kernel*/, void* const* addresses, const Fail& /*fail*/) {
  __builtin_memcpy(addresses[1], addresses[0], Bytes);
}

/// The number of independent parts of an operation that has `run_unit`.
template <class Op, class Words, class... Slots>
constexpr Index units_of(Whole<Op, Words, Slots...> /*kernel*/) {
  return Whole<Op, Words, Slots...>::op.template units<typename Nth<sizeof...(Slots) - 1, Slots...>::Type>();
}

template <class Op, class Words, class... Slots, class Fail, int... I>
WEFT_INLINE void run_unit(Whole<Op, Words, Slots...> /*kernel*/, Index unit, void* const* addresses, const Fail& fail,
                          std::integer_sequence<int, I...> /*slots*/) {
  constexpr Op op = Whole<Op, Words, Slots...>::op;
  op.run_unit(unit, fail, Slots(static_cast<typename Slots::Element*>(addresses[I]))...);
}

template <class Op, class Words, class... Slots, class Fail>
WEFT_INLINE void run_unit(Whole<Op, Words, Slots...> kernel, Index unit, void* const* addresses, const Fail& fail) {
  run_unit(kernel, unit, addresses, fail, std::make_integer_sequence<int, sizeof...(Slots)>{});
}

template <class Op, class Words, class... Slots, class Fail>
WEFT_INLINE void run_in_order(Whole<Op, Words, Slots...> kernel, void* const* addresses, const Fail& fail) {
  constexpr Index units = units_of(Whole<Op, Words, Slots...>{});
  for (Index unit = 0; unit < units; ++unit) run_unit(kernel, unit, addresses, fail);
}

/// A slot of a body. A loop works on a local copy of a small one that is not a stack, since no other can alias that.
template <class Slot, bool Loops>
class Held;

template <int Self, DType Type, Index Count, Index Stride, bool Written, bool Loops>
class Held<Passed<Self, Type, Count, Stride, Written>, Loops> {
  using T = simd::Stored<TypeOf<Type>>;
  static constexpr bool is_copied = Loops && Stride == 0 && Count <= 8;

 public:
  WEFT_INLINE explicit Held(void* const* addresses) : address_(addresses[Self]) {
    if constexpr (is_copied) copy(static_cast<const T*>(address_), copy_);
  }

  WEFT_INLINE void* address(Index slice) {
    return is_copied ? static_cast<void*>(copy_) : static_cast<char*>(address_) + slice * Stride;
  }

  WEFT_INLINE void write_back() const {
    if constexpr (is_copied && Written) copy(copy_, static_cast<T*>(address_));
  }

 private:
  WEFT_INLINE static void copy(const T* from, T* to) {
    WEFT_SHORT_LOOP
    for (Index i = 0; i < Count; ++i) to[i] = from[i];
  }

  void* address_;
  T copy_[is_copied ? Count : 1];
};

template <class Machine, int Number, class K, class... Places>
WEFT_INLINE void launch(const Machine& machine, Run<Number, K, Places...> /*launch*/, void* const* bindings,
                        void* workspace);

/// The code of a `Serial`. For any other kernel it is empty.
template <class Machine, class Kernel>
struct Compiled {};

template <class Machine, Repeat How, Index Iterations, bool Reversed, int Control, Index WorkspaceBytes, class... Slots,
          class... Launches>
struct Compiled<Machine, Serial<How, Iterations, Reversed, Control, WorkspaceBytes, Passing<Slots...>, Launches...>> {
  static constexpr bool is_local = WorkspaceBytes <= Machine::local_bytes;

  WEFT_INLINE static void run(const Machine& machine, void* const* addresses) {
    run(machine, is_local ? nullptr : addresses[sizeof...(Slots)], Held<Slots, (Iterations > 0)>(addresses)...);
  }

  WEFT_INLINE static void run(const Machine& machine, void* workspace, Held<Slots, (Iterations > 0)>&&... held) {
    const auto control = [&] {
      void* const bindings[] = {held.address(0)...};
      return machine.has_failed() ? 0 : *static_cast<const std::int32_t*>(bindings[How == Repeat::fixed ? 0 : Control]);
    };
    for_each_iteration(How, Iterations > 0 ? Iterations : 1, Reversed, control, [&](Index slice) {
      alignas(16) unsigned char local[is_local ? WorkspaceBytes + 1 : 1];
      void* const bindings[] = {held.address(slice)...};
      (launch(machine, Launches{}, bindings, is_local ? local : workspace), ...);
    });
    (held.write_back(), ...);
  }
};

template <int Binding, Index Offset>
WEFT_INLINE void* address_of(At<Binding, Offset> /*place*/, void* const* bindings, void* workspace) {
  return static_cast<char*>(Binding == workspace_binding ? workspace : bindings[Binding < 0 ? 0 : Binding]) + Offset;
}

template <class Machine, int Number, class K, class... Places>
WEFT_INLINE void launch(const Machine& machine, Run<Number, K, Places...> /*launch*/, void* const* bindings,
                        void* workspace) {
  void* const addresses[] = {address_of(Places{}, bindings, workspace)...};
  if constexpr (requires { Compiled<Machine, K>::is_local; }) {
    Compiled<Machine, K>::run(machine, addresses);
  } else {
    machine.template launch<Number>(K{}, addresses);
  }
}

}  // namespace weft::detail::serial
