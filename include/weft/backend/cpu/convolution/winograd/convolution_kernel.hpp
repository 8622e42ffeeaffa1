// The CPU kernel of a 3 x 3 convolution, by Winograd's method.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/convolution/winograd/patches.hpp"
#include "weft/backend/cpu/epilogue.hpp"
#include "weft/backend/cpu/matrices.hpp"
#include "weft/backend/cpu/tiled_product.hpp"

namespace weft::detail::cpu::winograd {

/// A unit of work is one bundle of patches, for one block of the outputs of one group.
template <class G, int SlotCount, class... Steps>
class Kernel {
  using Finish = Epilogue<G::outputs, SlotCount, Steps...>;
  using Memory = typename Finish::Memory;
  using T = typename Finish::Type;
  using P = Patches<G, T>;
  using Sum = typename P::Sum;
  using V = typename P::V;
  using Stored = typename RightStep<Steps...>::Type;
  static constexpr int lanes = P::lanes;
  static constexpr Index granule = even_part(P::count, 12);
  static constexpr Index bundle = std::min(2 * granule, round_up(P::count, granule));
  static constexpr Index bundles = ceil_div(P::count, bundle);
  /// A block of weights is transformed once for this many bundles, whose sums wait for the other blocks of inputs.
  static constexpr Index bundles_at_once =
      P::in_blocks == 1 ? 1 : even_part(bundles, std::max<Index>(room.block_bytes / (80 << 10), 4));
  using Product = TiledProduct<Sum, granule, P::out_block, P::in_block, 1>;

  struct Scratch {
    typename P::template Matrices<P::in_block, P::out_block> weights;
    typename P::template Matrices<bundle, P::in_block> pixels;
    typename P::template Matrices<bundle, P::out_block> sums[bundles_at_once];
  };

  /// Which group, and which of its outputs.
  struct Outputs {
    Index group;
    Index first;
  };

  static const auto* images_of(const Memory& memory, Index group) {
    return elements_of<LeftStep<Steps...>>(memory) + group * G::inputs;
  }

  static const Stored* weights_of(const Memory& memory, Index group) {
    return elements_of<RightStep<Steps...>>(memory) + group * G::outputs;
  }
  static Index row_of(Index tap, Index input) { return (tap * G::inputs + input) * G::output_channels; }

  [[gnu::noinline, gnu::flatten]] static void transform_weights(const Memory& memory, Outputs to, Index first_input,
                                                                Scratch& scratch) {
    for (Index input = first_input; input < std::min(first_input + P::in_block, G::inputs); ++input) {
      for (Index column = 0; column < P::out_block; column += lanes) {
        const auto read = [&](int i, int j) {
          return P::template channels_at<G::outputs, P::out_block>(
              weights_of(memory, to.group) + row_of(P::tap_at(i, j), input), to.first + column);
        };
        transform<Weights>(read, scratch.weights.writer(input - first_input, column));
      }
    }
  }

  [[gnu::cold, gnu::noinline]] static void sum_plainly(const Memory& memory, Outputs to, const Spot& at, Sum* results) {
    for (Index column = 0; column < P::out_block; column += lanes) {
      V sum = 0;
      G::for_each_tap(P::phase, at, [&](Index pixel, Index tap) {
        for (Index input = 0; input < G::inputs; ++input) {
          const V x = simd::load_as<T, 1>(images_of(memory, to.group) + pixel * G::input_channels + input)[0];
          sum = multiply_add(x,
                             P::template channels_at<G::outputs, P::out_block>(
                                 weights_of(memory, to.group) + row_of(tap, input), to.first + column),
                             sum);
        }
      });
      simd::store<lanes>(results + column, sum);
    }
  }

