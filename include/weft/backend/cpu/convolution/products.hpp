// A convolution as a problem for the product kernel. Its windows are gathered into the cache a few at a time, as tiles
// need them, and are never stored whole. `G` is a `Geometry`.
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>

#include "weft/backend/cpu/convolution/geometry.hpp"
#include "weft/backend/cpu/product_kernel.hpp"

namespace weft::detail::cpu {

/// Copies windows into rows that are `Pitch` apart. A row has the taps of one phase, each with the channels of one
/// group.
template <class G, class T, Index Pitch, Index MostWindows>
class WindowGatherer {
  static constexpr int lanes = simd::lanes_for(sizeof(T));
  using Raw = simd::Vector<simd::Stored<T>, lanes>;
  /// Whether a row of a window is one run of memory. Otherwise each tap is.
  static constexpr bool joins_taps = G::groups == 1 && G::x.spacing == 1;

 public:
  /// Copies `count` elements, from element `k` on, of each of the `windows` from place `first` on.
  [[gnu::noinline, gnu::flatten]] static void gather(const T* images, Index phase_number, Index first, Index windows,
                                                     Index k, Index count, T* to) {
    const auto phase = G::phase(phase_number);
    Spot corners[MostWindows];
    for (Index i = 0; i < windows; ++i) {
      const Spot at = G::spot(first + i);
      corners[i] = {at.image, G::z.pixel(phase.z, at.z), G::y.pixel(phase.y, at.y), G::x.pixel(phase.x, at.x)};
    }
    const Index run_taps = joins_taps ? phase.x.count : 1;
    for (const Index end = k + count; k < end;) {
      const Index tap = k / (run_taps * G::inputs) * run_taps;
      const Index skipped = k - tap * G::inputs;
      const Index length = std::min(run_taps * G::inputs - skipped, end - k);
      const Spot shift{0, tap / (phase.y.count * phase.x.count) * G::z.spacing,
                       tap / phase.x.count % phase.y.count * G::y.spacing, tap % phase.x.count * G::x.spacing};
      for (Index i = 0; i < windows; ++i) {
        const Spot at{corners[i].image, corners[i].z + shift.z, corners[i].y + shift.y, corners[i].x + shift.x};
        const Index start = G::input_pixel(at) * G::input_channels + skipped;
        const bool has_row = G::z.has(at.z) && G::y.has(at.y);
        if (has_row && at.x >= 0 && at.x + run_taps <= G::x.input) {
          copy(images + start, length, to + i * Pitch);
          continue;
        }
        clear(length, to + i * Pitch);
        const Index low = std::max<Index>(-at.x * G::inputs - skipped, 0);
        const Index high = std::min((G::x.input - at.x) * G::inputs - skipped, length);
        if (joins_taps && has_row && low < high) copy(images + (start + low), high - low, to + i * Pitch + low);
      }
      k += length;
      to += length;
    }
  }

 private:
  /// These two fill their last vector with zeros, which the next run overwrites.
  WEFT_HOST_INLINE static void copy(const T* from, Index count, T* to) {
    Index i = 0;
    for (; i + lanes <= count; i += lanes) {
      fetch<Soon::later>(from, i + MostWindows * G::x.step * G::input_channels);  // For the next call.
      simd::store_bytes<sizeof(Raw)>(to + i, simd::load_bytes<sizeof(Raw), Raw>(from + i));
    }
    if (i < count)
      simd::store_bytes<sizeof(Raw)>(to + i, simd::load_some_bytes<Raw>(from + i, (count - i) * Index{sizeof(T)}));
  }

  WEFT_HOST_INLINE static void clear(Index count, T* to) {
    for (Index i = 0; i < count; i += lanes) simd::store_bytes<sizeof(Raw)>(to + i, Raw{});
  }
};

/// One group's columns of a matrix that has `G::output_channels`.
template <class G, class S, Index BatchesPerGroup = 1>
struct GroupColumns {
  using Stored = typename S::Type;
  static constexpr Index row_stride = G::output_channels;
  static constexpr Index column_stride = 1;
  static constexpr Index room = 0;

