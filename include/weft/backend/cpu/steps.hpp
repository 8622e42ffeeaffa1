// What one step of a CPU kernel does to one vector of elements. None of it names the kernel, so kernels share it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/backend/cpu/access.hpp"
#include "weft/backend/cpu/lookahead.hpp"
#include "weft/plan/registers.hpp"
#include "weft/simd/combine.hpp"

namespace weft::detail::cpu {

template <class Action, Index Run, int Count, class T, int N, class A, class B, class C>
WEFT_HOST_INLINE void act(void* const* addresses, int slot, Cursor<Run, Count> cursor, simd::Lanes<T, N>& result,
                          const A& a, const B& b, const C& c) {
  if constexpr (is_due<Action>) {
    using Map = typename Action::Indexing;
    using Source = const typename Action::Type*;
    if constexpr (Action::code == Code::load) {
      result = read<Map, N>(static_cast<Source>(addresses[slot]), cursor);
    } else if constexpr (Action::code == Code::position) {
      result = read_position<Map, N, T>(cursor);
    } else if constexpr (Action::code == Code::pad) {
      result = read_padded<Map, N>(static_cast<Source>(addresses[slot]), cursor);
    } else if constexpr (Action::code == Code::take) {
      result = read_taken<Map, Action::immediate, N>(static_cast<Source>(addresses[slot]), a, cursor);
    } else if constexpr (Action::code == Code::product) {
      result = simd::round_to<typename Action::Type>(result);  // The product kernel has put it there.
    } else {
      result = compute<Action, N>(a, b, c);
    }
  }
}

template <class S, Index Run, int Count, class Value>
WEFT_HOST_INLINE void write(void* const* addresses, Cursor<Run, Count> cursor, Register<S::self, Value>& value) {
  if constexpr (is_due<S>) {
    auto* const to = static_cast<typename S::Type*>(addresses[S::store]) + cursor.position();
    if constexpr (std::is_same_v<typename S::Type, bfloat16> && (S::code == Code::apply || S::code == Code::cast)) {
      // The step has rounded its result, so this need not.
      const auto bits = simd::convert<std::uint16_t>(simd::reinterpret<std::uint32_t>(value.held) >> 16);
      simd::store_bytes<Count * sizeof(bfloat16)>(to, bits.raw);
    } else {
      simd::store<Value::lanes, Count>(to, value.held);
    }
  }
}

template <class S, Index Run, int Count>
WEFT_HOST_INLINE void prefetch_step(void* const* addresses, Cursor<Run, Count> cursor) {
  if constexpr (is_due<S>) {
    using T = typename S::Type;
    WEFT_HOST_UNROLL
    for (Index lane = 0; lane < Count; lane += cache_line / Index{sizeof(T)}) {
      if constexpr (S::store != -1) {
        fetch<Soon::written>(static_cast<T*>(addresses[S::store]), cursor.position() + lane);
      } else if constexpr (S::Indexing::layout.is_contiguous()) {
        fetch<Soon::read>(static_cast<T*>(addresses[S::slot]), S::Indexing::address(cursor.position() + lane));
      }
    }
  }
}

template <int Self, class Value>
WEFT_HOST_INLINE void copy(Register<Self, Value>& from, Register<Self, Value>& to) {
  if constexpr (Self != Idle::self) to.held = from.held;
}

template <int Self, class Value, class Row>
WEFT_HOST_INLINE void carry(Index vector, Register<Self, Value>& value, Register<Self, Row>& row) {
  if constexpr (Self != Idle::self) row.held[vector] = value.held;
}

template <int Self, class Value, class Row>
WEFT_HOST_INLINE void recall(Index vector, Register<Self, Value>& value, Register<Self, Row>& row) {
  if constexpr (Self != Idle::self) value.held = row.held[vector];
}

template <class S, class Value>
WEFT_HOST_INLINE void clear_total(Register<S::self, Value>& total) {
  if constexpr (is_due<S>) total.held = identity_for<S>;
}

/// Only the first `Count` lanes of the elements count.
template <class S, int Count, class Value>
WEFT_HOST_INLINE void accumulate(Register<S::self, Value>& total, Register<S::a, Value>& elements) {
  if constexpr (is_due<S>) {
    Value real = elements.held;
    if constexpr (Count < Value::lanes)
      real = where(simd::lane_numbers<int, Value::lanes>() < Count, real, identity_for<S>);
    total.held = combine<reduction_for<S>>(total.held, real);
  }
}

template <class S, class Value>
WEFT_HOST_INLINE void merge_total(Register<S::self, Value>& total, Register<S::self, Value>& part) {
  if constexpr (is_due<S>) total.held = combine<reduction_for<S>>(total.held, part.held);
}

/// With `Across`, the lanes hold parts of one total.
template <class S, bool Across, class Value>
WEFT_HOST_INLINE void conclude(Register<S::self, Value>& value, Register<S::self, Value>& total) {
  if constexpr (is_due<S> && Across) {
    value.held = combine_lanes<reduction_for<S>>(total.held);
  } else if constexpr (is_due<S>) {
    value.held = total.held;
  }
}

}  // namespace weft::detail::cpu
