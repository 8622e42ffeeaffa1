// PNG, through libpng.
#pragma once

#include <png.h>

#include <cstdio>
#include <cstring>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "weft/io/messages.hpp"
#include "weft/vision/image.hpp"

namespace weft::detail {

/// It gives the stored values, as TensorFlow and Pillow do. libpng's simplified reader would correct their gamma, and
/// blend them by their opacity.
class PngDecoder {
 public:
  static constexpr std::string_view signature = "\x89PNG\r\n\x1a\n";

  /// Reads the header.
  explicit PngDecoder(std::string_view encoded) : PngDecoder() {
    if (info_ == nullptr) throw std::bad_alloc();
    rest_ = encoded;
    guard([&] {
      png_set_read_fn(codec_, this, supply);
      png_set_keep_unknown_chunks(codec_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // Nor any other that holds no pixels.
      png_read_info(codec_, info_);
    });
  }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&codec_, &info_, nullptr); }

  vision::Size size() const { return {png_get_image_height(codec_, info_), png_get_image_width(codec_, info_)}; }

  vision::Image decode(const vision::Region& region) {
    vision::Image whole(size());
    std::vector<png_bytep> rows;
    rows.reserve(static_cast<std::size_t>(whole.height()));
    for (Index row = 0; row < whole.height(); ++row) rows.push_back(whole.at(row));
    guard([&] {
      png_set_expand(codec_);
      png_set_strip_16(codec_);
      png_set_strip_alpha(codec_);
      png_set_gray_to_rgb(codec_);
      png_set_interlace_handling(codec_);
      png_read_update_info(codec_, info_);
      png_read_image(codec_, rows.data());
    });
    return vision::crop(whole, region);
  }

 private:
  PngDecoder()
      : codec_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(codec_)) {}

  /// `calls` must hold nothing that has a destructor, since an error jumps out of it.
  template <class Calls>
  [[gnu::noinline]] void guard(const Calls& calls) {
    if (setjmp(png_jmpbuf(codec_)) != 0)
      fail("the PNG image is broken: ", excerpt(message_));  // NOLINT(modernize-avoid-setjmp-longjmp)
    calls();
  }

  static void leave(png_structp codec, png_const_charp message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(codec));
    std::snprintf(self.message_, sizeof self.message_, "%s", message);
    png_longjmp(codec, 1);
  }

  static void supply(png_structp codec, png_bytep to, std::size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(codec))->rest_;
    if (count > rest.size()) png_error(codec, "it is cut short");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
  }

  char message_[128] = {};
  std::string_view rest_;
  png_structp codec_;
  png_infop info_;
};

}  // namespace weft::detail

namespace weft::vision {

inline std::string encode_png(const Image& image) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.height = static_cast<png_uint_32>(image.height());
  png.width = static_cast<png_uint_32>(image.width());
  png.format = PNG_FORMAT_RGB;
  png_alloc_size_t count = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string encoded(count, '\0');
  if (png_image_write_to_memory(&png, encoded.data(), &count, 0, image.bytes().data(), 0, nullptr) == 0)
    detail::fail("cannot encode a PNG image: ", std::string_view(png.message));
  encoded.resize(count);
  return encoded;
}

}  // namespace weft::vision
