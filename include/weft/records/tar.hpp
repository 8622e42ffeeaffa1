// Reads the files of a tar archive in order: POSIX's format, with the long names and sizes of pax and of GNU tar.
#pragma once

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "weft/records/input_stream.hpp"

namespace weft::detail {

/// After any error, it gives no more.
class TarReader {
 public:
  struct Member {
    std::string path;
    std::uint64_t size = 0;
    bool is_link = false;
  };

  explicit TarReader(const std::filesystem::path& path) : input_(path, "a tar archive", is_tar) {}

  static bool is_tar(std::string_view start) { return start.size() >= block && (is_end(start) || has_checksum(start)); }

  /// The next regular file or link.
  std::optional<Member> next() {
    if (std::exchange(is_lost_, true)) return std::nullopt;
    std::optional<std::string> long_path;
    std::optional<std::uint64_t> long_size;
    while (true) {
      if (!input_.discard(std::exchange(unread_, 0))) fail(cut_short);
      const std::string header = take(block);
      if (is_end(header)) return verify_rest();
      if (!has_checksum(header)) fail("a header of the archive fails its checksum, so the rest cannot be read");

      const char type = header[156];
      const bool describes_next = type == 'x' || type == 'L' || type == 'K' || type == 'g';
      const std::uint64_t size = long_size && !describes_next ? *long_size : size_in(header);
      if (size > INT64_MAX || (describes_next && size > most_description)) fail("a header of the archive is too large");
      unread_ = (size + block - 1) / block * block;
      if (type == 'L') long_path = std::string(until_null(content(size)));
      if (type == 'x') read_pax(content(size), long_path, long_size);
      if (describes_next) continue;
      if (type == 'S') fail("the archive has a sparse file. Pack it again without --sparse");

      Member member{std::exchange(long_path, std::nullopt).value_or(path_in(header)), size, type == '1' || type == '2'};
      long_size.reset();
      if (!member.is_link && type != '0' && type != '\0' && type != '7') continue;
      is_lost_ = false;
      return member;
    }
  }

  /// The bytes of the member that `next` gave last, which has this `size`.
  std::string content(std::uint64_t size) {
    const bool was_lost = std::exchange(is_lost_, true);
    std::string bytes = take(size);
    unread_ -= size;
    is_lost_ = was_lost;
    return bytes;
  }

 private:
  static constexpr std::size_t block = 512;
  static constexpr std::size_t most_description = 1 << 20;
  static constexpr std::string_view cut_short = "the archive is cut short";

  std::string take(std::uint64_t size) {
    std::string bytes(size, '\0');
    if (input_.read(bytes) < size) fail(cut_short);
    return bytes;
  }

  /// Only zeros may follow the end. Reading them also reaches the checksum of a gzip file.
  std::nullopt_t verify_rest() {
    for (std::string rest(block, '\0'); input_.read(rest) > 0;) {
      if (!is_end(rest)) fail("the archive goes on after a block of zeros, so it is damaged or is several joined");
    }
    return std::nullopt;
  }

  static std::string_view until_null(std::string_view field) { return field.substr(0, field.find('\0')); }
  static bool is_end(std::string_view header) { return header.find_first_not_of('\0') >= block; }

  static std::optional<std::uint64_t> number_in(std::string_view field, int base) {
    field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
    std::uint64_t number = 0;
    const bool is_read = std::from_chars(field.data(), field.data() + field.size(), number, base).ec == std::errc{};
    return is_read ? std::optional(number) : std::nullopt;
  }

  /// The field of the checksum counts as spaces.
  static bool has_checksum(std::string_view header) {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < block; ++i) sum += i >= 148 && i < 156 ? ' ' : static_cast<unsigned char>(header[i]);
    return number_in(header.substr(148, 8), 8) == sum;
  }

  /// It is octal, or after a first byte of 128 big-endian.
  static std::uint64_t size_in(std::string_view header) {
    if (!header.substr(124).starts_with(std::string_view("\x80\0\0\0", 4)))
      return number_in(header.substr(124, 12), 8).value_or(UINT64_MAX);
    std::uint64_t size = 0;
    for (const char byte : header.substr(128, 8)) size = size << 8 | static_cast<unsigned char>(byte);
    return size;
  }

  static std::string path_in(std::string_view header) {
    const bool is_posix = header.substr(257).starts_with(std::string_view("ustar\0", 6));
    const std::string_view folder = is_posix ? until_null(header.substr(345, 155)) : "";
    return text(folder, folder.empty() ? "" : "/", until_null(header.substr(0, 100)));
  }

  /// Each of its records is "LENGTH KEY=VALUE\n".
  static void read_pax(std::string_view records, std::optional<std::string>& path, std::optional<std::uint64_t>& size) {
    while (!records.empty()) {
      const std::uint64_t length = number_in(records, 10).value_or(0);
      const std::size_t space = records.find(' ');
      if (length > records.size() || space == records.npos || space + 2 > length)
        fail("a pax header of the archive is damaged");
      const std::string_view record = records.substr(space + 1, length - space - 2);
      if (record.starts_with("path=")) path = record.substr(5);
      if (record.starts_with("size=")) size = number_in(record.substr(5), 10).value_or(UINT64_MAX);
      if (record.starts_with("GNU.sparse.")) fail("the archive has a sparse file. Pack it again without --sparse");
      records.remove_prefix(length);
    }
  }

  InputStream input_;
  std::uint64_t unread_ = 0;  ///< Of the current member, with its padding.
  bool is_lost_ = false;
};

}  // namespace weft::detail
