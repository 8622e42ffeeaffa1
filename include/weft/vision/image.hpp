// An image in memory, whose size is known only at run time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "weft/tensor/tensor.hpp"

namespace weft::vision {

struct Size {
  Index height = 0;
  Index width = 0;

  bool operator==(const Size&) const = default;
};

struct Region {
  Index top = 0;
  Index left = 0;
  Index height = 0;
  Index width = 0;

  bool operator==(const Region&) const = default;
};

/// Rows of red, green and blue bytes. It starts black.
class Image {
 public:
  static constexpr Index channels = 3;

  explicit Image(Size size = {1, 1}) : size_(size) {
    constexpr Index longest = 1 << 20;
    if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > longest)
      detail::fail("an image cannot have ", size.height, " x ", size.width, " pixels");
    bytes_.resize(static_cast<std::size_t>(size.height * size.width * channels));
  }

  template <Index Height, Index Width>
  explicit Image(const Tensor<std::uint8_t, Height, Width, channels>& pixels) : Image(Size{Height, Width}) {
    std::memcpy(bytes_.data(), pixels.data(), bytes_.size());
  }

  Size size() const { return size_; }
  Index height() const { return size_.height; }
  Index width() const { return size_.width; }

  std::span<std::uint8_t> bytes() { return bytes_; }
  std::span<const std::uint8_t> bytes() const { return bytes_; }

  /// The bytes from one pixel on. It is not checked.
  std::uint8_t* at(Index row, Index column = 0) { return bytes_.data() + (row * width() + column) * channels; }
  const std::uint8_t* at(Index row, Index column = 0) const {
    return bytes_.data() + (row * width() + column) * channels;
  }

  bool operator==(const Image&) const = default;

  /// For a pipeline's cache.
  Index owned_bytes() const { return std::ssize(bytes_); }

 private:
  Size size_;
  std::vector<std::uint8_t> bytes_;
};

/// It throws unless the image has this size.
template <Index Height, Index Width = Height>
Tensor<std::uint8_t, Height, Width, Image::channels> to_tensor(const Image& image) {
  if (image.size() != Size{Height, Width})
    detail::fail("an image of ", image.height(), " x ", image.width(), " pixels is not one of ", Height, " x ", Width);
  // Copying a view gives a tensor that owns its elements, and is not pinned.
  const auto view = Tensor<std::uint8_t, Height, Width, Image::channels>::view(image.bytes());
  return Tensor(view);
}

}  // namespace weft::vision

namespace weft::detail {

inline void require_within(const vision::Region& region, vision::Size size) {
  if (region.top >= 0 && region.left >= 0 && region.height > 0 && region.width > 0 &&
      region.height <= size.height - region.top && region.width <= size.width - region.left)
    return;
  fail("a region of ", region.height, " x ", region.width, " pixels at row ", region.top, " and column ", region.left,
       " does not lie in an image of ", size.height, " x ", size.width);
}

}  // namespace weft::detail

namespace weft::vision {

inline Image crop(const Image& image, const Region& region) {
  detail::require_within(region, image.size());
  Image part({region.height, region.width});
  for (Index row = 0; row < region.height; ++row)
    std::copy_n(image.at(region.top + row, region.left), region.width * Image::channels, part.at(row));
  return part;
}

inline Image flip_left_right(const Image& image) {
  Image flipped(image.size());
  for (Index row = 0, width = image.width(); row < image.height(); ++row) {
    const std::uint8_t* const from = image.at(row, width - 1);
    std::uint8_t* const to = flipped.at(row);
    for (Index i = 0; i < width * Image::channels; i += Image::channels) std::memcpy(to + i, from - i, Image::channels);
  }
  return flipped;
}

inline Image flip_up_down(const Image& image) {
  Image flipped(image.size());
  for (Index row = 0; row < image.height(); ++row)
    std::copy_n(image.at(image.height() - 1 - row), image.width() * Image::channels, flipped.at(row));
  return flipped;
}

}  // namespace weft::vision
