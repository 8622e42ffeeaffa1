// Products and triangular solves on blocks of large matrices, whose sizes are run-time values. Eigen's own allocate
// beyond 128 KiB, and its product for AVX-512 takes g++ over half a minute to compile.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstring>

#include "weft/backend/cpu/blocking.hpp"
#include "weft/backend/cpu/lookahead.hpp"
#include "weft/core/shape.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail::cpu::linalg {

template <class T>
using Block = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>, Eigen::Unaligned,
                         Eigen::OuterStride<>>;

/// Kernels write only to the blocks that their slots let them.
template <class T>
Block<T> block_at(const T* first, Index rows, Index columns, Index stride) {
  return {const_cast<T*>(first), rows, columns, Eigen::OuterStride<>(stride)};
}

template <class T>
Block<T> part(const Block<T>& a, Index row, Index column, Index rows, Index columns) {
  return block_at(a.data() + row * a.outerStride() + column, rows, columns, a.outerStride());
}

/// Recursions end at blocks of this size.
inline constexpr Index leaf_size = 16;

/// About half of `size`, in whole vectors of doubles.
inline Index first_half(Index size) { return round_up(size / 2, leaf_size / 2); }

/// A square block, cut into four.
template <class T>
struct Quarters {
  explicit Quarters(const Block<T>& a) : Quarters(a, first_half(a.rows()), a.rows() - first_half(a.rows())) {}
  Quarters(const Block<T>& a, Index head, Index tail)
      : first(part(a, 0, 0, head, head)),
        right(part(a, 0, head, head, tail)),
        below(part(a, head, 0, tail, head)),
        second(part(a, head, head, tail, tail)) {}

  Block<T> first, right, below, second;
};

/// A block, or its transpose, as the left operand of a product.
template <class T>
struct Left {
  const T* first;
  Index down;
  Index across;

  Left(const Block<T>& a, bool transposed)
      : Left(a.data(), transposed ? 1 : a.outerStride(), transposed ? a.outerStride() : 1) {}
  Left(const T* start, Index row_stride, Index column_stride) : first(start), down(row_stride), across(column_stride) {}

  T operator()(Index row, Index column) const { return first[row * down + column * across]; }
  Left from(Index row, Index column) const { return {first + row * down + column * across, down, across}; }
};

/// Calls `f<Lanes, Vectors>(column)` for strips that cover `columns`: wide ones, then single vectors, then single
/// columns.
template <class T, class F>
void for_each_strip(Index columns, const F& f) {
  constexpr Index lanes = simd::lanes_for(sizeof(T));
  constexpr Index vectors = room.registers > 16 ? 4 : 2;
  Index column = 0;
  for (; column + vectors * lanes <= columns; column += vectors * lanes) f.template operator()<lanes, vectors>(column);
  for (; column + lanes <= columns; column += lanes) f.template operator()<lanes, 1>(column);
  for (; column < columns; ++column) f.template operator()<1, 1>(column);
}

/// `Rows` rows of a strip of c -= factor * a * b, whose sums stay in registers.
template <Index Rows, int Lanes, Index Vectors, class T>
void subtract_tile(T* c, Index c_stride, Left<T> a, const T* b, Index b_stride, Index depth, T factor) {
  simd::Lanes<T, Lanes> sums[Rows * Vectors];
  WEFT_HOST_UNROLL
  for (auto& sum : sums) sum = 0;
  for (Index k = 0; k < depth; ++k) {
    WEFT_HOST_UNROLL
    for (Index i = 0; i < Rows * Vectors; ++i)
      sums[i] = multiply_add(simd::load<Lanes>(b + k * b_stride + i % Vectors * Lanes), a(i / Vectors, k), sums[i]);
  }
  WEFT_HOST_UNROLL
  for (Index i = 0; i < Rows * Vectors; ++i) {
    T* const to = c + i / Vectors * c_stride + i % Vectors * Lanes;
    simd::store<Lanes>(to, multiply_add(sums[i], -factor, simd::load<Lanes>(to)));
  }
}

