// The CPU kernel that writes or adds at indices.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/body.hpp"
#include "weft/ops/scatter.hpp"

namespace weft::detail::cpu {

/// Goes in the order of the indices, so the result does not depend on the number of threads. Each index starts a `Run`
/// of elements.
template <class T, class I, Index Outer, Index Length, Index Inner, Index Count, Index Run, bool Replaces, bool Clears>
struct ScatterKernel {
  static constexpr int lanes = simd::lanes_for(sizeof(T));
  static constexpr int tail = Run % lanes;

  template <int Width>
  WEFT_HOST_INLINE static void add(T* to, const T* from) {
    simd::store<lanes, Width>(to,
                              combine<Reduction::sum>(simd::load<lanes, Width>(to), simd::load<lanes, Width>(from)));
  }

  static void run(void* const* addresses, Index first_outer, Index last_outer) {
    const auto* indices = static_cast<const I*>(addresses[1]);
    for (Index outer = first_outer; outer < last_outer; ++outer) {
      const T* update = static_cast<const T*>(addresses[0]) + outer * Count * Run;
      T* const table = static_cast<T*>(addresses[2]) + outer * Length * Inner;
      if constexpr (Clears) std::fill_n(table, Length * Inner, T{});
      for (Index i = 0; i < Count; ++i, update += Run) {
        T* const row = table + indices[i] * Inner;
        if constexpr (Replaces) {
          std::copy_n(update, Run, row);
        } else {
          for (Index j = 0; j < Run - tail; j += lanes) add<lanes>(row + j, update + j);
          if constexpr (tail > 0) add<tail>(row + Run - tail, update + Run - tail);
        }
      }
    }
  }

  static constexpr Index cost = Outer * ((Clears ? Length * Inner : 0) + 3 * Count * Run);
};

template <class Words, class Updates, class Indices, class Table>
constexpr Entry entry_of(Whole<Scatter, Words, Updates, Indices, Table> kernel) {
  constexpr Scatter op = decltype(kernel)::op;
  constexpr Index outer = op.outer(Table::shape);
  using Code = ScatterKernel<typename Table::value_type, typename Indices::value_type, outer, op.length,
                             op.inner(Table::shape), Indices::size(), op.run(Table::shape), op.replaces, !op.has_table>;
  return {{Code::run, outer, Code::cost}};
}

}  // namespace weft::detail::cpu
