// What the writer and the reader of a checkpoint agree on: the names of its files, their labels and their checksums.
#pragma once

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "weft/core/error.hpp"
#include "weft/io/crc32c.hpp"

namespace weft::detail {

inline constexpr std::int64_t checkpoint_version = 1;

/// The N of a `name` that is exactly `before`, N as `text` writes it, and `after`.
inline std::optional<std::int64_t> number_between(std::string_view before, std::string_view name,
                                                  std::string_view after = "") {
  if (!name.starts_with(before)) return std::nullopt;
  std::int64_t number = -1;
  std::from_chars(name.data() + before.size(), name.data() + name.size(), number);
  return number >= 0 && name == text(before, number, after) ? std::optional(number) : std::nullopt;
}

inline std::string shard_name(std::int64_t shard) { return text("shard-", shard, ".safetensors"); }
inline std::optional<std::int64_t> shard_of(const std::filesystem::path& file) {
  return number_between("shard-", file.filename().string(), ".safetensors");
}

/// Always eight digits, so that a header keeps its length when its checksums are filled in.
inline std::string checksum_text(std::uint32_t checksum) {
  std::string digits(8, '0');
  for (auto digit = digits.rbegin(); checksum != 0; checksum /= 16) *digit++ = "0123456789abcdef"[checksum % 16];
  return digits;
}

/// The checksum of a header, from its length to its padding, with its own digits taken as zeros. Every version of the
/// format must keep this rule, so that a newer checkpoint can be told from a damaged one.
inline std::optional<std::string> header_checksum(std::span<const std::byte> header) {
  constexpr std::string_view key = R"("header_crc32c":")";
  const std::string_view characters(reinterpret_cast<const char*>(header.data()), header.size());
  // The key follows a comma or a brace. Within another string, a backslash would precede its quote.
  std::size_t at = characters.find(key, 1);
  while (at != std::string_view::npos && characters[at - 1] == '\\') at = characters.find(key, at + 1);
  const std::string zeros = checksum_text(0);
  if (at == std::string_view::npos || at + key.size() + zeros.size() > header.size()) return std::nullopt;
  at += key.size();
  const std::uint32_t so_far = crc32c(std::as_bytes(std::span(zeros)), crc32c(header.first(at)));
  return checksum_text(crc32c(header.subspan(at + zeros.size()), so_far));
}

/// Says which checkpoint a file belongs to, and which of its shards it is. It is stored in the file's metadata.
struct ShardLabel {
  static constexpr std::int64_t max_shift = INT32_MAX;

  std::int64_t step;
  std::int64_t shard = 0;
  std::int64_t shards = 1;
  /// Added to the number in the name of every file but the first. A save that replaces a checkpoint uses it to avoid
  /// the names of the old files, which must stay valid until the commit.
  std::int64_t shift = 0;

  bool operator==(const ShardLabel&) const = default;
  ShardLabel for_shard(std::int64_t number) const { return {step, number, shards, shift}; }
  std::int64_t file() const { return shard == 0 ? 0 : shard + shift; }
};

}  // namespace weft::detail
