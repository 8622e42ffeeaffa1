// The Protocol Buffers messages of TensorBoard's event.proto and summary.proto, and the records that frame them.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"
#include "weft/io/crc32c.hpp"

namespace weft::detail::events {

inline std::string little_endian(std::uint64_t bits, int bytes) {
  std::string encoded;
  for (int i = 0; i < bytes; ++i) encoded += static_cast<char>(bits >> (8 * i));
  return encoded;
}

inline std::string varint(std::uint64_t number) {
  std::string encoded;
  for (; number >= 0x80; number >>= 7U) encoded += static_cast<char>(number | 0x80U);
  return encoded + static_cast<char>(number);
}

inline std::string field(unsigned number, std::int64_t value) { return varint(number << 3U) + varint(value); }
inline std::string field(unsigned number, double value) {
  return varint(number << 3U | 1U) + little_endian(std::bit_cast<std::uint64_t>(value), 8);
}
inline std::string field(unsigned number, std::string_view bytes) {
  return text(varint(number << 3U | 2U), varint(bytes.size()), bytes);
}
inline std::string field(unsigned number, float value) {
  return varint(number << 3U | 5U) + little_endian(std::bit_cast<std::uint32_t>(value), 4);
}

inline std::uint32_t masked_checksum(std::string_view bytes) {
  return std::rotr(crc32c(std::as_bytes(std::span(bytes))), 15) + 0xA282EAD8U;
}

inline std::string record(double wall_time, std::string_view content) {
  const std::string event = text(field(1, wall_time), content);
  const std::string length = little_endian(event.size(), 8);
  return length + little_endian(masked_checksum(length), 4) + event + little_endian(masked_checksum(event), 4);
}

inline std::string file_version() { return field(3, "brain.Event:2"); }

inline std::string session_start(std::int64_t step) {
  constexpr std::int64_t status_start = 1;
  return field(2, step) + field(7, field(1, status_start));
}

inline std::string scalar(std::string_view tag, float value, std::int64_t step) {
  return field(2, step) + field(5, field(1, field(1, tag) + field(2, value)));
}

}  // namespace weft::detail::events
