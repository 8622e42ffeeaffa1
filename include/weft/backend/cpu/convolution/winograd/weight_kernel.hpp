// The CPU kernel of the gradient of a 3 x 3 convolution's weights, by Winograd's method.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/convolution/winograd/patches.hpp"
#include "weft/backend/cpu/epilogue.hpp"
#include "weft/backend/cpu/matrices.hpp"
#include "weft/backend/cpu/tiled_product.hpp"

namespace weft::detail::cpu::winograd {

/// A unit of work is one block of inputs and outputs, summed over one part of the patches.
template <class G, int SlotCount, class... Steps>
class WeightKernel {
  using Finish = Epilogue<G::outputs, SlotCount, Steps...>;
  using Memory = typename Finish::Memory;
  using T = typename Finish::Type;
  using P = Patches<G, T>;
  using Sum = typename P::Sum;
  using V = typename P::V;
  static constexpr int lanes = P::lanes;
  static constexpr Index blocks = G::groups * P::in_blocks * P::out_blocks;
  static constexpr Index parts = blocks < 8 && P::count >= 512 ? 4 : 1;
  static constexpr Index bundle = even_part(ceil_div(P::count, parts), room.block_bytes / (8 << 10));
  using Product = TiledProduct<Sum, P::in_block, P::out_block, 1, P::in_block>;

  struct Scratch {
    typename P::template Matrices<P::in_block, P::out_block> sums;
    typename P::template Matrices<bundle, P::in_block> pixels;
    typename P::template Matrices<bundle, P::out_block> slopes;
  };

  /// The sums of one input of a block, for each tap.
  using Taps = Sum[9][P::out_block];

  struct Channels {
    Index group;
    Index input;
    Index output;

    explicit Channels(Index block)
        : group(block / (P::in_blocks * P::out_blocks)),
          input(block / P::out_blocks % P::in_blocks * P::in_block),
          output(block % P::out_blocks * P::out_block) {}

    Index inputs() const { return std::min(P::in_block, G::inputs - input); }
    const auto* images(const Memory& memory) const {
      return elements_of<LeftStep<Steps...>>(memory) + group * G::inputs;
    }
    const auto* slopes(const Memory& memory) const {
      return elements_of<RightStep<Steps...>>(memory) + group * G::outputs;
    }

    V slope_at(const Memory& memory, const Spot& at, Index column) const {
      if (!P::is_result(at)) return 0;
      return P::template channels_at<G::outputs, P::out_block>(
          slopes(memory) + G::output_pixel(P::phase, at) * G::output_channels, output + column);
    }
  };

  [[gnu::noinline, gnu::flatten]] static void transform_slopes(const Memory& given, Channels own, Index first,
                                                               Index last, Scratch& scratch) {
    const Memory memory = given;
    for (Index patch = first; patch < last; ++patch) {
      const Spot corner = P::corner_of(patch);
      for (Index column = 0; column < P::out_block; column += lanes) {
        const auto read = [&](int i, int j) { return own.slope_at(memory, P::moved(corner, i, j), column); };
        transform<ResultSlopes>(read, scratch.slopes.writer(patch - first, column));
      }
    }
  }

  [[gnu::cold, gnu::noinline]] static void sum_plainly(const Memory& memory, Channels own, Index input, Index first,
                                                       Index last, Taps& taps) {
    for (auto& tap : taps) std::fill_n(tap, P::out_block, 0);
    for (Index result = 4 * first; result < 4 * last; ++result) {
      const Spot at = P::moved(P::corner_of(result / 4), result / 2 % 2, result % 2);
      if (!P::is_result(at)) continue;
      G::for_each_tap(P::phase, at, [&](Index pixel, Index tap) {
        const V x = simd::load_as<T, 1>(own.images(memory) + pixel * G::input_channels + own.input + input)[0];
        for (Index column = 0; column < P::out_block; column += lanes)
          simd::store<lanes>(taps[tap] + column,
                             multiply_add(x, own.slope_at(memory, at, column), simd::load<lanes>(taps[tap] + column)));
      });
    }
  }

