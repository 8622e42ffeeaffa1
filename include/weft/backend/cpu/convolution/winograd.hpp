// The CPU kernels of a 3 x 3 convolution with a stride of 1, by Winograd's method. They work on blocks of channels and
// patches that stay in the second-level cache, and transform each block as they come to it.
//
// The transforms add and subtract pixels, which can overflow, or spread a NaN or an infinity. So a result that is not
// finite is computed again as a plain sum.
#pragma once

#include <algorithm>
#include <cmath>

#include "weft/backend/cpu/convolution/geometry.hpp"
#include "weft/backend/cpu/convolution/winograd_transforms.hpp"
#include "weft/backend/cpu/product_kernel.hpp"
#include "weft/backend/cpu/tiled_product.hpp"

namespace weft::detail::cpu::winograd {

/// What both kernels share. `G` is a `Geometry`, and `T` the convolution's type.
template <class G, class T>
struct Patches {
  using Sum = Compute<T>;
  static constexpr int lanes = simd::lanes_for(sizeof(Sum));
  using V = simd::Lanes<Sum, lanes>;
  static constexpr auto phase = G::phase(0);

  /// With a dilation, a patch's pixels lie that far apart, and so many patches interleave.
  static constexpr Index along(const SlidingAxis& axis) { return ceil_div(axis.output, 2 * axis.spacing) * axis.spacing; }
  static constexpr Index down = along(G::y);
  static constexpr Index across = along(G::x);
  static constexpr Index count = G::images * G::z.output * down * across;

  static constexpr Index block_for(Index channels) { return round_up(even_part(channels, 256 / sizeof(Sum)), lanes); }
  static constexpr Index in_block = block_for(G::inputs);
  static constexpr Index out_block = block_for(G::outputs);
  static constexpr Index in_blocks = ceil_div(G::inputs, in_block);
  static constexpr Index out_blocks = ceil_div(G::outputs, out_block);

  /// With few channels or patches, the transforms would cost more than they save.
  static constexpr bool pays = G::phases == 1 && G::z.size == 1 && G::z.step == 1 && G::z.input == G::z.output && G::z.before == 0 && G::y.size == 3 &&
                               G::x.size == 3 && G::y.step == 1 && G::x.step == 1 && G::inputs >= 16 &&
                               G::outputs >= 16 && count >= 12 && points * count * 5 <= G::places * 9 * 4;

  /// One matrix for each point. Their sizes are odd in cache lines, so that the points do not compete for its sets.
  template <Index Rows, Index Columns>
  struct Matrices {
    alignas(cache_line) Sum at[points][round_up(Rows * Columns * sizeof(Sum), 2 * cache_line) / sizeof(Sum) + cache_line / sizeof(Sum)];

    WEFT_HOST_INLINE auto reader(Index row, Index column) const {
      return [=, this](int i, int j) { return simd::load<lanes>(&at[4 * i + j][row * Columns + column]); };
    }
    WEFT_HOST_INLINE auto writer(Index row, Index column) {
      return [=, this](int i, int j, V x) { simd::store<lanes>(&at[4 * i + j][row * Columns + column], x); };
    }
  };

  /// The first result of a patch.
  static Spot corner_of(Index patch) {
    const auto first = [](Index number, Index spacing) { return number / spacing * 2 * spacing + number % spacing; };
    const Index plane = patch / (down * across);
    return {plane / G::z.output, plane % G::z.output, first(patch / across % down, G::y.spacing), first(patch % across, G::x.spacing)};
  }

  static Spot moved(const Spot& at, Index i, Index j) { return {at.image, at.z, at.y + i * G::y.spacing, at.x + j * G::x.spacing}; }
  static bool is_result(const Spot& at) { return at.y < G::y.output && at.x < G::x.output; }
  static Index tap_at(int i, int j) { return G::y.tap(phase.y, i) * 3 + G::x.tap(phase.x, j); }

  /// One vector of `Channels`, from `channel` on. It is zero beyond them.
  template <Index Channels, Index Block, class S>
  WEFT_HOST_INLINE static V channels_at(const S* pixel, Index channel) {
    if constexpr (Channels % Block == 0) return simd::load_as<T, lanes>(pixel + channel);
    return simd::cast_to<T, S>(simd::load_up_to<lanes>(pixel + std::min(channel, Channels), Channels - channel));
  }

  /// Transforms the block of inputs from `channel` on, of the patches from `first` to `last`. `images` starts at a group.
  template <class S, class To>
  [[gnu::noinline, gnu::flatten]] static void transform_pixels(const S* images, Index channel, Index first, Index last, To& to) {
    for (Index patch = first; patch < last; ++patch) {
      Spot corner = corner_of(patch);
      corner.y += phase.y.origin;
      corner.x += phase.x.origin;
      const Index origin = G::input_pixel(corner);
      const auto each_vector = [&](bool is_inside) {
        for (Index column = 0; column < in_block; column += lanes) {
          const auto read = [&](int i, int j) {
            if (!is_inside && !(G::y.has(corner.y + i * G::y.spacing) && G::x.has(corner.x + j * G::x.spacing))) return V(0);
            const Index pixel = origin + i * G::y.spacing * G::x.input + j * G::x.spacing;
            return channels_at<G::inputs, in_block>(images + pixel * G::input_channels, channel + column);
          };
          transform<Pixels>(read, to.writer(patch - first, column));
        }
      };
      const Spot far = moved(corner, 3, 3);
      corner.y >= 0 && corner.x >= 0 && far.y < G::y.input && far.x < G::x.input ? each_vector(true) : each_vector(false);
    }
  }

