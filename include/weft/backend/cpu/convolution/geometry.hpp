// Which pixels and taps meet in a convolution or a pooling.
//
// A transposed convolution with a stride is several plain ones, its phases: each makes every stride-th pixel of the
// result, from the taps that reach it. So every kernel here gathers, and none scatters.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>

#include "weft/ops/convolution.hpp"
#include "weft/simd/vector_width.hpp"

namespace weft::detail::cpu {

/// The taps of one phase along one axis. For its place `j`, the `n`th of them reads pixel
/// `j * step + origin + n * spacing`, and is tap `first_tap + n * tap_step` of the weights.
struct Reach {
  Index phase = 0;  ///< Place `j` is pixel `j * phases + phase` of the result.
  Index origin = 0;
  Index count = 0;
  Index first_tap = 0;
};

struct SlidingAxis {
  Index input;
  Index output;
  Index size;
  Index phases;
  Index places;  ///< Of the longest phase.
  Index step;
  Index spacing;
  Index tap_step;
  Index dilation;
  Index before;

  constexpr SlidingAxis(const Windows& windows, int axis, Index from, Index to, bool transposed)
      : input(from),
        output(to),
        size(windows.size[axis]),
        phases(transposed ? windows.stride[axis] : 1),
        places(ceil_div(to, phases)),
        step(transposed ? 1 : windows.stride[axis]),
        spacing(windows.dilation[axis] / std::gcd(phases, windows.dilation[axis])),
        tap_step(transposed ? -phases / std::gcd(phases, windows.dilation[axis]) : 1),
        dilation(windows.dilation[axis]),
        before(windows.before[axis]) {}

  constexpr Reach reach(Index phase) const {
    if (tap_step > 0) return {0, -before, size, 0};
    Reach found{phase};
    for (Index tap = size - 1; tap >= 0; --tap) {
      const Index distance = phase + before - tap * dilation;
      if (distance % phases == 0 && found.count++ == 0) found = {phase, distance / phases, 1, tap};
    }
    return found;
  }

  constexpr bool has(Index pixel) const { return static_cast<std::size_t>(pixel) < static_cast<std::size_t>(input); }
  constexpr Index pixel(const Reach& of, Index place, Index n = 0) const {
    return place * step + of.origin + n * spacing;
  }
  constexpr Index tap(const Reach& of, Index n) const { return of.first_tap + n * tap_step; }
};

/// One place of one phase, in one image.
struct Spot {
  Index image;
  Index z;
  Index y;
  Index x;
};

/// `Source` has the `windows`, the shapes of the `input` and the `output`, the `channels`, and whether it is
/// `transposed`.
template <class Source>
struct Geometry {
  static constexpr Index images = Source::input[0];
  static constexpr Index groups = Source::channels.groups;
  static constexpr Index inputs = Source::channels.inputs;
  static constexpr Index outputs = Source::channels.outputs;
  static constexpr Index input_channels = groups * inputs;
  static constexpr Index output_channels = groups * outputs;
  static constexpr SlidingAxis z{Source::windows, 0, Source::input[1], Source::output[1], Source::transposed};
  static constexpr SlidingAxis y{Source::windows, 1, Source::input[2], Source::output[2], Source::transposed};
  static constexpr SlidingAxis x{Source::windows, 2, Source::input[3], Source::output[3], Source::transposed};
  static constexpr Index taps = z.size * y.size * x.size;
  static constexpr Index phases = z.phases * y.phases * x.phases;
  static constexpr Index places = images * z.places * y.places * x.places;  ///< Of each phase.

  struct Phase {
    Reach z, y, x;

    constexpr Index taps() const { return z.count * y.count * x.count; }
  };

  static constexpr auto phase_table = [] {
    std::array<Phase, phases> table{};
    for (Index i = 0; i < phases; ++i)
      table[i] = {z.reach(i / (y.phases * x.phases)), y.reach(i / x.phases % y.phases), x.reach(i % x.phases)};
    return table;
  }();

  static constexpr Phase phase(Index number) { return phase_table[phases == 1 ? 0 : number]; }

  static constexpr Index most_taps() {
    Index most = 1;
    for (const Phase& each : phase_table) most = std::max(most, each.taps());
    return most;
  }

  static constexpr Spot spot(Index place) {
    const auto number = static_cast<std::size_t>(place);
    const auto digit = [&](std::size_t worth, std::size_t base) { return static_cast<Index>(number / worth % base); };
    return {static_cast<Index>(number / (z.places * y.places * x.places)), digit(y.places * x.places, z.places),
            digit(x.places, y.places), digit(1, x.places)};
  }

  /// The number of a pixel of the input. Its coordinates may be outside the image.
  static constexpr Index input_pixel(const Spot& at) {
    return ((at.image * z.input + at.z) * y.input + at.y) * x.input + at.x;
  }

  /// The number of the pixel of the result at a place, or -1 if its phase ends before that.
  static constexpr Index output_pixel(const Phase& of, const Spot& at) {
    const Spot to{at.image, at.z * z.phases + of.z.phase, at.y * y.phases + of.y.phase, at.x * x.phases + of.x.phase};
    if (phases > 1 && (to.z >= z.output || to.y >= y.output || to.x >= x.output)) return -1;
    return ((to.image * z.output + to.z) * y.output + to.y) * x.output + to.x;
  }

  /// Calls `f(pixel, tap)` for each row of the window at a place that is inside the image, with the number of the
  /// first pixel of that row of the image, and of the first tap of that row of the weights.
  template <class F>
  static void for_each_row(const Phase& of, const Spot& at, const F& f) {
    for (Index i = 0; i < of.z.count; ++i) {
      for (Index j = 0; j < of.y.count; ++j) {
        const Spot row{at.image, z.pixel(of.z, at.z, i), y.pixel(of.y, at.y, j), 0};
        if (z.has(row.z) && y.has(row.y)) f(input_pixel(row), (z.tap(of.z, i) * y.size + y.tap(of.y, j)) * x.size);
      }
    }
  }

  /// The same for each tap.
  template <class F>
  static void for_each_tap(const Phase& of, const Spot& at, const F& f) {
    for_each_row(of, at, [&](Index pixel, Index tap) {
      for (Index n = 0; n < of.x.count; ++n) {
        if (const Index column = x.pixel(of.x, at.x, n); x.has(column)) f(pixel + column, tap + x.tap(of.x, n));
      }
    });
  }
};

/// The `Source` of a `Geometry`, for the kernel `W` of an operation that slides over `Input` to make `Output`.
template <class W, class Input, class Output, Index Groups, bool Transposed = false>
struct SlidingOf {
  static constexpr Windows windows = W::op.windows;
  static constexpr Shape input = Input::shape;
  static constexpr Shape output = Output::shape;
  static constexpr Grouping channels{Groups, Input::shape[4] / Groups, Output::shape[4] / Groups};
  static constexpr bool transposed = Transposed;
};

}  // namespace weft::detail::cpu
