// The Protocol Buffers messages of TensorBoard's event.proto and summary.proto, and the records that frame them.
#pragma once

#include <bit>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"
#include "weft/io/messages.hpp"
#include "weft/io/tfrecord_frame.hpp"
#include "weft/io/utf8.hpp"
#include "weft/train/plots.hpp"

namespace weft::detail::events {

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
  return field_key(number, WireType::fixed64) + to_little_endian(std::bit_cast<std::uint64_t>(value), 8);
}
inline std::string field(unsigned number, float value) {
  return field_key(number, WireType::fixed32) + to_little_endian(std::bit_cast<std::uint32_t>(value), 4);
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
inline constexpr unsigned value_image = 4;
inline constexpr unsigned value_histo = 5;
inline constexpr unsigned image_height = 1;
inline constexpr unsigned image_width = 2;
inline constexpr unsigned image_encoded_image_string = 4;
inline constexpr unsigned histogram_min = 1;
inline constexpr unsigned histogram_max = 2;
inline constexpr unsigned histogram_num = 3;
inline constexpr unsigned histogram_sum = 4;
inline constexpr unsigned histogram_sum_squares = 5;
inline constexpr unsigned histogram_bucket_limit = 6;
inline constexpr unsigned histogram_bucket = 7;

/// An `Event` with the fields in `content`, framed as a TFRecord.
inline std::string record(double wall_time, std::string_view content) {
  return tfrecord_frame(text(field(event_wall_time, wall_time), content));
}

inline std::string file_version() { return string_field(event_file_version, "brain.Event:2"); }

inline std::string session_start(std::int64_t step) {
  constexpr std::int64_t status_start = 1;
  return field(event_step, step) + field(event_session_log, field(session_log_status, status_start));
}

/// `content` is the field of a `Summary.Value` that holds what is shown.
inline std::string summary(std::string_view tag, std::string_view content, std::int64_t step) {
  return field(event_step, step) +
         field(event_summary, field(summary_value, text(string_field(value_tag, tag), content)));
}

inline std::string scalar(std::string_view tag, float value, std::int64_t step) {
  return summary(tag, field(value_simple_value, value), step);
}

inline std::string histogram(std::string_view tag, const train::Histogram& values, std::int64_t step) {
  std::string fields = text(field(histogram_min, values.least), field(histogram_max, values.greatest),
                            field(histogram_num, std::accumulate(values.counts.begin(), values.counts.end(), 0.0)),
                            field(histogram_sum, values.sum), field(histogram_sum_squares, values.sum_of_squares));
  for (double done = 0; const double count : values.counts) {
    const double limit = std::lerp(values.least, values.greatest, ++done / static_cast<double>(values.counts.size()));
    append(fields, field(histogram_bucket_limit, limit), field(histogram_bucket, count));
  }
  return summary(tag, field(value_histo, fields), step);
}

inline std::string image(std::string_view tag, const train::Picture& picture, std::int64_t step) {
  const std::string fields = text(field(image_height, picture.height), field(image_width, picture.width),
                                  field(image_encoded_image_string, picture.encoded));
  return summary(tag, field(value_image, fields), step);
}

}  // namespace weft::detail::events
