// A piece is one entry of a shard: a leaf, or a portion of one. It is the unit that has a checksum.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "weft/checkpoint/format.hpp"
#include "weft/io/messages.hpp"
#include "weft/io/windowed_reader.hpp"
#include "weft/replicas/byte_buffer.hpp"

namespace weft::detail {

/// The files of a checkpoint are damaged, so a restore may fall back to an older one. After any other error, such as a
/// newer format, it must not.
class CorruptCheckpoint : public Error {
 public:
  explicit CorruptCheckpoint(std::string_view cause) : Error(text("weft: ", cause)) {}
};

/// `file` is one that has a piece of the leaf.
[[noreturn]] inline void refuse_pieces(std::string_view file, std::string_view path) {
  throw CorruptCheckpoint(cannot_read(file, "the parts of '", path, "' do not make it up"));
}

inline void put_portion(ByteBuffer& out, const Portion& portion) {
  for (const Shape& shape : {portion.whole, portion.offsets, portion.extent}) out.put(shape);
}
inline Portion take_portion(ByteBuffer& in) { return {in.take<Shape>(), in.take<Shape>(), in.take<Shape>()}; }

/// All that a process needs to verify and read a piece, without the header of its shard.
struct SavedPiece {
  std::string path;
  const Encoding* encoding;  ///< One of `encodings`.
  Portion portion;
  std::int64_t file;  ///< The number in the name of its shard.
  Index offset;       ///< Of its bytes in that file.
  std::string checksum;

  void put(ByteBuffer& out) const {
    out.put(path);
    out.put(Index{encoding - encodings});
    put_portion(out, portion);
    out.put(file);
    out.put(offset);
    out.put(checksum);
  }
  static SavedPiece take(ByteBuffer& in) {
    return {in.take<std::string>(), &encodings[in.take<Index>()], take_portion(in), in.take<std::int64_t>(),
            in.take<Index>(),       in.take<std::string>()};
  }

  /// Returns the address of its elements in `shard`, once their checksum holds. Messages call that file `name`.
  const std::byte* verify(std::span<const std::byte> shard, std::string_view name, WindowedReader& reader) const {
    const Index end = offset + portion.extent.size() * encoding->bytes();
    std::uint32_t found = 0;
    for (Index at = offset; at < end && end <= std::ssize(shard); at += mapped_window_bytes) {
      const Index count = std::min(mapped_window_bytes, end - at);
      found = crc32c(shard.subspan(at, count), found);
      reader.note_read(count);
    }
    if (end > std::ssize(shard) || checksum != checksum_text(found))
      throw CorruptCheckpoint(cannot_read(name, "'", path, "' fails its checksum"));
    return shard.data() + offset;
  }
};

}  // namespace weft::detail
