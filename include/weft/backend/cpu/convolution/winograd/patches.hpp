// What the CPU kernels of a 3 x 3 convolution with a stride of 1 share. They use Winograd's method, on blocks of
// channels and patches that stay in the second-level cache, and transform each block as they come to it.
//
// The transforms add and subtract pixels, which can overflow, or spread a NaN or an infinity. So a result that is not
// finite is computed again as a plain sum.
#pragma once

#include <algorithm>
#include <cmath>

#include "weft/backend/cpu/blocking.hpp"
#include "weft/backend/cpu/convolution/geometry.hpp"
#include "weft/backend/cpu/convolution/winograd/transforms.hpp"
#include "weft/simd/combine.hpp"

namespace weft::detail::cpu::winograd {

/// `G` is a `Geometry`, and `T` the convolution's type.
template <class G, class T>
struct Patches {
  using Sum = Compute<T>;
  static constexpr int lanes = simd::lanes_for(sizeof(Sum));
  using V = simd::Lanes<Sum, lanes>;
  static constexpr auto phase = G::phase(0);

  /// With a dilation, a patch's pixels lie that far apart, and so many patches interleave.
  static constexpr Index along(const SlidingAxis& axis) {
    return ceil_div(axis.output, 2 * axis.spacing) * axis.spacing;
  }
  static constexpr Index down = along(G::y);
  static constexpr Index across = along(G::x);
  static constexpr Index count = G::images * G::z.output * down * across;

  static constexpr Index block_for(Index channels) {
    constexpr Index usual = 256 / sizeof(Sum);
    return round_up(4 * channels <= 5 * usual ? channels : even_part(channels, usual), lanes);
  }
  static constexpr Index in_block = block_for(G::inputs);
  static constexpr Index out_block = block_for(G::outputs);
  static constexpr Index in_blocks = ceil_div(G::inputs, in_block);
  static constexpr Index out_blocks = ceil_div(G::outputs, out_block);

  /// With few channels or patches, the transforms would cost more than they save.
  static constexpr bool pays = G::phases == 1 && G::z.size == 1 && G::z.step == 1 && G::z.input == G::z.output &&
                               G::z.before == 0 && G::y.size == 3 && G::x.size == 3 && G::y.step == 1 &&
                               G::x.step == 1 && G::inputs >= 16 && G::outputs >= 16 && count >= 12 &&
                               points * count * 5 <= G::places * 9 * 4;

  /// One matrix for each point. Their sizes are odd in cache lines, so that the points do not compete for its sets.
  template <Index Rows, Index Columns>
  struct Matrices {
    alignas(cache_line)
        Sum at[points][round_up(Rows * Columns * sizeof(Sum), 2 * cache_line) / sizeof(Sum) + cache_line / sizeof(Sum)];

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
    return {plane / G::z.output, plane % G::z.output, first(patch / across % down, G::y.spacing),
            first(patch % across, G::x.spacing)};
  }

  static Spot moved(const Spot& at, Index i, Index j) {
    return {at.image, at.z, at.y + i * G::y.spacing, at.x + j * G::x.spacing};
  }
  static bool is_result(const Spot& at) { return at.y < G::y.output && at.x < G::x.output; }
  static Index tap_at(int i, int j) { return G::y.tap(phase.y, i) * 3 + G::x.tap(phase.x, j); }

  /// One vector of `Channels`, from `channel` on. It is zero beyond them.
  template <Index Channels, Index Block, class S>
  WEFT_HOST_INLINE static V channels_at(const S* pixel, Index channel) {
    if constexpr (Channels % Block == 0) return simd::load_as<T, lanes>(pixel + channel);
    return simd::cast_to<T, S>(simd::load_up_to<lanes>(pixel + std::min(channel, Channels), Channels - channel));
  }

  /// Transforms the block of inputs from `channel` on, of the patches from `first` to `last`. `images` starts at a
  /// group.
  template <class S, class To>
  [[gnu::noinline, gnu::flatten]] static void transform_pixels(const S* images, Index channel, Index first, Index last,
                                                               To& to) {
    for (Index patch = first; patch < last; ++patch) {
      Spot corner = corner_of(patch);
      corner.y += phase.y.origin;
      corner.x += phase.x.origin;
      const Index origin = G::input_pixel(corner);
      const auto each_vector = [&](bool is_inside) {
        for (Index column = 0; column < in_block; column += lanes) {
          const auto read = [&](int i, int j) {
            if (!is_inside && !(G::y.has(corner.y + i * G::y.spacing) && G::x.has(corner.x + j * G::x.spacing)))
              return V(0);
            const Index pixel = origin + i * G::y.spacing * G::x.input + j * G::x.spacing;
            return channels_at<G::inputs, in_block>(images + pixel * G::input_channels, channel + column);
          };
          transform<Pixels>(read, to.writer(patch - first, column));
        }
      };
      const Spot far = moved(corner, 3, 3);
      corner.y >= 0 && corner.x >= 0 && far.y < G::y.input&& far.x < G::x.input ? each_vector(true)
                                                                                : each_vector(false);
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

  /// `zeros` is the sum of each result times 0, which is NaN exactly if one of them was not finite.
  static bool were_finite(V zeros) { return !std::isnan(combine_lanes<Reduction::sum>(zeros)[0]); }
};

}  // namespace weft::detail::cpu::winograd