  template <int Count>
  WEFT_HOST_INLINE static const Stored* fetch(const Slots<Count>& slots, const Part& part, Stored* /*room*/ = nullptr) {
    return elements_of<S>(slots) + part.row * row_stride + part.batch / BatchesPerGroup % G::groups * G::outputs +
           part.column;
  }
};

/// The windows by the weights. There is a matrix for each section of the images, group and phase. Phases differ in
/// their work, so sections give each thread some of every phase.
template <class G, class... Steps>
struct WindowProduct {
  static constexpr Index sections = G::phases > 1 && G::places >= 1024 ? std::gcd(G::images, 4) : 1;
  static constexpr Index rows = G::places / sections;
  using Shape = ProductShape<DotOf<Steps...>, sections * G::groups * G::phases, rows, G::outputs,
                             G::most_taps() * G::inputs, false>;
  static constexpr bool is_regular = false;

  static Index group_of(Index batch) { return batch / G::phases % G::groups; }
  static Index place_of(Index batch, Index row) { return batch / (G::phases * G::groups) * rows + row; }
  static Index depth_of(Index batch) { return G::phase(batch % G::phases).taps() * G::inputs; }

  static Index result_row(Index batch, Index row) {
    const Index place = place_of(batch, row);
    const Index pixel = G::phases == 1 ? place : G::output_pixel(G::phase(batch % G::phases), G::spot(place));
    return pixel * G::groups + group_of(batch);
  }

  struct Left {
    using Stored = typename LeftStep<Steps...>::Type;
    static constexpr Index row_stride = Shape::pitch_for(Shape::block_depth);
    static constexpr Index column_stride = 1;
    static constexpr Index room = Shape::packed_rows * row_stride;

    template <int Count>
    WEFT_HOST_INLINE static const Stored* fetch(const Slots<Count>& slots, const Part& part, Stored* to) {
      WindowGatherer<G, Stored, row_stride, Shape::packed_rows>::gather(
          elements_of<LeftStep<Steps...>>(slots) + group_of(part.batch) * G::inputs, part.batch % G::phases,
          place_of(part.batch, part.row), part.rows, part.column, part.columns, to);
      return to;
    }
  };

  using AllTaps = GroupColumns<G, RightStep<Steps...>, G::phases>;

  /// The weights of the taps of one phase, in its order.
  struct PhaseTaps {
    using Stored = typename AllTaps::Stored;
    static constexpr Index row_stride = Shape::cut.panel;
    static constexpr Index column_stride = 1;
    static constexpr Index room = Shape::block_depth * row_stride;

    template <int Count>
    WEFT_HOST_INLINE static const Stored* fetch(const Slots<Count>& slots, const Part& part, Stored* to) {
      const auto phase = G::phase(part.batch % G::phases);
      for (Index k = part.row, end = k + part.rows; k < end;) {
        const Index n = k / G::inputs;
        const Index row = G::z.tap(phase.z, n / (phase.y.count * phase.x.count)) * G::y.size +
                          G::y.tap(phase.y, n / phase.x.count % phase.y.count);
        const Index tap = row * G::x.size + G::x.tap(phase.x, n % phase.x.count);
        for (; k < std::min(end, (n + 1) * G::inputs); ++k) {
          const auto copy = [&](Index count) {
            std::memcpy(to + (k - part.row) * row_stride,
                        AllTaps::fetch(slots, {part.batch, (tap - n) * G::inputs + k, part.column}),
                        count * sizeof(Stored));
          };
          part.columns == row_stride ? copy(row_stride) : copy(part.columns);
        }
      }
      return to;
    }
  };

  using Right = std::conditional_t<(G::x.tap_step > 0), AllTaps, PhaseTaps>;
};

/// The transposed windows by the cotangent of the result, for each group.
template <class G, class... Steps>
struct WeightProduct {
  using Shape = ProductShape<DotOf<Steps...>, G::groups, G::taps * G::inputs, G::outputs, G::places, true>;
  using Right = GroupColumns<G, RightStep<Steps...>>;
  static constexpr bool is_regular = false;

  static Index depth_of(Index /*batch*/) { return G::places; }
  static Index result_row(Index batch, Index row) { return row * G::groups + batch; }

  struct Left {
    using Stored = typename LeftStep<Steps...>::Type;
    static constexpr Index row_stride = 1;
    static constexpr Index column_stride = Shape::pitch_for(Shape::packed_rows);
    static constexpr Index room = Shape::block_depth * column_stride;

    template <int Count>
    WEFT_HOST_INLINE static const Stored* fetch(const Slots<Count>& slots, const Part& part, Stored* to) {
      WindowGatherer<G, Stored, column_stride, Shape::block_depth>::gather(
          elements_of<LeftStep<Steps...>>(slots) + part.batch * G::inputs, 0, part.column, part.columns, part.row,
          part.rows, to);
      return to;
    }
  };
};

}  // namespace weft::detail::cpu
