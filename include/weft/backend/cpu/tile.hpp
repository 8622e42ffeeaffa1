// The inner loop of a matrix product: a tile of the result, held in registers.
#pragma once

#include <utility>

#include "weft/core/lane_memory.hpp"
#include "weft/core/lane_polynomial.hpp"

namespace weft::detail::cpu {

inline constexpr Index unrolled_depth = 4;

/// `Rows` by `Columns` of `c = a b`, or of `c += a b`. The rows of `b` are contiguous and hold whole vectors.
/// Unless it is `Ragged`, the depth is a multiple of `unrolled_depth`.
template <class T, int Rows, int Columns, Index ARow, Index ADepth, Index BDepth, Index CRow, bool Ragged>
struct Tile {
  static constexpr int lanes = simd::lanes_for(sizeof(T));
  static constexpr int vectors = static_cast<int>(ceil_div(Columns, lanes));
  using V = simd::Lanes<T, lanes>;

  [[gnu::noinline, gnu::flatten]] static void multiply(const T* a, const T* b, Index depth, T* c, bool add) {
    unrolled(std::make_integer_sequence<Index, Index{Rows} * vectors>{}, a, b, depth, c, add);
  }

 private:
  /// The elements that register `I` holds, and where they lie in `c`.
  template <Index I>
  static constexpr int count = I % vectors + 1 < vectors ? lanes : Columns - (vectors - 1) * lanes;
  template <Index I>
  static constexpr Index place = I / vectors * CRow + I % vectors * lanes;

  /// When a tile takes every register, g++ would rather load a vector again for each row.
  WEFT_HOST_INLINE static V in_register(V x) {
#if defined(__x86_64__) && defined(__OPTIMIZE__)
    if constexpr (std::is_floating_point_v<T> && lanes > 1) asm("" : "+v"(x.raw));
#endif
    return x;
  }

  template <Index... I>
  WEFT_HOST_INLINE static void unrolled(std::integer_sequence<Index, I...> /*registers*/, const T* a, const T* b,
                                        Index depth, T* c, bool add) {
    V sums[] = {V(I * 0)...};
    const auto step = [&] {
      V row[vectors];
      ((I < vectors ? void(row[I % vectors] = in_register(simd::load<lanes>(b + I * lanes))) : void()), ...);
      ((sums[I] = multiply_add(V(a[I / vectors * ARow]), row[I % vectors], sums[I])), ...);
      a += ADepth;
      b += BDepth;
    };
    for (; depth >= unrolled_depth; depth -= unrolled_depth) {
#pragma GCC unroll 4
      for (Index k = 0; k < unrolled_depth; ++k) step();
    }
    if constexpr (Ragged) {
      for (; depth > 0; --depth) step();
    }
    if (add) ((sums[I] = sums[I] + simd::load<lanes, count<I>>(c + place<I>)), ...);
    (simd::store<lanes, count<I>>(c + place<I>, sums[I]), ...);
  }
};

}  // namespace weft::detail::cpu
