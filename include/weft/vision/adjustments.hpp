// The changes of colour and geometry that RandAugment chooses among. They follow Pillow's definitions.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "weft/vision/image.hpp"

namespace weft::detail::adjust {

using vision::Image;
using Table = std::array<std::uint8_t, 256>;
using Counts = std::array<Index, 256>;

inline std::uint8_t nearest_byte(float value) {
  return static_cast<std::uint8_t>(std::clamp(value, 0.f, 255.f) + 0.5f);  // NOLINT(bugprone-incorrect-roundings)
}

inline float luma(const std::uint8_t* pixel) {
  return 0.299f * static_cast<float>(pixel[0]) + 0.587f * static_cast<float>(pixel[1]) +
         0.114f * static_cast<float>(pixel[2]);
}

/// A `factor` of 0 gives `base`, 1 gives `value`, and more exaggerates their difference.
inline std::uint8_t blend(float base, int value, float factor) {
  return nearest_byte(base + factor * (static_cast<float>(value) - base));
}

template <class F>
Table table_of(const F& f) {
  Table table;
  for (int value = 0; value < 256; ++value) table[value] = static_cast<std::uint8_t>(f(value));
  return table;
}

template <class F>
Image map_values(Image image, const F& f) {
  const Table table = table_of(f);
  for (std::uint8_t& value : image.bytes()) value = table[value];
  return image;
}

/// Maps each channel through the table that `table_for` makes of how often it has each value.
inline Image map_channels(Image image, Table (*table_for)(const Counts&)) {
  const std::span<std::uint8_t> bytes = image.bytes();
  for (std::size_t channel = 0; channel < Image::channels; ++channel) {
    Counts counts{};
    for (std::size_t i = channel; i < bytes.size(); i += Image::channels) ++counts[bytes[i]];
    const Table table = table_for(counts);
    for (std::size_t i = channel; i < bytes.size(); i += Image::channels) bytes[i] = table[bytes[i]];
  }
  return image;
}

inline int highest_value(const Counts& counts) {
  int value = 255;
  while (counts[value] == 0) --value;
  return value;
}

inline Table stretching(const Counts& counts) {
  const auto low = static_cast<int>(std::ranges::find_if(counts, std::identity{}) - counts.begin());
  const int range = highest_value(counts) - low;
  return table_of([&](int value) { return range > 0 ? std::clamp((value - low) * 255 / range, 0, 255) : value; });
}

inline Table equalizing(const Counts& counts) {
  const Index step = (std::reduce(counts.begin(), counts.end()) - counts[highest_value(counts)]) / 255;
  Counts below;
  std::exclusive_scan(counts.begin(), counts.end(), below.begin(), step / 2);
  return table_of([&](int value) { return step > 0 ? std::min<Index>(below[value] / step, 255) : value; });
}

inline Image contrast(Image image, float factor) {
  const Index pixels = image.height() * image.width();
  double total = 0;
  for (Index i = 0; i < pixels; ++i) total += luma(image.at(0, i));
  const auto mean = static_cast<float>(total / static_cast<double>(pixels));
  return map_values(std::move(image), [&](int value) { return blend(mean, value, factor); });
}

inline Image saturation(Image image, float factor) {
  const std::span<std::uint8_t> bytes = image.bytes();
  for (std::size_t i = 0; i < bytes.size(); i += Image::channels) {
    const float grey = luma(&bytes[i]);
    for (std::size_t c = i; c < i + Image::channels; ++c) bytes[c] = blend(grey, bytes[c], factor);
  }
  return image;
}

/// Against the mean of each 3 x 3 pixels, in which the middle counts five times. The border stays.
inline Image sharpness(const Image& image, float factor) {
  Image result = image;
  const Index stride = image.width() * Image::channels;
  for (Index row = 1; row + 1 < image.height(); ++row) {
    const std::uint8_t* const from = image.at(row);
    std::uint8_t* const to = result.at(row);
    const auto column = [&](Index i) { return from[i - stride] + from[i] + from[i + stride]; };
    for (Index i = 3; i + 3 < stride; ++i)
      to[i] = blend(static_cast<float>(column(i - 3) + column(i) + column(i + 3) + 4 * from[i]) / 13, from[i], factor);
  }
  return result;
}

/// With x and y measured from the middle, a pixel comes from (xx x + xy y + x0, yx x + yy y + y0).
struct Affine {
  double xx = 1;
  double xy = 0;
  double x0 = 0;
  double yx = 0;
  double yy = 1;
  double y0 = 0;
};

/// Each pixel is the nearest of the source, or else `fill`.
inline Image warp(const Image& image, const Affine& map, std::uint8_t fill) {
  Image result(image.size());
  std::ranges::fill(result.bytes(), fill);
  const auto height = static_cast<double>(image.height());
  const auto width = static_cast<double>(image.width());
  for (Index row = 0; row < image.height(); ++row) {
    const double y = static_cast<double>(row) + 0.5 - height / 2;
    for (Index column = 0; column < image.width(); ++column) {
      const double x = static_cast<double>(column) + 0.5 - width / 2;
      const double across = map.xx * x + map.xy * y + map.x0 + width / 2;
      const double down = map.yx * x + map.yy * y + map.y0 + height / 2;
      if (across >= 0 && across < width && down >= 0 && down < height)
        std::memcpy(result.at(row, column), image.at(static_cast<Index>(down), static_cast<Index>(across)),
                    Image::channels);
    }
  }
  return result;
}

}  // namespace weft::detail::adjust
