// The arithmetic of an all-reduce on host memory.
#pragma once

#include <cstring>
#include <span>

#include "weft/comm/communicator.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail {

/// Sums as many whole vectors as fit in [at, end), and returns where they end.
template <class T>
[[gnu::noinline]] Index sum_vectors(const Segment* first, const Segment* last, Index at, Index end) {
  constexpr int lanes = simd::lanes_for(sizeof(T));
  for (; at + lanes <= end; at += lanes) {
    auto total = simd::load<lanes>(static_cast<const T*>(first->input) + at);
    for (const Segment* copy = first + 1; copy != last; ++copy) {
      total = total + simd::load<lanes>(static_cast<const T*>(copy->input) + at);
    }
    for (const Segment* copy = first; copy != last; ++copy)
      simd::store<lanes>(static_cast<T*>(copy->output) + at, total);
  }
  return at;
}

/// Elements are copied as bytes, since those that arrive inside a message need not be aligned.
template <class T>
[[gnu::noinline]] void combine_elements(const Segment* first, const Segment* last, Reduction reduction, Index at,
                                        Index end) {
  for (; at < end; ++at) {
    Compute<T> total{};
    for (const Segment* copy = first; copy != last; ++copy) {
      T element;
      std::memcpy(static_cast<void*>(&element), static_cast<const T*>(copy->input) + at, sizeof element);
      const auto next = static_cast<Compute<T>>(element);
      total = copy == first ? next : combine_numbers(reduction, total, next);
    }
    for (const Segment* copy = first; copy != last; ++copy) {
      if constexpr (NarrowFloat<T>) {
        simd::store<1>(static_cast<T*>(copy->output) + at, total);
      } else {
        std::memcpy(static_cast<T*>(copy->output) + at, &total, sizeof total);
      }
    }
  }
}

/// Combines elements [begin, end) of all the `copies` of a segment, in their order, into every one of their outputs.
/// Halves accumulate in float. It is a template only so that programs without replicas need not compile it.
template <class = void>
void combine_copies(std::span<const Segment> copies, Reduction reduction, Index begin, Index end) {
  const Segment* const first = copies.data();
  const Segment* const last = first + copies.size();
  with_type(first->type, [&]<class T>(std::type_identity<T> /*type*/) {
    // Every program with replicas compiles this, so only what carries gradients gets vector code.
    if constexpr (FloatElement<T>) {
      if (reduction == Reduction::sum) begin = sum_vectors<T>(first, last, begin, end);
    }
    combine_elements<T>(first, last, reduction, begin, end);
  });
}

}  // namespace weft::detail
