// The GPU kernel of an element-wise group that reads an operand transposed.
#pragma once

#include <algorithm>
#include <numeric>

#include "weft/backend/cuda/body.hpp"

namespace weft::detail::cuda {

/// The least that a GPU reads from memory at once.
inline constexpr int sector_bytes = 32;

/// A kernel's positions as matrices of `rows` by `columns`, where an operand's neighbours in memory are those in a
/// column. `rows` is 0 if there is no such operand.
struct Transposition {
  Index rows = 0;
  Index columns = 0;
  int element_bytes = 0;
};

template <class S>
constexpr Transposition transposition_of() {
  if constexpr (S::code == Code::load) {
    constexpr Layout layout = S::Indexing::layout;
    constexpr int bytes = sizeof(typename S::Type);
    if (layout.digits == 0 || layout.strides[layout.digits - 1] * bytes < sector_bytes) return {};
    // Most of a tile would be idle in a smaller matrix.
    return {layout.transposition(16).rows, layout.transposition(16).columns, bytes};
  }
  return {};
}

/// That of the first step which has one.
template <class... Steps>
inline constexpr Transposition transposition_in = [] {
  for (const Transposition& found : {transposition_of<typename Steps::Action>()...}) {
    if (found.rows > 0) return found;
  }
  return Transposition{};
}();

/// A block takes a tile of 32 rows by 8 packets. Each warp spans enough rows to use all of every sector that it reads
/// from the transposed operand, and spends its other threads along the rows, for the writes and the other operands.
template <Index Size, int SlotCount, class... Steps>
struct TiledKernel {
  using B = Body<Size, SlotCount, Steps...>;
  using Memory = typename B::Memory;
  using Position = typename B::Position;
  static constexpr int slots = SlotCount;
  static constexpr Index rows = transposition_in<Steps...>.rows;
  static constexpr Index columns = transposition_in<Steps...>.columns;
  static constexpr int width = static_cast<int>(std::gcd(columns, Index{B::widest}));
  static constexpr int threads = block_threads;
  static constexpr int tile_rows = warp_size;
  static constexpr int tile_packets = threads / tile_rows;
  static constexpr int warp_rows = sector_bytes / transposition_in<Steps...>.element_bytes;
  static constexpr int tiles_down = static_cast<int>(ceil_div(rows, tile_rows));
  static constexpr int tiles_across = static_cast<int>(ceil_div(columns / width, tile_packets));
  static constexpr Index blocks = Size / (rows * columns) * tiles_down * tiles_across;

  __device__ __forceinline__ static void block(const Memory& memory, int number) {
    constexpr int warps_down = tile_rows / warp_rows;
    const int warp = static_cast<int>(threadIdx.x / warp_size);
    const int lane = static_cast<int>(threadIdx.x % warp_size);
    const int row_in_tile = warp % warps_down * warp_rows + lane % warp_rows;
    const int packet_in_tile = warp / warps_down * (warp_size / warp_rows) + lane / warp_rows;
    const Position matrix = number / (tiles_down * tiles_across);
    const Position row = Position{number / tiles_across % tiles_down} * tile_rows + row_in_tile;
    const Position column = (Position{number % tiles_across} * tile_packets + packet_in_tile) * width;
    if (row >= Position{rows} || column >= Position{columns}) return;
    typename B::template Values<width> values;
    B::visit(memory, (matrix * Position{rows} + row) * Position{columns} + column, values);
  }
};

}  // namespace weft::detail::cuda
