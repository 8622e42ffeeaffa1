// How a CPU kernel reads a vector of elements through an index map.
#pragma once

#include <cstdint>

#include "weft/plan/kernel_type.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail::cpu {

/// `Count` consecutive positions within one row, when a kernel sees its elements as rows of `Run`.
/// With a `Run` of 1, whatever is read fills every lane.
template <Index Run, int Count>
struct Cursor {
  Index row;
  Index column;

  WEFT_HOST_INLINE Index position() const { return row * Run + column; }
};

/// The addresses that `Map` gives to the `N` lanes of a cursor, whose column is a multiple of `N`.
template <class Map, Index Run, int N>
struct Addresses {
  /// Whether they step evenly along a row. If so, the divisions are made once for each row.
  static constexpr bool even_rows = Map::layout.has_runs_of(Run);
  /// Whether they do so at least within each vector.
  static constexpr bool even = even_rows || (Run % N == 0 && Map::layout.has_runs_of(N));
  static constexpr Index stride = even ? Map::layout.stride_within_runs_of(Run) : -1;

  template <int Count>
  WEFT_HOST_INLINE static Index of(Cursor<Run, Count> at, int lane = 0) {
    if constexpr (even_rows) {
      return RunStarts<Map, Run>::address(at.row) + (at.column + lane) * stride;
    } else {
      return Map::address(at.position() + lane);
    }
  }
};

template <class Map, int N, class T, Index Run, int Count>
WEFT_HOST_INLINE auto read(const T* from, Cursor<Run, Count> at) {
  using At = Addresses<Map, Run, N>;
  if constexpr (At::stride == 0) {
    return simd::splat<N>(from + At::of(at));
  } else if constexpr (At::stride == 1) {
    return simd::load<N, Count>(from + At::of(at));
  } else {
    return simd::generate<Compute<T>, N, Count>([&](int lane) { return Compute<T>(from[At::of(at, lane)]); });
  }
}

template <class Map, int N, class T, Index Run, int Count>
WEFT_HOST_INLINE simd::Lanes<T, N> read_position(Cursor<Run, Count> at) {
  using At = Addresses<Map, Run, N>;
  if constexpr (At::even) {
    return simd::Lanes<T, N>(At::of(at)) + simd::lane_numbers<T, N>() * At::stride;
  } else {
    return simd::generate<T, N, Count>([&](int lane) { return At::of(at, lane); });
  }
}

template <class Map, int N, class T, Index Run, int Count>
WEFT_HOST_INLINE simd::Lanes<Compute<T>, N> read_padded(const T* from, Cursor<Run, Count> at) {
  constexpr Index block = Padding<Map>::block;
  constexpr Index kept = Padding<Map>::kept;
  constexpr Index offset = Padding<Map>::offset;
  const auto element = [&](int lane) {
    const Index place = (at.position() + lane) % block + offset;
    return place >= 0 && place < kept ? Compute<T>(from[Map::address(at.position() + lane)]) : Compute<T>{};
  };
  if constexpr (Run == 1) {
    return element(0);
  } else {
    const Index first = at.position() % block + offset;
    if (first >= 0 && first + Count <= kept) return simd::load<N, Count>(from + Map::address(at.position()));
    if (first + Count <= 0 || (first >= kept && first + Count <= block + offset)) return 0;
    return simd::generate<Compute<T>, N, Count>(element);
  }
}

/// `Map` is `Indexed`.
template <class Map, Index Step, int N, class T, class Indices, Index Run, int Count>
WEFT_HOST_INLINE auto read_taken(const T* table, Indices indices, Cursor<Run, Count> at) {
  if constexpr (Addresses<typename Map::Indices, Run, N>::stride == 0) {
    return read<Map, N>(table + indices[0] * Step, at);
  } else {
    return simd::generate<Compute<T>, N, Count>(
        [&](int lane) { return Compute<T>(table[Addresses<Map, Run, N>::of(at, lane) + indices[lane] * Step]); });
  }
}

}  // namespace weft::detail::cpu
