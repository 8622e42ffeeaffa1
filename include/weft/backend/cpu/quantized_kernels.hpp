// The CPU kernels of a product with an 8-bit matrix. They widen the matrix in registers, or a few lines at a time, and
// leave the other operand in float.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "weft/backend/cpu/pack.hpp"
#include "weft/backend/cpu/tiled_product.hpp"
#include "weft/ops/quantized_matmul.hpp"
#include "weft/plan/kernel_type.hpp"
#include "weft/simd/combine.hpp"

namespace weft::detail::cpu {
namespace quantized {

inline constexpr int lanes = simd::lanes_for(sizeof(float));
using V = simd::Lanes<float, lanes>;

struct Operands {
  const float* x;
  const std::int8_t* values;
  const bfloat16* scales;
  float* result;

  explicit Operands(void* const* addresses)
      : x(static_cast<const float*>(addresses[0])),
        values(static_cast<const std::int8_t*>(addresses[1])),
        scales(static_cast<const bfloat16*>(addresses[2])),
        result(static_cast<float*>(addresses[3])) {}

  static constexpr int count = 4;
};

/// For a few rows, whose time goes to reading the matrix. A unit of work is one of its lines. As `ThinProductKernel`
/// does, it takes several at once that lie far apart.
template <Index Rows, Index Lines, Index Depth>
class Streaming {
  static constexpr Index blocks = Depth / quantization_block;
  static constexpr Index vectors = quantization_block / lanes;
  static constexpr Index streams = Rows == 1 ? 4 : 2;
  /// How many bytes ahead each stream prefetches. Widening takes so long that too few reads would be in flight.
  static constexpr Index ahead = 2048;

  template <Index Count>
  WEFT_HOST_INLINE static void take_dots(const Operands& operands, Index first, Index apart) {
    alignas(64) float scales[Count][round_up(blocks, lanes)];
    for (Index line = 0; line < Count; ++line) {
      const bfloat16* const own = operands.scales + (first + line * apart) * blocks;
      fetch<Soon::read>(own, 4 * blocks);
      simd::for_each_vector<lanes, blocks>(
          [&]<int Width>(Index i) { simd::store<lanes>(scales[line] + i, simd::load<lanes, Width>(own + i)); });
    }
    const std::int8_t* const values = operands.values + first * Depth;
    V sums[Count * Rows];
    WEFT_HOST_UNROLL
    for (V& sum : sums) sum = 0;
    for (Index block = 0, k = 0; block < blocks; ++block, k += quantization_block) {
      WEFT_HOST_UNROLL
      for (Index line = 0; line < Count; ++line) {
        fetch<Soon::read>(values, line * apart * Depth + k + ahead);
        V parts[Rows];
        WEFT_HOST_UNROLL
        for (Index j = 0; j < vectors; ++j) {
          const V weights = simd::load_as<float, lanes>(values + line * apart * Depth + k + j * lanes);
          WEFT_HOST_UNROLL
          for (Index row = 0; row < Rows; ++row) {
            const V x = simd::load<lanes>(operands.x + row * Depth + k + j * lanes);
            parts[row] = j == 0 ? weights * x : multiply_add(weights, x, parts[row]);
          }
        }
        WEFT_HOST_UNROLL
        for (Index row = 0; row < Rows; ++row)
          sums[line * Rows + row] = multiply_add(parts[row], scales[line][block], sums[line * Rows + row]);
      }
    }
    WEFT_HOST_UNROLL
    for (Index i = 0; i < Count * Rows; ++i)
      operands.result[i % Rows * Lines + first + i / Rows * apart] = combine_lanes<Reduction::sum>(sums[i])[0];
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    const Operands operands(addresses);
    const Index apart = (last_unit - unit) / streams;
    for (Index i = 0; i < apart; ++i) take_dots<streams>(operands, unit + i, apart);
    for (unit += apart * streams; unit < last_unit; ++unit) take_dots<1>(operands, unit, 1);
  }

 public:
  static constexpr Entry entry() { return {{run, Lines, Rows * Lines * Depth}}; }
};

/// For more rows. A unit of work is a group of rows by a group of lines, which is widened into the cache. It computes
/// the transpose of its result, since the lines can then be used as they lie.
template <Index Rows, Index Lines, Index Depth>
class Tiled {
  static constexpr Index rows = std::min<Index>(Rows, 64);
  static constexpr Index pitch = round_up(rows, lanes);
  static constexpr Index lines = std::min<Index>(Lines, 24);
  static constexpr Index line_groups = ceil_div(Lines, lines);

  struct Scratch {
    alignas(64) float transposed[Depth * pitch];
    alignas(64) float widened[lines * Depth];
    alignas(64) float sums[lines * pitch];
  };

  /// Lines beyond the last repeat it.
  WEFT_HOST_INLINE static void widen(const Operands& operands, Index first, float* to) {
    for (Index i = 0; i < lines; ++i) {
      const Index start = std::min(first + i, Lines - 1) * Depth;
      for (Index k = start; k < start + Depth; k += quantization_block) {
        fetch<Soon::later>(operands.values, k + lines * Depth);
        const V scale = simd::splat<lanes>(operands.scales + k / quantization_block);
        WEFT_HOST_UNROLL
        for (Index j = 0; j < quantization_block; j += lanes, to += lanes)
          simd::store<lanes>(to, simd::load_as<float, lanes>(operands.values + k + j) * scale);
      }
    }
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index first_unit, Index last_unit) {
    const Operands operands(addresses);
    auto& scratch = *static_cast<Scratch*>(addresses[Operands::count + own_scratch]);
    for (Index unit = first_unit; unit < last_unit; ++unit) {
      const Index line = unit % line_groups * lines;
      const Index row = unit / line_groups * rows;
      const Index packed_row = std::min(row, Rows - rows);  // The last group overlaps the one before.
      if (unit == first_unit || line == 0) {
        Packer<simd::PlainDot<float>, float>::panel<rows, 1, Depth>(operands.x + packed_row * Depth, Depth,
                                                                    scratch.transposed);
      }
      widen(operands, line, scratch.widened);
      TiledProduct<float, lines, pitch, Depth, 1>::multiply(scratch.widened, scratch.transposed, lines, Depth,
                                                            scratch.sums, false);
      for (Index i = row - packed_row; i < rows; ++i) {
        for (Index j = 0; j < std::min(lines, Lines - line); ++j)
          operands.result[(packed_row + i) * Lines + line + j] = scratch.sums[j * pitch + i];
      }
    }
  }

 public:
  static constexpr Entry entry() {
    return {{run, ceil_div(Rows, rows) * line_groups, Rows * Lines * Depth / 2}, sizeof(Scratch)};
  }
};

}  // namespace quantized

template <>
struct OperationKernel<QuantizedMatmul> {
  template <class Words, class X, class Values, class Scales, class Result>
  static constexpr Entry entry(Whole<QuantizedMatmul, Words, X, Values, Scales, Result> /*kernel*/) {
    constexpr Index rows = X::shape[0];
    constexpr Index lines = Values::shape[0];
    constexpr Index depth = X::shape[1];
    return std::conditional_t<rows <= 4, quantized::Streaming<rows, lines, depth>,
                              quantized::Tiled<rows, lines, depth>>::entry();
  }
};

}  // namespace weft::detail::cpu
