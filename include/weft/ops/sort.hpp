// Sorting. The one operation finds the order; sorted values are a `take`, and get their derivatives from that.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "weft/ops/operation.hpp"
#include "weft/ops/take.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail {

/// The positions of the first `count` elements of each row in sorted order. Equal elements keep their order, the two
/// zeros are equal, and NaN is larger than everything else.
struct Argsort {
  static constexpr std::string_view name = "argsort";

  Index count = 0;
  bool descending = false;

  constexpr TensorTypes results(const TensorTypes& x) const {
    return {{DType::i32, x[0].shape.with(x[0].shape.rank - 1, count)}};
  }
  constexpr Vars batched(const Stacks& x) const { return build::operation(*x[0].graph, *this, {x[0]}); }

  /// An unsigned integer that sorts in ascending order as elements of `T` are to be sorted.
  template <class T>
  using Key = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

  template <class T>
  WEFT_INLINE Key<T> key_of(const T* element) const {
    constexpr Key<T> sign = Key<T>{1} << (8 * sizeof(Key<T>) - 1);
    const auto value = simd::read_one(element).raw;
    Key<T> key = 0;
    if constexpr (FloatElement<T>) {
      const auto bits = simd::reinterpret<Key<T>>(simd::Scalar<T>(value == 0 ? 0 : value)).raw;
      key = value != value       ? ~Key<T>{0}
            : (bits & sign) != 0 ? ~bits
                                 : bits | sign;  // NOLINT(misc-redundant-expression)
    } else {
      key = static_cast<Key<T>>(value) ^
            (std::is_signed_v<T> ? sign : 0);  // NOLINT(bugprone-signed-char-misuse): it is a number
    }
    return descending ? ~key : key;
  }
};

namespace build {

constexpr Var argsort(const Var& x, int axis, Index count, bool descending) {
  const int last = x.shape().rank - 1;
  return move_axis(result_of(*x.graph, Argsort{count, descending}, {move_axis(x, axis, last)}), last, axis);
}

}  // namespace build
}  // namespace weft::detail
