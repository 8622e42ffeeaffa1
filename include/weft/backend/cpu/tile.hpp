// The inner loop of a matrix product: a tile of the result, held in registers.
#pragma once

#include "weft/backend/cpu/lookahead.hpp"
#include "weft/simd/dot.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail::cpu {

inline constexpr Index unrolled_depth = 4;

/// `Rows` by `Columns` of `c = a b`, or of `c += a b`, on the words of a `Dot`. The rows of `b` are contiguous and hold
/// whole vectors. Unless it is `Ragged`, the depth is a multiple of `unrolled_depth`.
template <class Dot, int Rows, int Columns, Index ARow, Index ADepth, Index BDepth, Index CRow, bool Ragged>
struct Tile {
  using T = typename Dot::Word;
  using V = typename Dot::V;
  static constexpr int lanes = V::lanes;
  static constexpr int vectors = static_cast<int>(ceil_div(Columns, lanes));

  /// `wanted` is one `Prefetches`, or nothing.
  template <class... Wanted>
  [[gnu::noinline, gnu::flatten]] static void multiply(const T* a, const T* b, Index depth, T* c, bool add,
                                                       const Wanted&... wanted) {
    V sums[Rows][vectors];
    WEFT_HOST_UNROLL
    for (int i = 0; i < Rows * vectors; ++i)
      sums[i / vectors][i % vectors] =
          Dot::left_offset == 0 ? V(0) : simd::load<lanes>(b - BDepth + i % vectors * lanes);

    [[maybe_unused]] Index pieces = (wanted.size() + ... + 0);
    for (; depth >= unrolled_depth; depth -= unrolled_depth) {
      ((pieces > 0 ? wanted.fetch_piece(--pieces) : void()), ...);
      // If g++ sees that one row of `a` runs into the next, it carries elements between iterations, on the stack.
      asm("" : "+r"(a));
      WEFT_HOST_UNROLL
      for (Index k = 0; k < unrolled_depth; ++k, a += ADepth, b += BDepth) accumulate(a, b, sums);
    }
    if constexpr (Ragged) {
      for (; depth > 0; --depth, a += ADepth, b += BDepth) accumulate(a, b, sums);
    }
    if constexpr (sizeof...(Wanted) > 0) {
      while (pieces > 0) (wanted.fetch_piece(--pieces), ...);
    }

    WEFT_HOST_UNROLL
    for (int i = 0; i < Rows; ++i, c += CRow) {
      WEFT_HOST_UNROLL
      for (Index j = 0; j < vectors - 1; ++j) deliver<lanes>(sums[i][j], c + j * lanes, add);
      deliver<Columns - last>(sums[i][vectors - 1], c + last, add);
    }
  }

 private:
  static constexpr int last = (vectors - 1) * lanes;

  WEFT_HOST_INLINE static void accumulate(const T* a, const T* b, V (&sums)[Rows][vectors]) {
    V row[vectors];
    WEFT_HOST_UNROLL
    for (Index j = 0; j < vectors; ++j) row[j] = simd::in_register(simd::load<lanes>(b + j * lanes));
    WEFT_HOST_UNROLL
    for (Index i = 0; i < Rows; ++i) {
      WEFT_HOST_UNROLL
      for (Index j = 0; j < vectors; ++j) sums[i][j] = Dot::add(sums[i][j], V(a[i * ARow]), row[j]);
    }
  }

  template <int Count>
  WEFT_HOST_INLINE static void deliver(V sum, T* to, bool add) {
    simd::store<lanes, Count>(to, add ? sum + simd::load<lanes, Count>(to) : sum);
  }
};

}  // namespace weft::detail::cpu
