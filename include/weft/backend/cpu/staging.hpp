// Lets a fused kernel read a transposed operand in whole vectors. Each tile of it is first transposed in registers into
// scratch memory, and the kernel's step reads that instead.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "weft/backend/cpu/body.hpp"
#include "weft/simd/transpose.hpp"

namespace weft::detail::cpu {

/// As `Layout::transposition`, for a step that loads each element.
template <class S>
constexpr Layout::Transposition transposition_of() {
  if constexpr (S::code == Code::load && !S::per_line && simd::lanes_for(sizeof(typename S::Type)) > 1)
    return S::Indexing::layout.transposition(8);
  return {};
}

/// The length of the rows of the first of `Steps` that is transposed, or 0.
template <class... Steps>
constexpr Index transposed_columns() {
  Index columns = 0;
  ((columns = columns > 0 ? columns : transposition_of<Steps>().columns), ...);
  return columns;
}

/// Stands for a `Staging` in a kernel that needs none.
template <int SlotCount>
struct Unstaged {
  static constexpr int slots = SlotCount;
  static constexpr Index scratch_bytes = 0;
  static void fill(auto... /*tile*/) {}
};

/// For a kernel that sees `Rows` rows of `Columns`, in tiles of `Height` by `Width`.
template <Index Rows, Index Columns, Index Height, Index Width, int SlotCount, class... Steps>
class Staging {
  template <class S>
  static constexpr bool is_staged = transposition_of<S>().columns == Columns;
  template <class S>
  static constexpr int number_of = (int{is_staged<Steps> && Steps::self < S::self} + ...);
  static constexpr int count = (int{is_staged<Steps>} + ...);
  static constexpr Index pitch = round_up(Width, 32) + 16;
  static constexpr Index tile_bytes =
      round_up(Height * pitch * std::max({Index{is_staged<Steps> ? sizeof(typename Steps::Type) : 0}...}), cache_line);

  template <class S>
  using Staged =
      Step<S::self,
           typename S::template Through<Map<0, Digit<Rows, pitch, Columns, true>, Digit<Columns, 1, 1, false>>>, false,
           S::stage, S::passes, -1, -1, -1, SlotCount + number_of<S>, -1>;

 public:
  static constexpr int slots = SlotCount + count;
  static constexpr Index scratch_bytes = count * tile_bytes;

  /// What the kernel runs in place of `S`, with the addresses that `fill` gives.
  template <class S>
  using InPlaceOf = std::conditional_t<is_staged<S>, Staged<S>, S>;

  /// Transposes `rows` by `columns` from `row` and `column` on, and sets the `slots` addresses that go with that tile.
  WEFT_HOST_INLINE static void fill(void* const* addresses, Index row, Index rows, Index column, Index columns,
                                    void** staged) {
    std::copy_n(addresses, SlotCount, staged);
    char* const scratch = static_cast<char*>(addresses[SlotCount + own_scratch]);
    const auto fill_one = [&]<class S>() {
      if constexpr (is_staged<S>) {
        using T = simd::Signed<sizeof(typename S::Type)>;
        T* const tile = reinterpret_cast<T*>(scratch + number_of<S> * tile_bytes);
        transpose_tile<typename S::Indexing>(static_cast<const T*>(addresses[S::slot]), row, row + rows, column,
                                             columns, tile);
        staged[SlotCount + number_of<S>] = const_cast<char*>(address_of(tile, -(row * pitch + column)));
      }
    };
    (fill_one.template operator()<Steps>(), ...);
  }

 private:
  template <class Indexing, class T>
  [[gnu::noinline, gnu::flatten]] static void transpose_tile(const T* from, Index first_row, Index last_row,
                                                             Index column, Index columns, T* tile) {
    using Wide = simd::Signed<std::max<int>(sizeof(T), 4)>;
    constexpr int lanes = simd::lanes_for(sizeof(T));
    constexpr Index matrix_rows = Indexing::layout.transposition(8).rows;
    for (Index j = 0; j < columns; j += lanes) {
      Index offsets[lanes];
      WEFT_HOST_UNROLL
      for (Index i = 0; i < lanes; ++i)
        offsets[i] = Indexing::address(column + std::min(j + i, columns - 1)) - Indexing::layout.offset;
      for (Index row = first_row, rows = 0; row < last_row; row += rows) {
        rows = std::min({Index{lanes}, last_row - row, matrix_rows - row % matrix_rows});
        const T* const start = from + Indexing::address(row * Columns);
        const auto move = [&](Index some) {
          simd::Lanes<Wide, lanes> square[lanes];
          WEFT_HOST_UNROLL
          for (Index i = 0; i < lanes; ++i) {
            fetch<Soon::later>(start, offsets[i] + lanes * Indexing::layout.strides[Indexing::layout.digits - 1]);
            square[i] = simd::convert<Wide>(simd::load_up_to<lanes>(start + offsets[i], some));
          }
          simd::transpose(square);
          WEFT_HOST_UNROLL
          for (Index i = 0; i < lanes; ++i) {
            if (i < some) simd::store<lanes>(tile + (row - first_row + i) * pitch + j, simd::convert<T>(square[i]));
          }
        };
        rows == lanes ? move(lanes) : move(rows);
      }
    }
  }
};

}  // namespace weft::detail::cpu
