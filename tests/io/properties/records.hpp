// The properties of the readers of records and images.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <weft/records.hpp>
#include <weft/vision.hpp>

#include "io/properties/property.hpp"
#include "io/scratch.hpp"

namespace test::properties {

/// Reading goes on after an error, and still comes to an end. Returns whether there was no error.
template <class Reader>
bool reads_to_an_end(std::string_view bytes) {
  const Scratch scratch;
  const std::filesystem::path path = write_file(scratch.path / "records", std::string(bytes));
  std::optional<Reader> reader;
  if (!accepts("records", [&] { reader.emplace(path, 1 << 16); })) return false;
  bool is_clean = true;
  // Nothing inflates to more than 1,032 times its size, and a record takes 16 bytes.
  for (std::size_t records = 0; records <= 100 * bytes.size() + 1; ++records) {
    bool has_more = true;
    is_clean = accepts("", [&] { has_more = reader->next().has_value(); }) && is_clean;
    if (!has_more) return is_clean;
  }
  require(false, "a file has an end");
  return false;
}

// Few changes would get past the checksums, so these formats are also read with those mended.

inline bool tfrecord(Bytes input) {
  std::string mended(characters_of(input));
  for (std::size_t first = 0; !mended.starts_with("\x1f\x8b") && first + 12 <= mended.size();) {
    mended.replace(first + 8, 4, weft::detail::tfrecord_checksum(mended.substr(first, 8)));
    const std::size_t length = static_cast<unsigned char>(mended[first]);
    if (first + 16 + length > mended.size()) break;
    mended.replace(first + 12 + length, 4, weft::detail::tfrecord_checksum(mended.substr(first + 12, length)));
    first += 16 + length;
  }
  reads_to_an_end<weft::io::TfRecordReader>(characters_of(input));
  return reads_to_an_end<weft::io::TfRecordReader>(mended);
}

inline bool tar(Bytes input) {
  std::string mended(characters_of(input));
  for (std::size_t first = 0; first + 512 <= mended.size(); first += 512) {
    if (mended.compare(first + 257, 5, "ustar") != 0) continue;
    mended.replace(first + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (const char byte : std::string_view(mended).substr(first, 512)) sum += static_cast<unsigned char>(byte);
    for (std::size_t digit = 6; digit-- > 0; sum /= 8) mended[first + 148 + digit] = static_cast<char>('0' + sum % 8);
  }
  reads_to_an_end<weft::io::WebDatasetReader>(mended);
  return reads_to_an_end<weft::io::WebDatasetReader>(characters_of(input));
}

inline bool tf_example(Bytes input) {
  std::string written;
  if (!accepts("tf.Example", [&] { written = weft::io::TfExample::parse(characters_of(input)).serialized(); }))
    return false;
  require(weft::io::TfExample::parse(written).serialized() == written, "what is written reads as the same example");
  return true;
}

inline bool image(Bytes input) {
  return accepts("image", [&] {
    const auto crop = weft::vision::random_resized_crop(characters_of(input), {7, 40}, weft::Key{input.size()},
                                                        {.most_pixels = 1 << 16});
    require(crop.size() == weft::vision::Size{7, 40}, "a crop has the size that was asked for");
  });
}

inline bool png(Bytes input) {
  std::vector mended(input.begin(), input.end());
  for (std::size_t chunk = 8; chunk + 12 <= mended.size();) {
    const auto length = static_cast<std::size_t>(mended[chunk + 2]) * 256 + static_cast<std::size_t>(mended[chunk + 3]);
    if (chunk + 12 + length > mended.size()) break;
    const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(&mended[chunk + 4]), length + 4);
    for (std::size_t i = 0; i < 4; ++i)
      mended[chunk + 8 + length + i] = static_cast<std::byte>(checksum >> (24 - 8 * i));
    chunk += 12 + length;
  }
  image(input);
  return image(mended);
}

}  // namespace test::properties