  template <class Sums>
  [[gnu::noinline, gnu::flatten]] static void finish(const Memory& given, Outputs to, Index first, Index last,
                                                     const Sums& sums) {
    const Memory memory = given;
    for (Index patch = first; patch < last; ++patch) {
      alignas(cache_line) Sum results[4][P::out_block];
      V zeros = 0;
      for (Index column = 0; column < P::out_block; column += lanes) {
        V own = 0;
        transform<Results>(sums.reader(patch - first, column), [&](int i, int j, V result) {
          simd::store<lanes>(results[2 * i + j] + column, result);
          own = multiply_add(result, 0, own);
        });
        zeros = zeros + own;
      }
      const bool is_finite = P::were_finite(zeros);
      const Spot corner = P::corner_of(patch);
      for (int i = 0; i < 4; ++i) {
        const Spot at = P::moved(corner, i / 2, i % 2);
        if (!P::is_result(at)) continue;
        if (!is_finite) sum_plainly(given, to, at, results[i]);
        Finish::finish(memory, results[i], G::output_pixel(P::phase, at) * G::groups + to.group, to.first,
                       std::min(P::out_block, G::outputs - to.first));
      }
    }
  }

  /// Multiplies one bundle by the block of weights. Meanwhile it fetches what follows: the pixels of the next
  /// bundle, a share of the next block of weights, and the results if they are due.
  static void multiply(const Memory& memory, Outputs to, Index input, Index number, Index turn, Index turns,
                       Scratch& scratch) {
    const Index first = number * bundle;
    const Index count = std::min(bundle, P::count - first);
    P::transform_pixels(images_of(memory, to.group), input, first, first + count, scratch.pixels);

    const bool is_last = input + P::in_block >= G::inputs;
    const Index next_input = is_last ? 0 : input + P::in_block;
    const bool goes_back = turn + 1 == turns && !is_last;
    const auto* const next_images = images_of(memory, to.group) + (turn + 1 == turns ? next_input : input);
    const Index next_patch = (goes_back ? number - turn : number + 1) * bundle;
    const Index next_output = to.first + (is_last && number + turns - turn >= bundles ? P::out_block : 0);
    constexpr Index tiles = points * Product::tiles_for(bundle);
    Index tile = 0;
    const auto expect = [&](Prefetches& wanted) {
      for (Index i = tile * bundle / tiles; i < (tile + 1) * bundle / tiles; ++i) {
        P::expect_pixels(next_images, next_patch + i, wanted);
        for (int k = 0; is_last && k < 4; ++k) {
          const Index pixel = G::output_pixel(P::phase, P::moved(P::corner_of(first + i), k / 2, k % 2));
          Finish::template expect<P::out_block>(memory, pixel * G::groups + to.group, to.first, wanted);
        }
      }
      constexpr Index share = P::in_blocks > 1 ? ceil_div(9 * P::in_block, bundles_at_once * tiles) : 0;
      for (Index row = (turn * tiles + tile) * share, end = std::min(row + share, 9 * P::in_block); row < end; ++row) {
        for (Index column = 0; column < P::out_block; column += Prefetches::piece_bytes / Index{sizeof(Stored)})
          wanted.add(weights_of(memory, to.group), row_of(row % 9, next_input + row / 9) + next_output + column);
      }
      ++tile;
    };
    for (int point = 0; point < points; ++point) {
      Product::multiply(scratch.pixels.at[point], scratch.weights.at[point], count,
                        std::min(P::in_block, G::inputs - input), scratch.sums[turn].at[point], input > 0, expect);
    }
    if (is_last) finish(memory, to, first, first + count, scratch.sums[turn]);
  }

  static void run(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = Memory::of(addresses);
    auto& scratch = *static_cast<Scratch*>(addresses[SlotCount + own_scratch]);
    scratch.pixels = {};  // The last bundle leaves rows over, which must not be slow numbers.
    for (const Index first_unit = unit; unit < last_unit;) {
      const Outputs to{unit / (bundles * P::out_blocks), unit / bundles % P::out_blocks * P::out_block};
      const Index first = unit % bundles;
      const Index turns = std::min({last_unit - unit, bundles - first, bundles_at_once});
      for (Index input = 0; input < G::inputs; input += P::in_block) {
        if (P::in_blocks > 1 || first == 0 || unit == first_unit) transform_weights(memory, to, input, scratch);
        for (Index turn = 0; turn < turns; ++turn) multiply(memory, to, input, first + turn, turn, turns, scratch);
      }
      unit += turns;
    }
  }

 public:
  static constexpr Entry entry() {
    return {
        {run, G::groups * P::out_blocks * bundles, G::places * G::output_channels * (2 * G::inputs + Finish::steps)},
        sizeof(Scratch)};
  }
};

}  // namespace weft::detail::cpu::winograd
