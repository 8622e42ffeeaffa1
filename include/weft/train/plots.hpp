// What TensorBoard shows besides numbers: histograms and images.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

namespace weft::train {

/// Counts of finite values, in equal buckets from the least to the greatest.
struct Histogram {
  double least = 0;
  double greatest = 0;
  double sum = 0;
  double sum_of_squares = 0;
  std::vector<double> counts = {};  ///< Empty if there was no such value.

  /// Of a range of numbers.
  template <class Values>
  static Histogram of(const Values& values) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    Histogram histogram{infinity, -infinity};
    const auto for_each_finite = [&](const auto& f) {
      for (const auto& value : values) {
        if (std::isfinite(static_cast<double>(value))) f(static_cast<double>(value));
      }
    };
    for_each_finite([&](double value) {
      histogram.least = std::min(histogram.least, value);
      histogram.greatest = std::max(histogram.greatest, value);
      histogram.sum += value;
      histogram.sum_of_squares += value * value;
    });
    if (histogram.least > histogram.greatest) return {};
    const double half_range = histogram.greatest / 2 - histogram.least / 2;
    const int buckets = half_range > 0 ? 30 : 1;
    histogram.counts.resize(buckets);
    for_each_finite([&](double value) {
      const double place = half_range > 0 ? (value / 2 - histogram.least / 2) / half_range : 0;
      ++histogram.counts[std::min(static_cast<int>(place * buckets), buckets - 1)];
    });
    return histogram;
  }
};

/// The bytes of a PNG, JPEG or GIF file, as from `vision::encode_png`, and its size.
struct Picture {
  std::string encoded;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

/// Each by its tag.
struct Plots {
  std::map<std::string, Histogram> histograms = {};
  std::map<std::string, Picture> images = {};
};

}  // namespace weft::train