  [[gnu::flatten]] static void finish(const Memory& memory, Channels own, Index input, const Taps& taps) {
    for (Index tap = 0; tap < 9; ++tap) {
      Finish::template finish<parts, blocks * P::in_block * 9 * P::out_block>(
          memory, taps[tap], (tap * G::inputs + own.input + input) * G::groups + own.group, own.output,
          std::min(P::out_block, G::outputs - own.output));
    }
  }

  static void multiply(const Memory& memory, Channels own, Index first, Index last, bool add, Scratch& scratch) {
    P::transform_pixels(own.images(memory), own.input, first, last, scratch.pixels);
    transform_slopes(memory, own, first, last, scratch);
    constexpr Index tiles = points * Product::tiles_for(P::in_block);
    Index tile = 0;
    const auto expect = [&](Prefetches& wanted) {
      for (Index next = last + tile * bundle / tiles; next < last + (tile + 1) * bundle / tiles; ++next) {
        P::expect_pixels(own.images(memory) + own.input, next, wanted);
        for (int k = 0; k < 4; ++k) {
          const Index pixel = G::output_pixel(P::phase, P::moved(P::corner_of(next), k / 2, k % 2));
          for (Index column = 0; column < P::out_block;
               column += Prefetches::piece_bytes / Index{sizeof *own.slopes(memory)})
            wanted.add(own.slopes(memory), pixel * G::output_channels + own.output + column);
        }
      }
      ++tile;
    };
    for (int point = 0; point < points; ++point)
      Product::multiply(scratch.pixels.at[point], scratch.slopes.at[point], P::in_block, last - first,
                        scratch.sums.at[point], add, expect);
  }

  static void run(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = Memory::of(addresses);
    auto& scratch = *static_cast<Scratch*>(addresses[SlotCount + own_scratch]);
    for (; unit < last_unit; ++unit) {
      const Channels own(unit % blocks);
      const Index first = unit / blocks * P::count / parts;
      const Index last = (unit / blocks + 1) * P::count / parts;
      for (Index patch = first; patch < last; patch += bundle)
        multiply(memory, own, patch, std::min(patch + bundle, last), patch > first, scratch);

      for (Index input = 0; input < own.inputs(); ++input) {
        alignas(cache_line) Taps alone;
        Taps& taps =
            parts == 1 ? alone : static_cast<Taps*>(addresses[SlotCount + common_scratch])[unit * P::in_block + input];
        V zeros = 0;
        for (Index column = 0; column < P::out_block; column += lanes) {
          transform<WeightSlopes>(scratch.sums.reader(input, column), [&](int i, int j, V slope) {
            simd::store<lanes>(taps[3 * i + j] + column, slope);
            zeros = zeros + slope * 0;
          });
        }
        if (!P::were_finite(zeros)) sum_plainly(memory, own, input, first, last, taps);
        if constexpr (parts == 1) finish(memory, own, input, taps);
      }
    }
  }

  static void join_parts(void* const* addresses, Index block, Index last_block) {
    const auto memory = Memory::of(addresses);
    const auto* const taps = static_cast<const Taps*>(addresses[SlotCount + common_scratch]);
    for (; block < last_block; ++block) {
      const Channels own(block);
      for (Index input = 0; input < own.inputs(); ++input)
        finish(memory, own, input, taps[block * P::in_block + input]);
    }
  }

 public:
  static constexpr Entry entry() {
    Entry whole{{run, parts * blocks, G::places * G::output_channels * 2 * G::inputs}, sizeof(Scratch)};
    if constexpr (parts > 1) {
      whole.common_bytes = round_up(parts * blocks * P::in_block * Index{sizeof(Taps)}, cache_line);
      whole.sequel = {join_parts, blocks, 9 * G::inputs * G::output_channels * (parts + Finish::steps)};
    }
    return whole;
  }
};

}  // namespace weft::detail::cpu::winograd
