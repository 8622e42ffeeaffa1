// Opens one file of a checkpoint, and verifies it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "weft/checkpoint/format.hpp"
#include "weft/io/safetensors_parser.hpp"

namespace weft::detail {

/// The files of a checkpoint are damaged, so a restore may fall back to an older one. After any other error, such as a
/// newer format, it must not.
class CorruptCheckpoint : public Error {
 public:
  explicit CorruptCheckpoint(std::string_view cause) : Error(text("weft: ", cause)) {}
};

/// One file of a checkpoint. The constructor verifies all its checksums. It borrows the bytes.
class Shard {
 public:
  /// Messages call the file `name`.
  template <class = void>
  Shard(std::span<const std::byte> file, std::string name) : name_(std::move(name)) {
    try {
      contents_ = parse_safetensors(file, name_);
    } catch (const Error& error) {
      throw CorruptCheckpoint(cause_of(error));
    }
    if (field("header_crc32c") != header_checksum(contents_.header)) refuse_with("its header fails its checksum");
    if (number("weft_checkpoint") == 0) refuse_with("its format version is 0");
    if (number("weft_checkpoint") > checkpoint_version) {
      fail(name_, " has checkpoint format version ", number("weft_checkpoint"), ", and this Weft reads up to version ",
           checkpoint_version, ". Use a newer Weft");
    }
    for (const auto& [path, stored] : entries()) {
      if (field(text("crc32c.", path)) != checksum_text(crc32c(stored.bytes())))
        refuse_with("'", path, "' fails its checksum");
    }
  }

  const Catalog& entries() const { return contents_.entries; }
  const io::Metadata& metadata() const { return contents_.metadata; }
  ShardLabel label() const {
    const std::int64_t shift = contents_.metadata.contains("shift") ? number("shift") : 0;
    if (shift > ShardLabel::max_shift) refuse_with("its 'shift' is too large");
    if (number("shard") >= number("shards")) refuse_with("it is shard ", number("shard"), " of ", number("shards"));
    return {number("step"), number("shard"), number("shards"), shift};
  }

  /// A field such as "8,4", if it is there.
  std::optional<Shape> sizes(std::string_view key) const {
    if (!contents_.metadata.contains(key)) return std::nullopt;
    Shape list;
    for (std::string_view rest = field(key); !rest.empty();) {
      const std::string_view item = rest.substr(0, rest.find(','));
      const std::optional<std::int64_t> size = number_between("", item);
      if (!size || list.rank == max_rank) refuse_with("its '", key, "' is not a list of sizes");
      list = list.then(*size);
      rest.remove_prefix(std::min(item.size() + 1, rest.size()));
    }
    return list;
  }

  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    throw CorruptCheckpoint(cannot_read(name_, cause...));
  }

 private:
  std::string_view field(std::string_view key) const {
    const auto found = contents_.metadata.find(key);
    if (found == contents_.metadata.end()) refuse_with("its metadata has no '", key, "'");
    return found->second;
  }

  std::int64_t number(std::string_view key) const {
    const std::optional<std::int64_t> value = number_between("", field(key));
    if (!value) refuse_with("its '", key, "' is not a number");
    return *value;
  }

  std::string name_;
  SafetensorsContents contents_;
};

}  // namespace weft::detail
