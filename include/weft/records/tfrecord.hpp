// TFRecord files: sequences of byte strings with checksums.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

#include "weft/io/output_file.hpp"
#include "weft/io/tfrecord_frame.hpp"
#include "weft/records/input_stream.hpp"

namespace weft::io {

/// An `ExampleSource` of the records of one file, which may be compressed with gzip or zlib. After an error, `next()`
/// goes on with the following record, unless the damage hides where that starts.
class TfRecordReader {
 public:
  explicit TfRecordReader(const std::filesystem::path& path, Index most_bytes = detail::default_record_bytes)
      : most_bytes_(detail::checked_record_limit(most_bytes)), input_(path, "a TFRecord file", is_header) {}

  std::optional<std::string> next() {
    if (std::exchange(is_lost_, true)) return std::nullopt;
    std::string header(header_bytes, '\0');
    if (!input_.discard(std::exchange(unread_, 0))) return std::nullopt;
    header.resize(input_.read(header));
    if (header.empty()) return std::nullopt;
    if (header.size() < header_bytes) detail::fail("the file ends in the middle of it");
    if (!is_header(header)) detail::fail("its length fails its checksum, so the rest of the file cannot be read");

    std::uint64_t length = 0;
    for (int i = 7; i >= 0; --i) length = length << 8 | static_cast<unsigned char>(header[i]);
    if (length > most_bytes_) {
      unread_ = length + 4;
      is_lost_ = unread_ < length;
      detail::fail("it has ", length, " bytes, and the limit is ", most_bytes_);
    }
    std::string record(length + 4, '\0');
    if (input_.read(record) < record.size()) detail::fail("the file ends in the middle of it");
    is_lost_ = false;
    if (!record.ends_with(detail::tfrecord_checksum({record.data(), length}))) detail::fail("it fails its checksum");
    record.resize(length);
    return record;
  }

 private:
  static constexpr std::size_t header_bytes = 12;

  static bool is_header(std::string_view start) {
    return start.size() >= header_bytes && start.substr(8, 4) == detail::tfrecord_checksum(start.substr(0, 8));
  }

  std::uint64_t most_bytes_;
  detail::InputStream input_;
  std::uint64_t unread_ = 0;  ///< Of a record that was refused.
  bool is_lost_ = false;
};

/// Writes a range of strings as a plain TFRecord file, which appears whole or not at all.
template <std::ranges::input_range Records>
void write_tfrecords(const std::filesystem::path& path, Records&& records) {
  detail::write_atomically(path, [&](detail::OutputFile& file) {
    for (const auto& record : records) file.write(detail::tfrecord_frame(record));
  });
}

}  // namespace weft::io
