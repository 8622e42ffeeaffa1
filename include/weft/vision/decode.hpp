// Decodes an image of either format, which it tells by the first bytes.
#pragma once

#include <concepts>
#include <string_view>

#include "weft/vision/jpeg.hpp"
#include "weft/vision/png.hpp"

namespace weft::vision {

/// About 11,500 x 11,500, which is twice ImageNet's largest.
inline constexpr Index default_most_pixels = Index{1} << 27;

/// Decodes the region that `choose(size)` gives, of a JPEG or PNG image of any colour model. An image with more than
/// `most_pixels` is refused before any is allocated. Opacity and the orientation in EXIF are ignored.
template <std::invocable<Size> Choose>
Image decode(std::string_view encoded, const Choose& choose, Index most_pixels = default_most_pixels) {
  const auto with = [&](auto&& decoder) {
    const Size size = decoder.size();
    if (size.height * size.width > most_pixels)
      detail::fail("the image has ", size.height, " x ", size.width, " pixels, and the limit is ", most_pixels);
    const Region region = choose(size);
    detail::require_within(region, size);
    return decoder.decode(region);
  };
  if (encoded.starts_with(detail::JpegDecoder::signature)) return with(detail::JpegDecoder(encoded));
  if (encoded.starts_with(detail::PngDecoder::signature)) return with(detail::PngDecoder(encoded));
  detail::fail(encoded.empty() ? "the image is empty" : "the image is neither a JPEG nor a PNG");
}

/// The whole image.
inline Image decode(std::string_view encoded, Index most_pixels = default_most_pixels) {
  return decode(encoded, [](Size size) { return Region{0, 0, size.height, size.width}; }, most_pixels);
}

}  // namespace weft::vision
