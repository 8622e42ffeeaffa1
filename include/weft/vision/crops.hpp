// The crops with which classifiers are trained and evaluated. Each decodes only what it keeps.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "weft/vision/decode.hpp"
#include "weft/vision/draws.hpp"
#include "weft/vision/resize.hpp"

namespace weft {
namespace vision {

struct RandomCropOptions {
  double least_area = 0.08;  ///< As a share of the image's.
  double most_area = 1;
  double most_aspect = 4.0 / 3;  ///< The longer side over the shorter.
  bool flips = true;             ///< Whether half of the crops are mirrored.
  Filter filter = Filter::bilinear;
  Index most_pixels = default_most_pixels;
};

struct CenterCropOptions {
  double share = 0.875;  ///< Of the largest region that has the result's proportions, along each side.
  Filter filter = Filter::bilinear;
  Index most_pixels = default_most_pixels;
};

}  // namespace vision

namespace detail {

inline vision::Region centred(vision::Size image, double height, double width) {
  const Index rows = std::clamp<Index>(std::lround(height), 1, image.height);
  const Index columns = std::clamp<Index>(std::lround(width), 1, image.width);
  return {(image.height - rows) / 2, (image.width - columns) / 2, rows, columns};
}

/// Its area is uniform, and so is the logarithm of its aspect. If ten tries do not fit, it is the largest central one.
inline vision::Region random_region(vision::Size image, const vision::RandomCropOptions& options, Draws& draws) {
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = height * width * draws.between(options.least_area, options.most_area);
    const double aspect = std::pow(options.most_aspect, draws.between(-1, 1));
    const Index rows = std::lround(std::sqrt(area / aspect));
    const Index columns = std::lround(std::sqrt(area * aspect));
    if (rows >= 1 && columns >= 1 && rows <= image.height && columns <= image.width)
      return {draws.below(image.height - rows + 1), draws.below(image.width - columns + 1), rows, columns};
  }
  return centred(image, std::min(height, width * options.most_aspect), std::min(width, height * options.most_aspect));
}

}  // namespace detail

namespace vision {

/// A random region of an encoded image, resized to `size`, as in Inception's training (Szegedy et al., 2015).
inline Image random_resized_crop(std::string_view encoded, Size size, const Key& key,
                                 const RandomCropOptions& options = {}) {
  if (!(options.least_area > 0 && options.least_area <= options.most_area && options.most_area <= 1))
    detail::fail("a random crop needs 0 < least_area <= most_area <= 1");
  if (!(options.most_aspect >= 1 && options.most_aspect <= 1000))
    detail::fail("a random crop's most_aspect is from 1 to 1000");
  detail::Draws draws(key, detail::Draws::crop);
  const auto choose = [&](Size whole) { return detail::random_region(whole, options, draws); };
  const Image region = decode(encoded, choose, options.most_pixels);
  return detail::resized(region, size, options.filter, options.flips && draws.below(2) == 1);
}

/// The middle of an encoded image, resized to `size` with its proportions kept.
inline Image center_crop(std::string_view encoded, Size size, const CenterCropOptions& options = {}) {
  if (!(options.share > 0 && options.share <= 1)) detail::fail("the share of a center crop is above 0, and at most 1");
  if (size.height < 1 || size.width < 1) detail::fail("a crop cannot have ", size.height, " x ", size.width, " pixels");
  const auto choose = [&, height = static_cast<double>(size.height),
                       width = static_cast<double>(size.width)](Size whole) {
    const double scale =
        options.share * std::min(static_cast<double>(whole.height) / height, static_cast<double>(whole.width) / width);
    return detail::centred(whole, height * scale, width * scale);
  };
  return resize(decode(encoded, choose, options.most_pixels), size, options.filter);
}

}  // namespace vision
}  // namespace weft
