// The CPU kernels of max pooling and its gradient. The lanes are channels.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/convolution/geometry.hpp"
#include "weft/backend/cpu/entry.hpp"
#include "weft/ops/max_pool.hpp"
#include "weft/plan/kernel_type.hpp"

namespace weft::detail::cpu {

template <class G, class T>
struct MaxPoolKernels {
  using Wide = Compute<T>;
  static constexpr int lanes = simd::lanes_for(sizeof(Wide));
  using V = simd::Lanes<Wide, lanes>;
  static constexpr Index channels = G::groups;
  static constexpr Index cost = G::places * channels * G::taps * 2;

  /// Where the pixels of the window at `place` start. Returns how many are inside the image.
  WEFT_HOST_INLINE static Index list_window(Index place, Index* starts) {
    Index count = 0;
    G::for_each_tap(G::phase(0), G::spot(place),
                    [&](Index pixel, Index /*tap*/) { starts[count++] = pixel * channels; });
    return count;
  }

  static constexpr Index list_bytes = round_up(G::taps * Index{sizeof(Index)}, cache_line);

  /// A unit is a window.
  [[gnu::flatten]] static void pool(void* const* addresses, Index place, Index last_place) {
    const T* const images = static_cast<T*>(addresses[0]);
    T* const maxima = static_cast<T*>(addresses[1]);
    auto* const starts = static_cast<Index*>(addresses[2 + own_scratch]);
    for (; place < last_place; ++place) {
      const Index count = list_window(place, starts);
      simd::for_each_vector<lanes, channels>([&]<int Count>(Index channel) {
        V top = simd::load<lanes, Count>(images + starts[0] + channel);
        for (Index i = 1; i < count; ++i) top = maximum(top, simd::load<lanes, Count>(images + starts[i] + channel));
        simd::store<lanes, Count>(maxima + place * channels + channel, top);
      });
    }
  }

  /// Windows overlap, so a unit is a whole image.
  [[gnu::flatten]] static void pull_back(void* const* addresses, Index image, Index last_image) {
    const T* const images = static_cast<T*>(addresses[0]);
    const T* const maxima = static_cast<T*>(addresses[1]);
    const T* const given = static_cast<T*>(addresses[2]);
    Wide* const slopes = static_cast<Wide*>(addresses[3]);
    auto* const starts = static_cast<Index*>(addresses[4 + own_scratch]);
    constexpr Index image_size = G::z.input * G::y.input * G::x.input * channels;
    constexpr Index windows = G::places / G::images;
    for (Index place = image * windows; place < last_image * windows; ++place) {
      if (place % windows == 0) std::fill_n(slopes + place / windows * image_size, image_size, 0);
      const Index count = list_window(place, starts);
      simd::for_each_vector<lanes, channels>([&]<int Count>(Index channel) {
        const V top = simd::load<lanes, Count>(maxima + place * channels + channel);
        const auto wins = [&](Index i) { return simd::load<lanes, Count>(images + starts[i] + channel) == top; };
        V winners = 0;
        for (Index i = 0; i < count; ++i) winners = winners + where(wins(i), V(1), 0);
        const V share = simd::load<lanes, Count>(given + place * channels + channel) / winners;
        for (Index i = 0; i < count; ++i) {
          Wide* const to = slopes + starts[i] + channel;
          simd::store<lanes, Count>(to, simd::load<lanes, Count>(to) + where(wins(i), share, 0));
        }
      });
    }
  }
};

template <>
struct OperationKernel<MaxPool> {
  template <class Words, class Images, class Maxima>
  static constexpr Entry entry(Whole<MaxPool, Words, Images, Maxima> kernel) {
    using G = Geometry<SlidingOf<decltype(kernel), Images, Maxima, Images::shape[4]>>;
    using Code = MaxPoolKernels<G, typename Images::value_type>;
    return {{Code::pool, G::places, Code::cost}, Code::list_bytes};
  }
};

template <>
struct OperationKernel<MaxPoolGradient> {
  template <class Words, class Images, class Maxima, class Given, class Slopes>
  static constexpr Entry entry(Whole<MaxPoolGradient, Words, Images, Maxima, Given, Slopes> kernel) {
    using G = Geometry<SlidingOf<decltype(kernel), Images, Maxima, Images::shape[4]>>;
    using Code = MaxPoolKernels<G, typename Images::value_type>;
    return {{Code::pull_back, G::images, 3 * Code::cost}, Code::list_bytes};
  }
};

}  // namespace weft::detail::cpu
