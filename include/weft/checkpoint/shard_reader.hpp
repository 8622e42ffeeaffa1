// Reads and verifies the header of one file of a checkpoint.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/checkpoint/piece.hpp"
#include "weft/io/safetensors_parser.hpp"

namespace weft::detail {

/// One file of a checkpoint. The constructor verifies the header, and reads no element. It borrows the bytes.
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
  }

  std::vector<SavedPiece> pieces() const {
    const std::int64_t file = label().file();
    std::vector<SavedPiece> all;
    for (const auto& [path, stored] : contents_.entries) {
      if (stored.encoding().kind == Encoding::unsupported) refuse_pieces(name_, path);
      const Portion portion{sizes(text("whole.", path)).value_or(stored.shape()),
                            sizes(text("offsets.", path)).value_or(Shape{stored.shape().rank}), stored.shape()};
      all.push_back({path, &stored.encoding(), portion, file, stored.bytes().data() - contents_.header.data(),
                     std::string(field(text("crc32c.", path)))});
    }
    return all;
  }

  const io::Metadata& metadata() const { return contents_.metadata; }
  ShardLabel label() const {
    const std::int64_t shift = contents_.metadata.contains("shift") ? number("shift") : 0;
    if (shift > ShardLabel::max_shift) refuse_with("its 'shift' is too large");
    if (number("shard") >= number("shards")) refuse_with("it is shard ", number("shard"), " of ", number("shards"));
    return {number("step"), number("shard"), number("shards"), shift};
  }

  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    throw CorruptCheckpoint(cannot_read(name_, cause...));
  }

 private:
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
