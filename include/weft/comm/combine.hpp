// The arithmetic of an all-reduce on host memory.
#pragma once

#include <span>

#include "weft/comm/communicator.hpp"
#include "weft/simd/combine.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail {

template <class T>
simd::Lanes<T, 1> combine(Reduction reduction, simd::Lanes<T, 1> a, simd::Lanes<T, 1> b) {
  if (reduction == Reduction::sum) return combine<Reduction::sum>(a, b);
  if (reduction == Reduction::product) return combine<Reduction::product>(a, b);
  return reduction == Reduction::min ? combine<Reduction::min>(a, b) : combine<Reduction::max>(a, b);
}

/// Covers as many steps of `N` elements as fit, and returns where they end. With several lanes it only sums.
template <class T, int N>
[[gnu::noinline]] Index combine_range(std::span<const Segment> copies, Reduction reduction, Index at, Index end) {
  const Segment* const first = copies.data();
  const Segment* const last = first + copies.size();
  for (; at + N <= end; at += N) {
    auto total = simd::load<N>(static_cast<const T*>(first->input) + at);
    for (const Segment* copy = first + 1; copy != last; ++copy) {
      const auto next = simd::load<N>(static_cast<const T*>(copy->input) + at);
      if constexpr (N == 1) {
        total = combine(reduction, total, next);
      } else {
        total = total + next;
      }
    }
    for (const Segment* copy = first; copy != last; ++copy) simd::store<N>(static_cast<T*>(copy->output) + at, total);
  }
  return at;
}

/// Combines elements [begin, end) of all the `copies` of a segment, in their order, into every one of their outputs.
/// Halves accumulate in float. It is a template only so that programs without replicas need not compile it.
template <class = void>
void combine_copies(std::span<const Segment> copies, Reduction reduction, Index begin, Index end) {
  with_type(copies[0].type, [&]<class T>(std::type_identity<T> /*type*/) {
    // Every program with replicas compiles this, so only what carries gradients gets vector code.
    if constexpr (FloatElement<T>) {
      if (reduction == Reduction::sum)
        begin = combine_range<T, simd::lanes_for(sizeof(T))>(copies, reduction, begin, end);
    }
    combine_range<T, 1>(copies, reduction, begin, end);
  });
}

}  // namespace weft::detail
