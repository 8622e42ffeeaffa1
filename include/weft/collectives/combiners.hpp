// The ways to combine replicas' values: `Sum`, `Mean` and the rest.
#pragma once

#include <type_traits>

#include "weft/core/element.hpp"
#include "weft/core/reduction.hpp"

namespace weft {

/// The `How` of `all_reduce` and the other reductions. Use the aliases below.
template <Reduction R, bool Averages = false, bool Logical = false>
struct Combiner {
  static constexpr Reduction reduction = R;
  static constexpr bool averages = Averages;
  /// Whether combining equal values gives a result that depends on the number of replicas.
  static constexpr bool counts_copies = !Averages && (R == Reduction::sum || R == Reduction::product);

  template <class T>
  static constexpr void check() {
    static_assert(Number<T>, "weft: all_reduce takes trees of tensors, arrays and numbers");
    static_assert(!Averages || FloatElement<T>, "weft: Mean needs floats; use Sum, or cast<float>(x)");
    static_assert(!Logical || std::is_same_v<T, bool>, "weft: Any and All need bool");
    static_assert(!counts_copies || !std::is_same_v<T, bool>, "weft: use Any or All on bool, or cast<int>(x) to count");
  }
};
using Sum = Combiner<Reduction::sum>;
using Mean = Combiner<Reduction::sum, true>;
using Product = Combiner<Reduction::product>;
using Min = Combiner<Reduction::min>;
using Max = Combiner<Reduction::max>;
using Any = Combiner<Reduction::max, false, true>;
using All = Combiner<Reduction::min, false, true>;

}  // namespace weft
