// A strip of neighbouring places of a convolution, whose sums stay in registers while the taps go past. The lanes are
// output channels. No window is copied: the strip only lists where its pixels are.
//
// These loops rely on their callers' `flatten`, which g++ does not carry through a function that is marked to be
// inlined.
#pragma once

#include <algorithm>
#include <numeric>

#include "weft/backend/cpu/convolution/geometry.hpp"
#include "weft/backend/cpu/lookahead.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail::cpu {

/// `G` is a `Geometry`, `T` the convolution's type, and `Stored` that of the images. It lies in scratch memory, and is
/// never constructed.
template <class G, class T, class Stored>
class Strip {
 public:
  static constexpr int lanes = simd::lanes_for(sizeof(Compute<T>));
  using V = simd::Lanes<Compute<T>, lanes>;
  /// The last strip of a row may have fewer.
  static constexpr int places = static_cast<int>(even_part(G::x.places, 8));
  /// Whether a vector holds several groups. Otherwise all its lanes read the same input.
  static constexpr bool packs_groups =
      G::groups > 1 && G::inputs <= G::outputs&& G::outputs < lanes&& lanes % G::outputs == 0;
  static constexpr Index vectors =
      packs_groups ? ceil_div(G::output_channels, lanes) : G::groups * ceil_div(G::outputs, lanes);

  /// A run is so many neighbouring taps. Where they read mostly the same pixels, each is loaded once for all of them.
  static constexpr Index taps = [] {
    Index most = G::x.phases == 1 && G::x.step <= 2 && G::x.spacing <= 2 ? 7 : 1;
    while (G::x.size % most != 0) --most;
    return most;
  }();
  /// How far apart the rows of the weights are for those taps.
  static constexpr Index tap_rows = G::x.tap_step * G::inputs;

  void start() { std::fill_n(padding_, G::input_channels, Stored{}); }

  /// Lists the runs of the strip that begins at a place.
  void move_to(const Stored* images, const typename G::Phase& phase, const Spot& at) {
    count_ = 0;
    G::for_each_row(phase, at, [&](Index row, Index first_tap) {
      for (Index n = 0; n < phase.x.count; n += taps) {
        Run& run = runs_[count_++];
        run.weight_row = (first_tap + G::x.tap(phase.x, n)) * G::inputs;
        WEFT_HOST_UNROLL
        for (Index i = 0; i < pixels_for<places>; ++i) {
          const Index column = G::x.pixel(phase.x, at.x, n) + i * unit;
          run.pixels[i] = G::x.has(column) ? images + (row + column) * G::input_channels : padding_;
        }
      }
    });
    const Spot next{at.image, G::z.pixel(phase.z, at.z, phase.z.count - 1),
                    G::y.pixel(phase.y, at.y, phase.y.count - 1),
                    G::x.pixel(phase.x, at.x + places, phase.x.count - 1)};
    next_ = address_of(images, G::input_pixel(next) * G::input_channels);
  }

  /// Calls `f<Count>(vector, channel)` for each vector of outputs, in order.
  template <class F>
  static void for_each_vector(const F& f) {
    constexpr Index run = packs_groups ? G::output_channels : G::outputs;
    Index vector = 0;
    for (Index first = 0; first < G::output_channels; first += run)
      simd::for_each_vector<lanes, run>(
          [&]<int Count>(Index channel) { f.template operator()<Count>(vector++, first + channel); });
  }

  /// Calls `f(row, visit)` for each input of each run, with the row of the weights for its first tap. `visit(g)` then
  /// calls `g(place, tap, x)` for each of the `Places` and `taps`.
  template <int Places, int Count, class F>
  void for_each_run(Index channel, const F& f) const {
    Index first_input = G::inputs == G::outputs && packs_groups ? channel : channel / G::outputs * G::inputs;
    for (const Run* run = runs_; run < runs_ + count_; ++run) {
      for_each_input<Count>([&](Index input, const auto& read) {
        // Otherwise g++ keeps every pixel for the next input, and spills the sums.
        if constexpr (packs_groups && G::inputs > 1) asm volatile("" : "+r"(first_input));
        f(run->weight_row + input, [&](const auto& g) {
          WEFT_HOST_UNROLL
          for (Index i = 0; i < pixels_for<Places>; ++i)
            meet<Places>(i, simd::in_register(read(run->pixels[i] + first_input)), g);
        });
      });
    }
  }

  /// Asks for one vector's share of the pixels that the next strip is the first to read.
  void fetch_next(Index vector) const {
    constexpr Index share =
        ceil_div(places * G::x.step * G::input_channels * Index{sizeof(Stored)}, vectors * cache_line);
    WEFT_HOST_UNROLL
    for (Index i = 0; i < share; ++i) fetch<Soon::read>(next_, (vector * share + i) * cache_line);
  }

 private:
  /// The distance between the pixels of a run.
  static constexpr Index unit = taps == 1 ? G::x.step : std::gcd(G::x.step, G::x.spacing);
  template <int Places>
  static constexpr Index pixels_for = ((Places - 1) * G::x.step + (taps - 1) * G::x.spacing) / unit + 1;

  struct Run {
    Index weight_row;
    const Stored* pixels[pixels_for<places>];
  };

  template <int Input>
  struct OwnGroup {
    static constexpr int source(int lane) { return static_cast<int>(lane / G::outputs * G::inputs) + Input; }
  };

  /// Calls `f(input, read)` for each input of a group. `read(pixel)` gives each lane that input of its own group.
  template <int Count, int Input = 0, class F>
  static void for_each_input(const F& f) {
    if constexpr (packs_groups) {
      f(Input, [](const Stored* pixel) {
        const V x = simd::load_as<T, lanes, Count / G::outputs * G::inputs>(pixel);
        return simd::shuffle<OwnGroup<Input>>(x, x);
      });
      if constexpr (Input + 1 < G::inputs) for_each_input<Count, Input + 1>(f);
    } else {
      for (Index input = 0; input < G::inputs; ++input)
        f(input, [input](const Stored* pixel) { return V(simd::load_as<T, 1>(pixel + input)[0]); });
    }
  }

  /// Takes one pixel of a run to the places and taps that meet there.
  template <int Places, class F>
  static void meet(Index pixel, V x, const F& f) {
    WEFT_HOST_UNROLL
    for (Index tap = 0; tap < taps; ++tap) {
      const Index distance = pixel * unit - tap * G::x.spacing;
      if (distance >= 0 && distance % G::x.step == 0 && distance / G::x.step < Places) f(distance / G::x.step, tap, x);
    }
  }

  alignas(cache_line) Stored padding_[G::input_channels];
  Run runs_[G::most_taps() / taps];
  Index count_;
  const char* next_;
};

}  // namespace weft::detail::cpu
