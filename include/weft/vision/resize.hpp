// Resizing with antialiasing: a filter that shrinks an image is widened to cover every pixel, as Pillow's is.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "weft/simd/lanes.hpp"
#include "weft/vision/image.hpp"

namespace weft {
namespace vision {

enum class Filter : std::uint8_t { bilinear, bicubic };

}  // namespace vision

namespace detail {

/// For each place along an axis of the result, the weights of `count` consecutive places of the source.
struct Taps {
  Taps(Index from, Index to, vision::Filter filter, bool backwards) {
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double stretch = std::max(scale, 1.0);
    const double reach = (filter == vision::Filter::bicubic ? 2 : 1) * stretch;
    count = std::min(static_cast<Index>(std::ceil(2 * reach)), from);
    firsts.reserve(static_cast<std::size_t>(to));
    weights.resize(static_cast<std::size_t>(to * count));
    for (Index i = 0; i < to; ++i) {
      const double centre = (static_cast<double>(backwards ? to - 1 - i : i) + 0.5) * scale - 0.5;
      const Index first =
          firsts.emplace_back(std::clamp<Index>(Index(std::floor(centre - reach)) + 1, 0, from - count));
      float* const own = &weights[i * count];
      float total = 0;
      for (Index tap = 0; tap < count; ++tap)
        total += own[tap] =
            weight(filter, static_cast<float>(std::abs(static_cast<double>(first + tap) - centre) / stretch));
      for (Index tap = 0; tap < count; ++tap) own[tap] /= total;
    }
  }

  /// A triangle, or Keys's cubic with a = -1/2.
  static float weight(vision::Filter filter, float x) {
    if (filter == vision::Filter::bilinear) return std::max(1 - x, 0.f);
    return x < 1 ? (1.5f * x - 2.5f) * x * x + 1 : x < 2 ? ((2.5f - 0.5f * x) * x - 4) * x + 2 : 0;
  }

  Index count;
  std::vector<Index> firsts;
  std::vector<float> weights;
};

// The loops below have blocks of a fixed length, which compilers vectorize at -O2. Weft's own lanes would be scalar
// under nvcc, whose programs most need their input to be quick.

using Pixel = simd::Vector<float, 4>;
inline constexpr Index rows_at_once = 4;

/// Calls `f(first, length)` on blocks that cover [0, count), and may overlap. `length` is an integral constant.
template <class F>
void for_each_block(Index count, const F& f) {
  constexpr int block = 32;
  if (count < block) {
    for (Index i = 0; i < count; ++i) f(i, std::integral_constant<int, 1>{});
  } else {
    for (Index i = 0; i < count; i += block) f(std::min(i, count - block), std::integral_constant<int, block>{});
  }
}

/// Calls `f` with `count` as an integral constant if it is one that crops often have, and otherwise as it is.
template <class F>
void with_tap_count(Index count, const F& f) {
  if (count == 2) return f(std::integral_constant<Index, 2>{});
  if (count == 3) return f(std::integral_constant<Index, 3>{});
  if (count == 4) return f(std::integral_constant<Index, 4>{});
  f(count);
}

template <int Length>
void blend_block(const std::uint8_t* __restrict top, Index stride, const float* __restrict weights, auto count,
                 float* __restrict to) {
  const Index taps = count;
  for (int i = 0; i < Length; ++i) to[i] = weights[0] * static_cast<float>(top[i]);
#pragma GCC unroll 4
  for (Index tap = 1; tap < taps; ++tap) {
    for (int i = 0; i < Length; ++i) to[i] += weights[tap] * static_cast<float>(top[tap * stride + i]);
  }
}

/// One row of the result, still as wide as the source.
inline void blend_rows(const vision::Image& image, const Taps& down, Index row, float* to) {
  const Index length = image.width() * vision::Image::channels;
  const float* const weights = &down.weights[row * down.count];
  const std::uint8_t* const top = image.at(down.firsts[row]);
  with_tap_count(down.count, [=](auto taps) {
    for_each_block(
        length, [=](Index first, auto block) { blend_block<block>(top + first, length, weights, taps, to + first); });
  });
}

/// Narrows `rows_at_once` rows. Each pixel is read and written as four floats, so every row needs a spare one.
inline void blend_columns(const float* from, Index from_stride, const Taps& across, float* to, Index to_stride) {
  with_tap_count(across.count, [=, &firsts = across.firsts, all_weights = across.weights.data()](auto count) {
    const Index taps = count;
    for (Index column = 0; const Index first : firsts) {
      const float* const weights = all_weights + column * taps;
      Pixel sums[rows_at_once] = {};
#pragma GCC unroll 4
      for (Index tap = 0; tap < taps; ++tap) {
        WEFT_HOST_UNROLL
        for (Index row = 0; row < rows_at_once; ++row) {
          Pixel pixel;
          std::memcpy(&pixel, from + row * from_stride + 3 * (first + tap), sizeof pixel);
          sums[row] += weights[tap] * pixel;
        }
      }
      WEFT_HOST_UNROLL
      for (Index row = 0; row < rows_at_once; ++row)
        std::memcpy(to + row * to_stride + 3 * column, &sums[row], sizeof(Pixel));
      ++column;
    }
  });
}

template <int Length>
void round_block(const float* __restrict from, std::uint8_t* __restrict to) {
  for (int i = 0; i < Length; ++i) {
    const auto nearest =
        static_cast<int>(from[i] + 0.5f);  // NOLINT(bugprone-incorrect-roundings): a negative one becomes 0
    to[i] = static_cast<std::uint8_t>(nearest < 0 ? 0 : nearest > 255 ? 255 : nearest);
  }
}

/// `mirrored` also flips it from left to right, which costs nothing here.
inline vision::Image resized(const vision::Image& image, vision::Size size, vision::Filter filter, bool mirrored) {
  vision::Image result(size);
  const Taps down(image.height(), size.height, filter, false);
  const Taps across(image.width(), size.width, filter, mirrored);
  const Index length = size.width * vision::Image::channels;
  const Index wide_stride = round_up(image.width() * vision::Image::channels + 1, 16);
  const Index narrow_stride = round_up(length + 1, 16);
  std::vector<float> wide(static_cast<std::size_t>(rows_at_once * wide_stride));
  std::vector<float> narrow(static_cast<std::size_t>(rows_at_once * narrow_stride));
  for (Index top = 0; top < size.height; top += rows_at_once) {
    const Index rows = std::min(rows_at_once, size.height - top);
    for (Index row = 0; row < rows; ++row) blend_rows(image, down, top + row, &wide[row * wide_stride]);
    blend_columns(wide.data(), wide_stride, across, narrow.data(), narrow_stride);
    for (Index row = 0; row < rows; ++row) {
      for_each_block(length, [from = &narrow[row * narrow_stride], to = result.at(top + row)](Index first, auto block) {
        round_block<block>(from + first, to + first);
      });
    }
  }
  return result;
}

}  // namespace detail

namespace vision {

inline Image resize(const Image& image, Size size, Filter filter = Filter::bilinear) {
  return detail::resized(image, size, filter, false);
}

}  // namespace vision
}  // namespace weft
