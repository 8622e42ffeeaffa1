// A product of small matrices that a kernel has already laid out in its cache.
#pragma once

#include "weft/backend/cpu/blocking.hpp"

namespace weft::detail::cpu {

/// The rows come in granules of `Granule`. Those of `b` and `c` hold `Columns`, which are whole vectors.
template <class T, Index Granule, Index Columns, Index ARow, Index ADepth, Index BDepth = Columns, Index CRow = Columns>
class TiledProduct {
  using Dot = simd::PlainDot<T>;
  static constexpr Blocking cut = blocking_for(Granule, Columns, 1, Dot::V::lanes, sizeof(T), false);
  static constexpr Index shorter = cut.tall_bands < cut.bands ? cut.height - 1 : cut.height;

 public:
  /// `c = a b`, or `c += a b`, for the granules that hold the first `rows`. `wanted` is nothing, or a function that
  /// fills the `Prefetches` of each tile.
  template <class... Wanted>
  [[gnu::flatten]] static void multiply(const T* a, const T* b, Index rows, Index depth, T* c, bool add,
                                        const Wanted&... wanted) {
    simd::for_each_vector<cut.panel, Columns>([&]<int Width>(Index column) {
      for (Index first = 0; first < rows; first += Granule) {
        for (Index band = 0; band < cut.bands; ++band) {
          const Index row = first + cut.first_row(band);
          const auto run = [&](const auto&... prefetches) {
            if (band < cut.tall_bands) {
              TileOf<cut.height, Width>::multiply(a + row * ARow, b + column, depth, c + row * CRow + column, add,
                                                  prefetches...);
            } else {
              TileOf<shorter, Width>::multiply(a + row * ARow, b + column, depth, c + row * CRow + column, add,
                                               prefetches...);
            }
          };
          if constexpr (sizeof...(Wanted) == 0) {
            run();
          } else {
            Prefetches prefetches;
            (wanted(prefetches), ...);
            run(prefetches);
          }
        }
      }
    });
  }

  /// How many tiles that takes.
  static constexpr Index tiles_for(Index rows) {
    return ceil_div(Columns, cut.panel) * ceil_div(rows, Granule) * cut.bands;
  }

 private:
  template <Index Height, int Width>
  using TileOf = Tile<Dot, Height, Width, ARow, ADepth, BDepth, CRow, true>;
};

}  // namespace weft::detail::cpu
