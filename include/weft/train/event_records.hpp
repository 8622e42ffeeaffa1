// The Protocol Buffers messages of TensorBoard's event.proto and summary.proto, and the records that frame them.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"
#include "weft/io/crc32c.hpp"
#include "weft/io/messages.hpp"
#include "weft/io/utf8.hpp"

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

/// How the value of a field is encoded.
enum class WireType : unsigned { varint = 0, fixed64 = 1, length_delimited = 2, fixed32 = 5 };

/// What precedes the value of the field `number`.
inline std::string field_key(unsigned number, WireType type) {
  return varint(number << 3U | static_cast<unsigned>(type));
}

inline std::string field(unsigned number, std::int64_t value) {
  return field_key(number, WireType::varint) + varint(value);
}
inline std::string field(unsigned number, double value) {
  return field_key(number, WireType::fixed64) + little_endian(std::bit_cast<std::uint64_t>(value), 8);
}
inline std::string field(unsigned number, float value) {
  return field_key(number, WireType::fixed32) + little_endian(std::bit_cast<std::uint32_t>(value), 4);
}
/// Bytes, or a nested message.
inline std::string field(unsigned number, std::string_view bytes) {
  return text(field_key(number, WireType::length_delimited), varint(bytes.size()), bytes);
}

/// A field of the type `string`. One that is not UTF-8 would make a reader give up on the whole file.
inline std::string string_field(unsigned number, std::string_view characters) {
  if (is_utf8(characters)) return field(number, characters);
  const std::string_view valid = characters.substr(0, valid_utf8_length(characters));
  fail("cannot write \"", excerpt(valid), "\\ufffd", valid.size() + 1 < characters.size() ? "..." : "",
       "\" to an event file: it is not UTF-8, which TensorBoard needs. Convert it first");
}

// The number of each field, named after its message and itself: `event_step` is `Event.step`, and `value_tag` is
// `Summary.Value.tag`.
inline constexpr unsigned event_wall_time = 1;
inline constexpr unsigned event_step = 2;
inline constexpr unsigned event_file_version = 3;
inline constexpr unsigned event_summary = 5;
inline constexpr unsigned event_session_log = 7;
inline constexpr unsigned session_log_status = 1;
inline constexpr unsigned summary_value = 1;
inline constexpr unsigned value_tag = 1;
inline constexpr unsigned value_simple_value = 2;

/// TFRecord's masked CRC-32C.
inline std::uint32_t masked_checksum(std::string_view bytes) {
  return std::rotr(crc32c(std::as_bytes(std::span(bytes))), 15) + 0xA282EAD8U;
}

/// An `Event` with the fields in `content`, framed as a TFRecord: its length and its bytes, each followed by a
/// checksum.
inline std::string record(double wall_time, std::string_view content) {
  const std::string event = text(field(event_wall_time, wall_time), content);
  const std::string length = little_endian(event.size(), 8);
  return length + little_endian(masked_checksum(length), 4) + event + little_endian(masked_checksum(event), 4);
}

inline std::string file_version() { return string_field(event_file_version, "brain.Event:2"); }

inline std::string session_start(std::int64_t step) {
  constexpr std::int64_t status_start = 1;
  return field(event_step, step) + field(event_session_log, field(session_log_status, status_start));
}

inline std::string scalar(std::string_view tag, float value, std::int64_t step) {
  const std::string tagged = string_field(value_tag, tag) + field(value_simple_value, value);
  return field(event_step, step) + field(event_summary, field(summary_value, tagged));
}

}  // namespace weft::detail::events
