// What one step of a GPU kernel does to a few consecutive elements. None of it names the kernel, so kernels share it.
#pragma once

#include <type_traits>

#include "weft/backend/cuda/access.hpp"
#include "weft/plan/registers.hpp"
#include "weft/simd/combine.hpp"

namespace weft::detail::cuda {

/// Element `w` of a register, or `Nothing` of an empty one.
template <class T, int Width>
WEFT_INLINE T element(const T (&held)[Width], int w) {
  return held[w];
}
WEFT_INLINE Nothing element(Nothing /*held*/, int /*w*/) { return {}; }

template <class Action, class Position, int Width, class Indices>
WEFT_INLINE void read_taken(const typename Action::Type* table, Position first, const Indices& indices,
                            Scalar<typename Action::Type> (&to)[Width]) {
  using Map = typename Action::Indexing;
  if constexpr (Reach<typename Map::Indices, Width>::uniform && Action::immediate % Width == 0) {
    read<Map>(table + indices[0].raw * Action::immediate, first, to);
  } else {
    WEFT_UNROLL
    for (int w = 0; w < Width; ++w)
      to[w] = read_one(table + indices[w].raw * Action::immediate + Map::address(first + w));
  }
}

/// `source` is the memory that the action reads, if it reads any.
template <class Action, class Position, class Value, int Width, class A, class B, class C>
WEFT_INLINE void act(const void* source, Position first, Value (&result)[Width], const A& a, const B& b, const C& c) {
  if constexpr (is_due<Action>) {
    using Map = typename Action::Indexing;
    [[maybe_unused]] const auto* const from = static_cast<const typename Action::Type*>(source);
    if constexpr (Action::code == Code::load) {
      read<Map>(from, first, result);
    } else if constexpr (Action::code == Code::product) {
      read_packet(from + first, result);
    } else if constexpr (Action::code == Code::take) {
      read_taken<Action>(from, first, a, result);
    } else {
      WEFT_UNROLL
      for (int w = 0; w < Width; ++w) {
        if constexpr (Action::code == Code::position) {
          result[w] = Map::address(first + w);
        } else if constexpr (Action::code == Code::pad) {
          result[w] = read_padded<Map>(from, first + w);
        } else {
          result[w] = compute<Action, 1>(element(a, w), element(b, w), element(c, w));
        }
      }
    }
  }
}

template <class S, class Position, class Held>
WEFT_INLINE void write(void* const* addresses, Position first, Register<S::self, Held>& values) {
  if constexpr (is_due<S>) write_packet(static_cast<typename S::Type*>(addresses[S::store]) + first, values.held);
}

/// One value is copied to every element.
template <int Self, class From, class To>
WEFT_INLINE void copy(Register<Self, From>& from, Register<Self, To>& to) {
  if constexpr (Self != Idle::self) {
    WEFT_UNROLL
    for (unsigned w = 0; w < std::extent_v<To>; ++w) to.held[w] = from.held[w % std::extent_v<From>];
  }
}

template <class S, class Held>
WEFT_INLINE void clear_total(Register<S::self, Held>& totals) {
  if constexpr (is_due<S>) {
    WEFT_UNROLL
    for (auto& total : totals.held) total = identity_for<S>;
  }
}

/// Each element has a total of its own, or all share one.
template <class S, class Totals, class Elements>
WEFT_INLINE void add_to_total(Register<S::self, Totals>& totals, Register<S::a, Elements>& elements) {
  if constexpr (is_due<S>) {
    WEFT_UNROLL
    for (unsigned w = 0; w < std::extent_v<Elements>; ++w) {
      auto& total = totals.held[w % std::extent_v<Totals>];
      total = combine<reduction_for<S>>(total, elements.held[w]);
    }
  }
}

/// The room that each element of a total takes in scratch memory, whatever its type, so that all stay aligned.
inline constexpr int widest_total = 8;

/// These two move their pointer past the total.
template <class S, class Held>
WEFT_INLINE void save_total(Register<S::self, Held>& totals, char*& to) {
  if constexpr (is_due<S>) {
    write_packet(reinterpret_cast<Compute<typename S::Type>*>(to), totals.held);
    to += std::extent_v<Held> * widest_total;
  }
}

template <class S, class Held>
WEFT_INLINE void add_saved_total(Register<S::self, Held>& totals, const char*& from) {
  if constexpr (is_due<S>) {
    Register<S::a, Held> saved;
    read_packet(reinterpret_cast<const Compute<typename S::Type>*>(from), saved.held);
    add_to_total<S>(totals, saved);
    from += std::extent_v<Held> * widest_total;
  }
}

template <class S, class Team, class Held>
WEFT_INLINE void settle_total(Register<S::self, Held>& totals, Register<S::self, Held>& values) {
  if constexpr (is_due<S>) {
    WEFT_UNROLL
    for (unsigned w = 0; w < std::extent_v<Held>; ++w)
      values.held[w] = Team::template combine<reduction_for<S>>(totals.held[w].raw);
  }
}

}  // namespace weft::detail::cuda