  /// Lists the pixels of a patch that those above it and to its left have not read.
  template <class S>
  WEFT_HOST_INLINE static void expect_pixels(const S* images, Index patch, Prefetches& wanted) {
    const Index origin = G::input_pixel(corner_of(patch)) + phase.y.origin * G::x.input + phase.x.origin;
    for (Index i = 0; i < 4; ++i) {
      const Index pixel = origin + (2 + i / 2) * G::y.spacing * G::x.input + (2 + i % 2) * G::x.spacing;
      for (Index column = 0; column < in_block; column += Prefetches::piece_bytes / Index{sizeof(S)})
        wanted.add(images, pixel * G::input_channels + column);
    }
  }

  /// `zeros` has been given each result times 0.
  static bool were_finite(V zeros) { return !std::isnan(combine_lanes<Reduction::sum>(zeros)[0]); }
};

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
  static constexpr Index bundles_at_once = P::in_blocks == 1 ? 1 : even_part(bundles, std::max<Index>(room.block_bytes / (80 << 10), 4));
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

  static const auto* images_of(const Memory& memory, Index group) { return elements_of<LeftStep<Steps...>>(memory) + group * G::inputs; }

  static const Stored* weights_of(const Memory& memory, Index group) { return elements_of<RightStep<Steps...>>(memory) + group * G::outputs; }
  static Index row_of(Index tap, Index input) { return (tap * G::inputs + input) * G::output_channels; }

  [[gnu::noinline, gnu::flatten]] static void transform_weights(const Memory& memory, Outputs to, Index first_input, Scratch& scratch) {
    for (Index input = first_input; input < std::min(first_input + P::in_block, G::inputs); ++input) {
      for (Index column = 0; column < P::out_block; column += lanes) {
        const auto read = [&](int i, int j) {
          return P::template channels_at<G::outputs, P::out_block>(weights_of(memory, to.group) + row_of(P::tap_at(i, j), input), to.first + column);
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
          sum = multiply_add(x, P::template channels_at<G::outputs, P::out_block>(weights_of(memory, to.group) + row_of(tap, input), to.first + column), sum);
        }
      });
      simd::store<lanes>(results + column, sum);
    }
  }

  template <class Sums>
  [[gnu::noinline, gnu::flatten]] static void finish(const Memory& given, Outputs to, Index first, Index last, const Sums& sums) {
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

  /// Multiplies one bundle by the block of weights. Meanwhile it fetches what follows: the pixels of the bundle from
  /// `next_patch` on, a share of the next block of weights, and the results if they are due.
  static void multiply(const Memory& memory, Outputs to, Index input, Index number, Index turn, Index turns, Scratch& scratch) {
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
      Product::multiply(scratch.pixels.at[point], scratch.weights.at[point], count, std::min(P::in_block, G::inputs - input),
                        scratch.sums[turn].at[point], input > 0, expect);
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
    return {{run, G::groups * P::out_blocks * bundles, G::places * G::output_channels * (2 * G::inputs + Finish::steps)}, sizeof(Scratch)};
  }
};

/// The gradient of the weights. A unit of work is one block of inputs and outputs, summed over one part of the patches.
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
    const auto* images(const Memory& memory) const { return elements_of<LeftStep<Steps...>>(memory) + group * G::inputs; }
    const auto* slopes(const Memory& memory) const { return elements_of<RightStep<Steps...>>(memory) + group * G::outputs; }

    V slope_at(const Memory& memory, const Spot& at, Index column) const {
      if (!P::is_result(at)) return 0;
      return P::template channels_at<G::outputs, P::out_block>(slopes(memory) + G::output_pixel(P::phase, at) * G::output_channels, output + column);
    }
  };

  [[gnu::noinline, gnu::flatten]] static void transform_slopes(const Memory& given, Channels own, Index first, Index last, Scratch& scratch) {
    const Memory memory = given;
    for (Index patch = first; patch < last; ++patch) {
      const Spot corner = P::corner_of(patch);
      for (Index column = 0; column < P::out_block; column += lanes) {
        const auto read = [&](int i, int j) { return own.slope_at(memory, P::moved(corner, i, j), column); };
        transform<ResultSlopes>(read, scratch.slopes.writer(patch - first, column));
      }
    }
  }

  [[gnu::cold, gnu::noinline]] static void sum_plainly(const Memory& memory, Channels own, Index input, Index first, Index last, Taps& taps) {
    for (auto& tap : taps) std::fill_n(tap, P::out_block, 0);
    for (Index result = 4 * first; result < 4 * last; ++result) {
      const Spot at = P::moved(P::corner_of(result / 4), result / 2 % 2, result % 2);
      if (!P::is_result(at)) continue;
      G::for_each_tap(P::phase, at, [&](Index pixel, Index tap) {
        const V x = simd::load_as<T, 1>(own.images(memory) + pixel * G::input_channels + own.input + input)[0];
        for (Index column = 0; column < P::out_block; column += lanes)
          simd::store<lanes>(taps[tap] + column, multiply_add(x, own.slope_at(memory, at, column), simd::load<lanes>(taps[tap] + column)));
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
          for (Index column = 0; column < P::out_block; column += Prefetches::piece_bytes / Index{sizeof *own.slopes(memory)})
            wanted.add(own.slopes(memory), pixel * G::output_channels + own.output + column);
        }
      }
      ++tile;
    };
    for (int point = 0; point < points; ++point)
      Product::multiply(scratch.pixels.at[point], scratch.slopes.at[point], P::in_block, last - first, scratch.sums.at[point], add, expect);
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
        Taps& taps = parts == 1 ? alone : static_cast<Taps*>(addresses[SlotCount + common_scratch])[unit * P::in_block + input];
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
      for (Index input = 0; input < own.inputs(); ++input) finish(memory, own, input, taps[block * P::in_block + input]);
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
