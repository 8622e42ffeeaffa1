// Copies a part of a product's operand into the order in which a tile reads it.
#pragma once

#include <Eigen/Core>
#include <utility>

#include "weft/simd/memory.hpp"
#include "weft/simd/polynomial.hpp"

namespace weft::detail::cpu {

/// Copies one packet's number of columns, each of `Rows` elements, turning them into rows.
template <int Rows, class T, int... I>
WEFT_HOST_INLINE void transpose_block(std::integer_sequence<int, I...> /*lanes*/, const T* from, Index from_stride,
                                      T* to, Index to_stride) {
  using Packet = typename Eigen::internal::packet_traits<T>::type;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"  // A packet type has them, and Eigen's own code does the same.
  Eigen::internal::PacketBlock<Packet, sizeof...(I)> block;
#pragma GCC diagnostic pop
  ((block.packet[I] = Packet(simd::load<sizeof...(I), Rows>(from + I * from_stride).raw)), ...);
  Eigen::internal::ptranspose(block);
  ((I < Rows ? Eigen::internal::pstoreu(to + I * to_stride, block.packet[I]) : void()), ...);
}

/// Copies `rows` rows of `Columns` elements into contiguous rows of whole vectors, filled up with zeros.
template <Index Columns, Index RowStride, Index ColumnStride, class T>
[[gnu::noinline, gnu::flatten]] void pack_panel(const T* from, Index rows, Compute<T>* to) {
  constexpr int lanes = simd::lanes_for(sizeof(Compute<T>));
  constexpr Index width = round_up(Columns, lanes);
  constexpr int tail = Columns % lanes;
  constexpr bool transposes = RowStride == 1 && ColumnStride != 1 && simd::fills_packet<T, lanes>() && Columns >= lanes;
  Index transposed_rows = 0;
  if constexpr (transposes) {
    // A panel that reaches the end of the operand's columns has this many rows left over, which may be worth a block.
    constexpr int last_rows = ColumnStride % lanes * 3 > lanes ? ColumnStride % lanes : 0;
    const Index whole_rows = rows / lanes * lanes;
    transposed_rows = rows - whole_rows == last_rows ? rows : whole_rows;
    for (Index column = 0; column < Columns - tail; column += lanes) {
      const auto transpose = [&]<int Rows>(Index row) {
        transpose_block<Rows>(std::make_integer_sequence<int, lanes>{}, from + column * ColumnStride + row,
                              ColumnStride, to + row * width + column, width);
      };
      for (Index row = 0; row < whole_rows; row += lanes) transpose.template operator()<lanes>(row);
      if constexpr (last_rows > 0) {
        if (transposed_rows > whole_rows) transpose.template operator()<last_rows>(whole_rows);
      }
    }
  }

  const auto copy = [&]<int Count>(Index row, Index column) {
    const T* const first = from + row * RowStride + column * ColumnStride;
    if constexpr (ColumnStride == 1) {
      simd::store<lanes>(to + row * width + column, simd::load<lanes, Count>(first));
    } else {
      const auto element = [&](int lane) { return Compute<T>(first[lane * ColumnStride]); };
      simd::store<lanes>(to + row * width + column, simd::generate<Compute<T>, lanes, Count>(element));
    }
  };
  if constexpr (Columns >= lanes) {
    for (Index row = transposed_rows; row < rows; ++row) {
      for (Index column = 0; column < Columns - tail; column += lanes) copy.template operator()<lanes>(row, column);
    }
  }
  if constexpr (tail > 0) {
    for (Index row = 0; row < rows; ++row) copy.template operator()<tail>(row, Columns - tail);
  }
}

/// Copies `lines` runs of `length` elements as they lie, but `Pitch` apart and in their type of computation.
template <Index Stride, Index Pitch, class T>
[[gnu::noinline, gnu::flatten]] void pack_runs(const T* from, Index lines, Index length, Compute<T>* to) {
  constexpr int lanes = simd::lanes_for(sizeof(Compute<T>));
  for (Index line = 0; line < lines; ++line, from += Stride, to += Pitch) {
    Index i = 0;
    for (; i + lanes <= length; i += lanes) simd::store<lanes>(to + i, simd::load<lanes>(from + i));
    for (; i < length; ++i) to[i] = Compute<T>(from[i]);
  }
}

}  // namespace weft::detail::cpu
