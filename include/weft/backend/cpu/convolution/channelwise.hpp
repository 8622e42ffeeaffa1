// The CPU kernels of a depthwise convolution, and of one whose groups are narrower than a vector. The lanes are channels,
// so no window is gathered: a strip of neighbouring pixels stays in registers while the taps go past.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/convolution/geometry.hpp"
#include "weft/backend/cpu/epilogue.hpp"
#include "weft/backend/cpu/matrices.hpp"
#include "weft/backend/cpu/blocking.hpp"

namespace weft::detail::cpu {

template <class G, int SlotCount, class... Steps>
class ChannelwiseKernels {
  static constexpr Index channels = G::output_channels;
  using Finish = Epilogue<channels, SlotCount, Steps...>;
  using Memory = typename Finish::Memory;
  using T = typename Finish::Type;
  using Sum = typename Finish::Sum;
  using Phase = typename G::Phase;
  static constexpr int lanes = simd::lanes_for(sizeof(Sum));
  using V = simd::Lanes<Sum, lanes>;
  static constexpr int inputs = static_cast<int>(G::inputs);
  static constexpr Index padded = round_up(channels, lanes);
  static constexpr Index strip = even_part(G::x.places, 8);
  static constexpr Index rows = G::places / G::x.places;

  /// Gives each lane the `Input` of its own group.
  template <int Input>
  struct OwnGroup {
    static constexpr int source(int lane) { return lane / inputs * inputs + Input; }
  };

  /// Calls `f(input, x)` for each input of a group, with that input of every group of `pixel`.
  template <int Input = 0, class F>
  WEFT_HOST_INLINE static void for_each_input(V pixel, const F& f) {
    f(Input, simd::shuffle<OwnGroup<Input>>(pixel, pixel));
    if constexpr (Input + 1 < inputs) for_each_input<Input + 1>(pixel, f);
  }

  /// Calls `f(tap, visit)` for each tap of a strip. `visit(g)` then calls `g(i, pixel)` for each place of the strip at
  /// which that tap is inside the image.
  template <int Count, class F>
  WEFT_HOST_INLINE static void for_each_tap(const Memory& memory, const Phase& phase, const Spot& at, Index channel, const F& f) {
    const auto* const images = elements_of<LeftStep<Steps...>>(memory) + channel;
    G::for_each_row(phase, at, [&](Index row, Index first_tap) {
      for (Index n = 0; n < phase.x.count; ++n) {
        const Index first = G::x.pixel(phase.x, at.x, n);
        f(first_tap + G::x.tap(phase.x, n), [&](const auto& g) {
          const auto visit = [&](bool is_inside) {
            WEFT_HOST_UNROLL
            for (Index i = 0; i < strip; ++i) {
              const Index column = first + i * G::x.step;
              if (is_inside || (G::x.has(column) && at.x + i < G::x.places))
                g(i, simd::load_as<T, lanes, Count>(images + (row + column) * channels));
            }
          };
          first >= 0 && first + (strip - 1) * G::x.step < G::x.input && at.x + strip <= G::x.places ? visit(true) : visit(false);
        });
      }
    });
  }

  /// A unit is one row of one phase.
  [[gnu::flatten]] static void convolve(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = Memory::of(addresses);
    Sum* const results = static_cast<Sum*>(addresses[SlotCount + own_scratch]);
    const auto* const weights = elements_of<RightStep<Steps...>>(memory);
    for (; unit < last_unit; ++unit) {
      const Phase phase = G::phase(unit % G::phases);
      for (Spot at = G::spot(unit / G::phases * G::x.places); at.x < G::x.places; at.x += strip) {
        simd::for_each_vector<lanes, channels>([&]<int Count>(Index channel) {
          V sums[strip];
          WEFT_HOST_UNROLL
          for (V& sum : sums) sum = 0;
          for_each_tap<Count>(memory, phase, at, channel, [&](Index tap, const auto& visit) {
            V factors[inputs];
            WEFT_HOST_UNROLL
            for (Index input = 0; input < inputs; ++input)
              factors[input] = simd::load_as<T, lanes, Count>(weights + (tap * inputs + input) * channels + channel);
            visit([&](Index i, V pixel) {
              for_each_input(pixel, [&](int input, V x) { sums[i] = multiply_add(x, factors[input], sums[i]); });
            });
          });
          WEFT_HOST_UNROLL
          for (Index i = 0; i < strip; ++i) simd::store<lanes>(results + i * padded + channel, sums[i]);
        });
        for (Index i = 0; i < strip && at.x + i < G::x.places; ++i) {
          if (const Index pixel = G::output_pixel(phase, {at.image, at.z, at.y, at.x + i}); pixel >= 0)
            Finish::finish(memory, results + i * padded, pixel, 0, channels);
        }
      }
    }
  }

