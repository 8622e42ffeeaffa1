// The frame of a TFRecord: its length and its bytes, each followed by a checksum. TensorBoard's events have it too.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"
#include "weft/io/crc32c.hpp"

namespace weft::detail {

inline std::string to_little_endian(std::uint64_t bits, int bytes) {
  std::string encoded;
  for (int i = 0; i < bytes; ++i) encoded += static_cast<char>(bits >> (8 * i));
  return encoded;
}

/// The four bytes of the masked CRC-32C.
inline std::string tfrecord_checksum(std::string_view bytes) {
  return to_little_endian(std::rotr(crc32c(std::as_bytes(std::span(bytes))), 15) + 0xA282EAD8U, 4);
}

inline std::string tfrecord_frame(std::string_view bytes) {
  const std::string length = to_little_endian(bytes.size(), 8);
  return text(length, tfrecord_checksum(length), bytes, tfrecord_checksum(bytes));
}

}  // namespace weft::detail
