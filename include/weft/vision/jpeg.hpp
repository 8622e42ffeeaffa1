// JPEG, through libjpeg-turbo.
#pragma once

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/vision/image.hpp"

// These need <cstdio> before them, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace weft::detail {

/// libjpeg reports an error through a function that must not return, and is not built for exceptions to pass through
/// it.
class JpegErrors : public jpeg_error_mgr {
 public:
  JpegErrors() : jpeg_error_mgr{} {
    jpeg_std_error(this);
    error_exit = leave;
    emit_message = [](j_common_ptr codec, int level) {
      if (level < 0 && !is_harmless(codec->err->msg_code)) leave(codec);
    };
  }

  /// `calls` must hold nothing that has a destructor, since an error jumps out of it.
  template <class Calls>
  [[gnu::noinline]] void guard(const Calls& calls) {
    if (setjmp(exit_) != 0)
      fail("the JPEG image is broken: ", std::string_view(message_));  // NOLINT(modernize-avoid-setjmp-longjmp)
    calls();
  }

  [[noreturn]] static void leave(j_common_ptr codec) {
    auto& errors = static_cast<JpegErrors&>(*codec->err);
    errors.format_message(codec, errors.message_);
    std::longjmp(errors.exit_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
  }

 private:
  /// After any other warning, libjpeg makes up the pixels that it could not read.
  static bool is_harmless(int warning) {
    return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_JFIF_MAJOR || warning == JWRN_ADOBE_XFORM ||
           warning == JWRN_NOT_SEQUENTIAL;
  }

  std::jmp_buf exit_{};
  char message_[JMSG_LENGTH_MAX] = {};
};

class JpegDecoder {
 public:
  static constexpr std::string_view signature = "\xFF\xD8\xFF";

  /// Reads the header.
  explicit JpegDecoder(std::string_view encoded) : JpegDecoder() {
    errors_.guard([&] {
      jpeg_create_decompress(&codec_);
      codec_.progress = &progress_;
      jpeg_mem_src(&codec_, reinterpret_cast<const unsigned char*>(encoded.data()), encoded.size());
      jpeg_read_header(&codec_, TRUE);
    });
    // A region near the top would not show this.
    if (encoded.substr(encoded.size() - codec_.src->bytes_in_buffer).rfind("\xFF\xD9") == encoded.npos)
      fail("the JPEG image is broken: it is cut short");
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&codec_); }

  vision::Size size() const { return {codec_.image_height, codec_.image_width}; }

  /// The rows below the region are not read, and the other pixels outside it are not transformed. Those inside are the
  /// same as in the whole image.
  vision::Image decode(const vision::Region& region) {
    const bool has_inks = codec_.jpeg_color_space == JCS_CMYK || codec_.jpeg_color_space == JCS_YCCK;
    codec_.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    codec_.dct_method = JDCT_ISLOW;
    // A colour that is stored at a lower resolution is interpolated from the pixels beside the region too.
    constexpr Index margin = 4;
    auto left = static_cast<JDIMENSION>(std::max<Index>(region.left - margin, 0));
    auto width = static_cast<JDIMENSION>(std::min(region.left + region.width + margin, size().width) - left);
    vision::Image image({region.height, region.width});
    std::vector<JSAMPLE> line(4 * std::size_t{codec_.image_width});
    errors_.guard([&] {
      jpeg_start_decompress(&codec_);
      jpeg_crop_scanline(&codec_, &left, &width);
      if (region.top > 0) jpeg_skip_scanlines(&codec_, static_cast<JDIMENSION>(region.top));
      JSAMPLE* whole = line.data();
      const JSAMPLE* const kept = whole + (region.left - left) * codec_.output_components;
      for (Index row = 0; row < region.height; ++row) {
        jpeg_read_scanlines(&codec_, &whole, 1);
        has_inks ? mix_inks(kept, region.width, image.at(row))
                 : void(std::copy_n(kept, 3 * region.width, image.at(row)));
      }
    });
    return image;
  }

 private:
  /// Each scan of a progressive image is a pass over all of it, and real ones have about ten.
  static constexpr int most_scans = 500;

  JpegDecoder() {
    codec_.err = &errors_;
    progress_.progress_monitor = [](j_common_ptr codec) {
      if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number > most_scans)
        ERREXIT(codec, JERR_BAD_PROG_SCRIPT);
    };
  }

  /// Adobe's programs store the inks inverted, and mark their files.
  void mix_inks(const JSAMPLE* inks, Index pixels, std::uint8_t* to) const {
    const int inversion = codec_.saw_Adobe_marker != 0 ? 0 : 255;
    for (Index i = 0; i < pixels; ++i, inks += 4) {
      for (int c = 0; c < 3; ++c)
        *to++ = static_cast<std::uint8_t>(((inks[c] ^ inversion) * (inks[3] ^ inversion) + 127) / 255);
    }
  }

  JpegErrors errors_;
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct codec_{};
};

}  // namespace weft::detail

namespace weft::vision {

/// `quality` is from 1 to 100.
inline std::string encode_jpeg(const Image& image, int quality = 90) {
  if (quality < 1 || quality > 100) detail::fail("the quality of a JPEG image is from 1 to 100, not ", quality);
  if (std::max(image.height(), image.width()) > JPEG_MAX_DIMENSION)
    detail::fail("a side of a JPEG image has at most ", JPEG_MAX_DIMENSION, " pixels");
  struct Encoder {
    detail::JpegErrors errors;
    jpeg_compress_struct codec{};
    unsigned char* bytes = nullptr;
    unsigned long count = 0;

    ~Encoder() {
      jpeg_destroy_compress(&codec);
      std::free(bytes);
    }
  } encoder;
  jpeg_compress_struct& codec = encoder.codec;
  codec.err = &encoder.errors;
  encoder.errors.guard([&] {
    jpeg_create_compress(&codec);
    jpeg_mem_dest(&codec, &encoder.bytes, &encoder.count);
    codec.image_height = static_cast<JDIMENSION>(image.height());
    codec.image_width = static_cast<JDIMENSION>(image.width());
    codec.input_components = Image::channels;
    codec.in_color_space = JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, quality, TRUE);
    jpeg_start_compress(&codec, TRUE);
    for (Index row = 0; row < image.height(); ++row) {
      auto* line = const_cast<JSAMPLE*>(image.at(row));
      jpeg_write_scanlines(&codec, &line, 1);
    }
    jpeg_finish_compress(&codec);
  });
  return {reinterpret_cast<const char*>(encoder.bytes), encoder.count};
}

}  // namespace weft::vision
