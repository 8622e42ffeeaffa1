// The CPU kernels of a convolution whose groups have too few channels to repay gathering windows, such as a depthwise
// one.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/convolution/strip.hpp"
#include "weft/backend/cpu/epilogue.hpp"
#include "weft/backend/cpu/matrices.hpp"

namespace weft::detail::cpu {

template <class G, int SlotCount, class... Steps>
class StripKernels {
  static constexpr Index channels = G::output_channels;
  using Finish = Epilogue<channels, SlotCount, Steps...>;
  using Memory = typename Finish::Memory;
  using T = typename Finish::Type;
  using Sum = typename Finish::Sum;
  using S = Strip<G, T, typename LeftStep<Steps...>::Type>;
  using V = typename S::V;
  static constexpr int lanes = S::lanes;
  static constexpr Index rows = G::places / G::x.places;

  struct Scratch {
    S strip;
    /// A whole vector can be stored from any channel on.
    alignas(cache_line) Sum results[S::places][round_up(channels + lanes - 1, lanes)];
  };

  static Scratch& scratch_of(void* const* addresses) {
    return *static_cast<Scratch*>(addresses[SlotCount + own_scratch]);
  }

  template <int Places>
  static void convolve_strip(const Memory& memory, const typename G::Phase& phase, const Spot& at, Scratch& scratch) {
    const auto* const weights = elements_of<RightStep<Steps...>>(memory);
    scratch.strip.move_to(elements_of<LeftStep<Steps...>>(memory), phase, at);
    S::for_each_vector([&]<int Count>(Index vector, Index channel) {
      scratch.strip.fetch_next(vector);
      if constexpr (G::phases == 1)
        Finish::template prefetch<Places * Count>(memory, G::output_pixel(phase, at), channel * Places);
      V sums[Places];
      WEFT_HOST_UNROLL
      for (V& sum : sums) sum = 0;
      scratch.strip.template for_each_run<Places, Count>(channel, [&](Index row, const auto& visit) {
        V factors[S::taps];
        WEFT_HOST_UNROLL
        for (Index tap = 0; tap < S::taps; ++tap)
          factors[tap] = simd::in_register(
              simd::load_as<T, lanes, Count>(weights + (row + tap * S::tap_rows) * channels + channel));
        visit([&](Index place, Index tap, V x) { sums[place] = multiply_add(x, factors[tap], sums[place]); });
      });
      WEFT_HOST_UNROLL
      for (Index i = 0; i < Places; ++i) simd::store<lanes>(scratch.results[i] + channel, sums[i]);
    });
  }

  /// A unit is one row of one phase.
  [[gnu::flatten]] static void convolve(void* const* addresses, Index unit, Index last_unit) {
    const auto memory = Memory::of(addresses);
    Scratch& scratch = scratch_of(addresses);
    scratch.strip.start();
    for (; unit < last_unit; ++unit) {
      const auto phase = G::phase(unit % G::phases);
      for (Spot at = G::spot(unit / G::phases * G::x.places); at.x < G::x.places; at.x += S::places) {
        const Index count = std::min<Index>(S::places, G::x.places - at.x);
        count == S::places ? convolve_strip<S::places>(memory, phase, at, scratch)
                           : convolve_strip<(G::x.places - 1) % S::places + 1>(memory, phase, at, scratch);
        for (Index i = 0; i < count; ++i) {
          if (const Index pixel = G::output_pixel(phase, {at.image, at.z, at.y, at.x + i}); pixel >= 0)
            Finish::finish(memory, scratch.results[i], pixel, 0, channels);
        }
      }
    }
  }

  /// The gradient of the weights is summed in fixed parts of the rows, each of which is a unit. A part has a whole
  /// vector for each vector of outputs and each row of the weights.
  static constexpr Index parts = std::clamp<Index>(G::places / 1024, 1, std::min<Index>(rows, 16));
  static constexpr Index weight_rows = G::taps * G::inputs;
  static constexpr Index part_size = S::vectors * weight_rows * lanes;

  template <int Places>
  static void sum_strip(const Memory& memory, Index place, S& strip, Sum* totals) {
    const auto* const given = elements_of<RightStep<Steps...>>(memory) + place * channels;
    strip.move_to(elements_of<LeftStep<Steps...>>(memory), G::phase(0), G::spot(place));
    S::for_each_vector([&]<int Count>(Index vector, Index channel) {
      strip.fetch_next(vector);
      V slopes[Places];
      WEFT_HOST_UNROLL
      for (Index i = 0; i < Places; ++i) {
        fetch<Soon::read>(given, (channels + channel) * Places + i * Count);
        slopes[i] = simd::load_as<T, lanes, Count>(given + i * channels + channel);
      }
      strip.template for_each_run<Places, Count>(channel, [&](Index row, const auto& visit) {
        V sums[S::taps];
        WEFT_HOST_UNROLL
        for (V& sum : sums) sum = 0;
        visit([&](Index i, Index tap, V x) { sums[tap] = multiply_add(x, slopes[i], sums[tap]); });
        WEFT_HOST_UNROLL
        for (Index tap = 0; tap < S::taps; ++tap) {
          Sum* const total = totals + (vector * weight_rows + row + tap * S::tap_rows) * lanes;
          simd::store<lanes>(total, simd::load<lanes>(total) + sums[tap]);
        }
      });
    });
  }

  [[gnu::flatten]] static void sum_part(void* const* addresses, Index part, Index last_part) {
    const auto memory = Memory::of(addresses);
    S& strip = scratch_of(addresses).strip;
    strip.start();
    for (; part < last_part; ++part) {
      Sum* const totals = static_cast<Sum*>(addresses[SlotCount + common_scratch]) + part * part_size;
      std::fill_n(totals, part_size, 0);
      for (Index row = part * rows / parts; row < (part + 1) * rows / parts; ++row) {
        simd::for_each_vector<S::places, G::x.places>(
            [&]<int Places>(Index x) { sum_strip<Places>(memory, row * G::x.places + x, strip, totals); });
      }
    }
  }

  [[gnu::flatten]] static void join_parts(void* const* addresses, Index row, Index last_row) {
    const auto memory = Memory::of(addresses);
    const Sum* const totals = static_cast<Sum*>(addresses[SlotCount + common_scratch]);
    Sum* const results = scratch_of(addresses).results[0];
    for (; row < last_row; ++row) {
      S::for_each_vector([&]<int /*Count*/>(Index vector, Index channel) {
        V sum = 0;
        for (Index part = 0; part < parts; ++part)
          sum = sum + simd::load<lanes>(totals + part * part_size + (vector * weight_rows + row) * lanes);
        simd::store<lanes>(results + channel, sum);
      });
      Finish::finish(memory, results, row, 0, channels);
    }
  }

  static constexpr Index cost = G::places * channels * (weight_rows + G::phases * Finish::steps);

 public:
  /// A short strip would wait for the latency of its sums.
  static constexpr bool fits = S::packs_groups || (S::places >= 4 && (G::outputs <= 2 * lanes || G::inputs <= 4));

  static constexpr Entry convolution() { return {{convolve, rows * G::phases, cost}, sizeof(Scratch)}; }

  static constexpr Entry weight_gradient() {
    return {{sum_part, parts, cost},
            sizeof(Scratch),
            round_up(parts * part_size * Index{sizeof(Sum)}, cache_line),
            {join_parts, weight_rows, part_size * (parts + Finish::steps)}};
  }
};

}  // namespace weft::detail::cpu
