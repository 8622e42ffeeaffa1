// The CPU kernels that check indices and add at them.
#pragma once

#include <algorithm>
#include <utility>

#include "weft/backend/cpu/body.hpp"
#include "weft/plan/range_error.hpp"

namespace weft::detail::cpu {

template <class From, class To, Index Count, Index Bound, Checked Meaning>
struct CheckKernel {
  static void run(void* const* addresses, Index /*first_unit*/, Index /*last_unit*/) {
    const auto* indices = static_cast<const From*>(addresses[0]);
    auto* checked = static_cast<To*>(addresses[1]);
    for (Index i = 0; i < Count; ++i) {
      if (std::cmp_less(indices[i], 0) || std::cmp_greater_equal(indices[i], Bound)) {
        fail_out_of_range(Meaning, text(+indices[i]), i, Bound);
      }
      checked[i] = static_cast<To>(indices[i]);  // NOLINT(bugprone-signed-char-misuse): it is a number
    }
  }

  static constexpr Entry entry{{run}};
};

/// Adds in the order of the indices, so the sums do not depend on the number of threads.
template <class T, class I, Index Outer, Index Length, Index Inner, Index Count>
struct ScatterKernel {
  static constexpr int lanes = simd::lanes_for(sizeof(T));
  static constexpr int tail = Inner % lanes;

  template <int Width>
  WEFT_HOST_INLINE static void add(T* to, const T* from) {
    simd::store<lanes, Width>(to,
                              combine<Reduction::sum>(simd::load<lanes, Width>(to), simd::load<lanes, Width>(from)));
  }

  static void run(void* const* addresses, Index first_outer, Index last_outer) {
    const auto* indices = static_cast<const I*>(addresses[1]);
    for (Index outer = first_outer; outer < last_outer; ++outer) {
      const T* update = static_cast<const T*>(addresses[0]) + outer * Count * Inner;
      T* const table = static_cast<T*>(addresses[2]) + outer * Length * Inner;
      std::fill_n(table, Length * Inner, T{});
      for (Index i = 0; i < Count; ++i, update += Inner) {
        T* const row = table + indices[i] * Inner;
        for (Index j = 0; j < Inner - tail; j += lanes) add<lanes>(row + j, update + j);
        if constexpr (tail > 0) add<tail>(row + Inner - tail, update + Inner - tail);
      }
    }
  }

  static constexpr Index cost = Outer * (Length + 3 * Count) * Inner;
  static constexpr Entry entry{{run, Outer, cost}};
};

}  // namespace weft::detail::cpu