  /// The gradient of the weights is summed in fixed parts of the rows, each of which is a unit.
  static constexpr Index parts = std::clamp<Index>(G::places / 1024, 1, std::min<Index>(rows, 16));
  static constexpr Index part_size = G::taps * inputs * padded;

  [[gnu::flatten]] static void sum_part(void* const* addresses, Index part, Index last_part) {
    const auto memory = Memory::of(addresses);
    const auto* const all_slopes = elements_of<RightStep<Steps...>>(memory);
    Sum* totals = static_cast<Sum*>(addresses[SlotCount + common_scratch]) + part * part_size;
    for (; part < last_part; ++part, totals += part_size) {
      std::fill_n(totals, part_size, 0);
      for (Index row = part * rows / parts; row < (part + 1) * rows / parts; ++row) {
        for (Spot at = G::spot(row * G::x.places); at.x < G::x.places; at.x += strip) {
          simd::for_each_vector<lanes, channels>([&]<int Count>(Index channel) {
            V slopes[strip];
            WEFT_HOST_UNROLL
            for (Index i = 0; i < strip; ++i) {
              const Index pixel = row * G::x.places + std::min(at.x + i, G::x.places - 1);
              slopes[i] = simd::load_as<T, lanes, Count>(all_slopes + pixel * channels + channel);
            }
            for_each_tap<Count>(memory, G::phase(0), at, channel, [&](Index tap, const auto& visit) {
              V sums[inputs];
              WEFT_HOST_UNROLL
              for (V& sum : sums) sum = 0;
              visit([&](Index i, V pixel) {
                for_each_input(pixel, [&](int input, V x) { sums[input] = multiply_add(x, slopes[i], sums[input]); });
              });
              WEFT_HOST_UNROLL
              for (Index input = 0; input < inputs; ++input) {
                Sum* const total = totals + (tap * inputs + input) * padded + channel;
                simd::store<lanes>(total, simd::load<lanes>(total) + sums[input]);
              }
            });
          });
        }
      }
    }
  }

  [[gnu::flatten]] static void join_parts(void* const* addresses, Index row, Index last_row) {
    const auto memory = Memory::of(addresses);
    const Sum* const totals = static_cast<Sum*>(addresses[SlotCount + common_scratch]);
    for (; row < last_row; ++row) Finish::template finish<parts, part_size>(memory, totals + row * padded, row, 0, channels);
  }

  static constexpr Index cost = G::places * channels * (G::taps * inputs + G::phases * Finish::steps);

 public:
  static constexpr bool fits = G::groups > 1 && G::inputs == G::outputs && lanes % G::inputs == 0 && (inputs < lanes || inputs == 1);

  static constexpr Entry convolution() {
    return {{convolve, rows * G::phases, cost}, round_up(strip * padded * Index{sizeof(Sum)}, cache_line)};
  }

  static constexpr Entry weight_gradient() {
    return {{sum_part, parts, cost}, 0, round_up(parts * part_size * Index{sizeof(Sum)}, cache_line),
            {join_parts, G::taps * inputs, part_size * (parts + Finish::steps)}};
  }
};

}  // namespace weft::detail::cpu
