// Finds the members of a zip archive, with or without the zip64 extensions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/io/file_kind.hpp"

namespace weft::detail {

inline constexpr std::uint64_t max_zip_members = 1'000'000;
/// Deflate spends at least two bits on a run of 258 bytes.
inline constexpr std::uint64_t max_deflate_ratio = 1032;

/// It borrows the bytes of the archive.
struct ZipMember {
  std::string_view name;
  std::span<const std::byte> packed;
  std::uint64_t size = 0;  ///< Once it is unpacked, if the archive is right.
  std::uint32_t crc = 0;
  bool deflated = false;
};

/// Takes sizes and checksums from the central directory alone. An archive that was written to a stream has none in its
/// local headers, and its data descriptors only repeat the directory.
class ZipParser {
 public:
  /// Messages call the file `name`.
  ZipParser(std::span<const std::byte> file, std::string_view name) : file_(as_characters(file)), name_(name) {}

  /// The members, in the order of the file. No two overlap, so no byte of the archive is inflated twice.
  std::vector<ZipMember> parse() && {
    const auto [count, offset] = find_directory();
    if (count > max_zip_members) refuse_with("it has more than ", max_zip_members, " entries");
    std::vector<ZipMember> members;
    for (at_ = offset; members.size() < count;) members.push_back(parse_member());

    // The directory must end here. If the count were too low, the remaining entries would be dropped silently.
    if (const std::string_view next = take(4); next != end_record && next != zip64_end_record) refuse_damage();

    // A member's name points into its local header, and so marks where it starts.
    std::sort(members.begin(), members.end(),
              [](const auto& a, const auto& b) { return a.name.data() < b.name.data(); });
    const char* covered = file_.data();
    for (const ZipMember& member : members) {
      if (member.name.data() < covered) refuse_with("'", member.name, "' overlaps another entry");
      covered = as_characters(member.packed).data() + member.packed.size();
    }
    return members;
  }

 private:
  static constexpr std::string_view central_header = "PK\1\2";
  static constexpr std::string_view local_header = "PK\3\4";
  static constexpr std::string_view end_record = "PK\5\6";
  static constexpr std::string_view zip64_end_record = "PK\6\6";
  static constexpr std::string_view zip64_locator = "PK\6\7";

  struct Directory {
    std::uint64_t count;
    std::uint64_t offset;
  };

  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    fail(cannot_read(name_, cause...));
  }
  [[noreturn]] void refuse_damage() const { refuse_with("its zip directory is damaged. Copy or download it again"); }

  std::string_view take(std::uint64_t bytes) {
    if (at_ > file_.size() || bytes > file_.size() - at_) refuse_damage();
    return file_.substr(std::exchange(at_, at_ + bytes), bytes);
  }

  std::uint64_t take_number(std::size_t bytes) {
    std::uint64_t number = 0;
    std::memcpy(&number, take(bytes).data(), bytes);
    return number;
  }

  void expect(std::string_view signature) {
    if (take(signature.size()) != signature) refuse_damage();
  }

  /// Searches backwards. Only the archive's comment follows the end record, whose last field is the length of that
  /// comment.
  std::size_t find_end_record() {
    constexpr std::size_t record_bytes = 22;
    for (std::size_t comment = 0; comment <= 0xFFFF && record_bytes + comment <= file_.size(); ++comment) {
      const std::size_t start = file_.size() - comment - record_bytes;
      at_ = start + record_bytes - 2;
      if (file_.substr(start).starts_with(end_record) && take_number(2) == comment) return start;
    }
    refuse_with(file_.starts_with(local_header)
                    ? "it is cut short: its zip directory is missing. Copy or download it again"
                    : "it is not a zip archive, as a .npz file is");
  }

  Directory find_directory() {
    constexpr std::size_t locator_bytes = 20;
    const std::size_t end = find_end_record();
    const bool zip64 = end >= locator_bytes && file_.substr(end - locator_bytes).starts_with(zip64_locator);
    if (zip64) {
      at_ = end - locator_bytes + 8;  // Past the signature and a disk's number.
      at_ = take_number(8);
      expect(zip64_end_record);
      take(28);  // The record's length, two versions, two disks, and the count on this disk.
    } else {
      at_ = end + 10;  // Past the signature, two disks, and the count on this disk.
    }
    const std::uint64_t count = take_number(zip64 ? 8 : 2);
    take(zip64 ? 8 : 4);  // The directory's length.
    return {count, take_number(zip64 ? 8 : 4)};
  }

  ZipMember parse_member() {
    constexpr std::uint64_t encrypted_flag = 1;
    constexpr std::uint64_t stored_method = 0;
    constexpr std::uint64_t deflate_method = 8;
    expect(central_header);
    take(4);  // Two versions.
    const std::uint64_t flags = take_number(2);
    const std::uint64_t method = take_number(2);
    take(4);  // The time.
    const auto crc = static_cast<std::uint32_t>(take_number(4));
    std::uint64_t packed_size = take_number(4);
    std::uint64_t size = take_number(4);
    const std::uint64_t name_length = take_number(2);
    const std::uint64_t extra_length = take_number(2);
    const std::uint64_t comment_length = take_number(2);
    take(8);  // The disk, and attributes.
    std::uint64_t offset = take_number(4);
    const std::string_view name = take(name_length);
    const std::uint64_t next = at_ + extra_length + comment_length;
    widen(at_ + extra_length, {&size, &packed_size, &offset});

    if ((flags & encrypted_flag) != 0) refuse_with("'", name, "' is encrypted");
    if (method != stored_method && method != deflate_method)
      refuse_with("'", name, "' has compression method ", method, ", not deflate. Save it with np.savez_compressed");
    ZipMember member = locate(name, offset, packed_size);
    if (method == stored_method ? size != packed_size : size > packed_size * max_deflate_ratio)
      refuse_with("'", name, "' declares ", size, " bytes, which its ", packed_size, " in the file cannot give");
    member.size = size;
    member.crc = crc;
    member.deflated = method == deflate_method;
    at_ = next;
    return member;
  }

  /// Reads the extra fields up to `end`. The zip64 field has the real value, in order, of each of the `numbers` that is
  /// 0xFFFFFFFF.
  void widen(std::uint64_t end, std::initializer_list<std::uint64_t*> numbers) {
    constexpr std::uint64_t zip64_field = 1;
    while (at_ + 4 <= end) {
      const std::uint64_t field = take_number(2);
      const std::uint64_t length = take_number(2);
      const std::uint64_t field_end = at_ + length;
      for (std::uint64_t* const number : numbers) {
        if (field == zip64_field && *number == 0xFFFF'FFFF) *number = take_number(8);
      }
      if (at_ > field_end || field_end > end) refuse_damage();
      at_ = field_end;
    }
  }

  ZipMember locate(std::string_view name, std::uint64_t offset, std::uint64_t packed_size) {
    at_ = offset;
    expect(local_header);
    take(22);  // What the directory has too.
    const std::uint64_t name_length = take_number(2);
    const std::uint64_t extra_length = take_number(2);
    const std::string_view local_name = take(name_length);
    if (local_name != name) refuse_damage();
    take(extra_length);
    const std::string_view packed = take(packed_size);
    return {local_name, std::as_bytes(std::span(packed))};
  }

  std::string_view file_;
  std::string_view name_;
  std::uint64_t at_ = 0;
};

}  // namespace weft::detail