inline constexpr Index most_depth = 128;

/// The strip of `b` is copied first, since rows that are far apart compete for the same sets of the cache.
template <int Lanes, Index Vectors, class T>
void subtract_strip(const Block<T>& c, Left<T> a, const Block<T>& b, T factor) {
  constexpr Index width = Lanes * Vectors;
  alignas(cache_line) T strip[most_depth * width];
  for (Index k = 0; k < b.rows(); ++k)
    std::memcpy(strip + k * width, b.data() + k * b.outerStride(), width * sizeof(T));
  const auto start = [&](Index row) { return part(c, row, 0, 1, width).data(); };
  Index row = 0;
  for (; row + 4 <= c.rows(); row += 4)
    subtract_tile<4, Lanes, Vectors>(start(row), c.outerStride(), a.from(row, 0), strip, width, b.rows(), factor);
  for (; row < c.rows(); ++row)
    subtract_tile<1, Lanes, Vectors>(start(row), c.outerStride(), a.from(row, 0), strip, width, b.rows(), factor);
}

/// c -= factor * a * b.
template <class T>
void subtract_product(const Block<T>& c, Left<T> a, const Block<T>& b, T factor = 1) {
  for (Index k = 0; k < b.rows(); k += most_depth) {
    for_each_strip<T>(c.cols(), [&]<int Lanes, Index Vectors>(Index column) {
      const Block<T> strip = part(b, k, column, std::min(most_depth, b.rows() - k), Lanes * Vectors);
      subtract_strip<Lanes, Vectors>(part(c, 0, column, c.rows(), strip.cols()), a.from(0, k), strip, factor);
    });
  }
}

/// Which system a triangle of a block stands for.
struct Triangle {
  bool upper = false;
  bool transposed = false;
  bool unit_diagonal = false;
};

/// Solves a leaf, row by row.
template <class T>
void substitute(const Block<T>& a, Triangle how, Block<T>& x) {
  const Left<T> system(a, how.transposed);
  const bool goes_down = how.upper == how.transposed;
  for_each_strip<T>(x.cols(), [&]<int Lanes, Index Vectors>(Index column) {
    for (Index step = 0; step < a.rows(); ++step) {
      const Index i = goes_down ? step : a.rows() - 1 - step;
      const Index first = goes_down ? 0 : i + 1;
      if (step > 0)
        subtract_tile<1, Lanes, Vectors>(&x(i, column), 0, system.from(i, first), &x(first, column), x.outerStride(),
                                         step, T{1});
      if (how.unit_diagonal) continue;
      WEFT_HOST_UNROLL
      for (Index v = 0; v < Vectors; ++v) {
        T* const solved = &x(i, column) + v * Lanes;
        simd::store<Lanes>(solved, simd::load<Lanes>(solved) / a(i, i));
      }
    }
  });
}

/// Changes the right-hand sides `x` into the solution.
template <class T>
void solve_triangular(const Block<T>& a, Triangle how, Block<T> x) {
  const bool goes_down = how.upper == how.transposed;
  if (a.rows() <= leaf_size) return substitute(a, how, x);
  const Quarters<T> parts(a);
  const Block<T> top = part(x, 0, 0, parts.first.rows(), x.cols());
  const Block<T> bottom = part(x, top.rows(), 0, parts.second.rows(), x.cols());
  const Block<T>& between = how.upper ? parts.right : parts.below;
  solve_triangular(goes_down ? parts.first : parts.second, how, goes_down ? top : bottom);
  subtract_product(goes_down ? bottom : top, Left(between, how.transposed), goes_down ? top : bottom);
  solve_triangular(goes_down ? parts.second : parts.first, how, goes_down ? bottom : top);
}

}  // namespace weft::detail::cpu::linalg
