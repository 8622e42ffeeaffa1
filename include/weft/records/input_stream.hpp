// Reads a file from its start to its end, and inflates it on the way if it is compressed.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "weft/core/shape.hpp"
#include "weft/io/file_kind.hpp"

namespace weft::detail {

struct Inflation : z_stream {
  Inflation() : z_stream{} {
    constexpr int either_header = 32;
    if (inflateInit2(this, MAX_WBITS + either_header) != Z_OK) throw std::bad_alloc();
  }
  Inflation(const Inflation&) = delete;
  Inflation& operator=(const Inflation&) = delete;
  ~Inflation() { inflateEnd(this); }

  bool is_between_members = false;
};

/// zlib's own `gzread` would take a plain TFRecord file for gzip whenever its first length began with those two bytes.
class InputStream {
 public:
  /// `is_expected(start)` says whether a file that starts so has the `format`. If it has not, it must have it once it
  /// is inflated, as gzip or zlib.
  InputStream(const std::filesystem::path& path, std::string_view format, bool (*is_expected)(std::string_view))
      : packed_(chunk) {
    std::error_code error;
    if (const auto status = std::filesystem::status(path, error); !is_regular_file(status))
      fail(cannot_read(path.string(), error ? error.message() : "it is not a regular file"));
    file_.reset(std::fopen(path.c_str(), "rbe"));
    if (!file_) fail(cannot_read(path.string(), std::generic_category().message(errno)));

    const std::string start = peek().value_or("");
    if (start.empty() || is_expected(start)) return;
    inflation_.emplace();
    const std::optional<std::string> inflated = peek();
    inflation_.emplace();
    if (inflated && (inflated->empty() || is_expected(*inflated))) return;
    const auto kind = start.starts_with("\x1f\x8b") ? std::nullopt : kind_of_file(std::as_bytes(std::span(start)));
    fail(cannot_read(path.string(),
                     kind ? kind->in_place_of(format) : text("it is not ", format, ", plain or gzipped")));
  }

  /// Fills `out` unless the file ends first, and returns how many bytes there were. Its errors do not name the file.
  std::size_t read(std::span<char> out) { return inflation_ ? inflate_into(out) : read_plain(out); }

  /// Returns whether the file had so many more bytes.
  bool discard(std::uint64_t count) {
    char room[4096];
    for (std::size_t part = 0; count > 0; count -= part) {
      part = static_cast<std::size_t>(std::min<std::uint64_t>(count, sizeof room));
      if (read({room, part}) < part) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t chunk = 1 << 16;

  /// The first bytes, or as many as precede an error. It is nothing if none does.
  std::optional<std::string> peek() {
    std::optional<std::string> start = "";
    try {
      for (char byte = 0; start->size() < 512 && read({&byte, 1}) > 0;) *start += byte;
    } catch (const Error&) {
      if (start->empty()) start.reset();
    }
    std::fseek(file_.get(), 0,
               SEEK_SET);  // Unlike `rewind`, it leaves a failure of the disk for the next read to report.
    return start;
  }

  std::size_t read_plain(std::span<char> out) {
    const std::size_t count = std::fread(out.data(), 1, out.size(), file_.get());
    if (std::ferror(file_.get()) != 0)
      throw Unskippable("the file cannot be read: ", std::generic_category().message(errno));
    return count;
  }

  /// A gzip file may be several, end to end.
  std::size_t inflate_into(std::span<char> out) {
    Inflation& stream = *inflation_;
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = static_cast<uInt>(out.size());
    while (stream.avail_out > 0) {
      if (stream.avail_in == 0) {
        stream.next_in = reinterpret_cast<Bytef*>(packed_.data());
        stream.avail_in = static_cast<uInt>(read_plain(packed_));
        if (stream.avail_in == 0 && stream.is_between_members) break;
      }
      const int status = ::inflate(&stream, Z_NO_FLUSH);
      if (status == Z_BUF_ERROR) fail("the file's compressed data is cut short");
      if (status != Z_OK && status != Z_STREAM_END)
        fail("the file cannot be inflated: ", std::string_view(stream.msg != nullptr ? stream.msg : zError(status)));
      stream.is_between_members = status == Z_STREAM_END;
      if (stream.is_between_members) inflateReset(&stream);
    }
    return out.size() - stream.avail_out;
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::vector<char> packed_;
  std::optional<Inflation> inflation_;
};

inline constexpr Index default_record_bytes = Index{64} << 20;

/// zlib counts in 32 bits, and a protocol buffer has at most 2 GiB.
inline std::uint64_t checked_record_limit(Index most_bytes) {
  if (most_bytes < 0 || most_bytes > INT32_MAX) fail("the limit on a record cannot be ", most_bytes, " bytes");
  return static_cast<std::uint64_t>(most_bytes);
}

}  // namespace weft::detail
