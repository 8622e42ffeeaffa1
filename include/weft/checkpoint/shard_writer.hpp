// Writes one file of a checkpoint, with its label and checksums.
#pragma once

#include <string>
#include <vector>

#include "weft/checkpoint/format.hpp"
#include "weft/io/safetensors_writer.hpp"

namespace weft::detail {

inline std::string sizes_text(const Shape& shape) {
  std::string list;
  for (int axis = 0; axis < shape.rank; ++axis) list += text(axis > 0 ? "," : "", shape[axis]);
  return list;
}

/// It calls `finish`, which waits for the disk. `metadata` adds to the format's own, or overrides it.
template <class File>
void write_shard(File& file, std::vector<Source> sources, const ShardLabel& label, std::string_view context,
                 io::Metadata metadata = {}) {
  order_entries(sources);
  metadata.insert({{"weft_checkpoint", text(checkpoint_version)},
                   {"step", text(label.step)},
                   {"shard", text(label.shard)},
                   {"shards", text(label.shards)},
                   {"header_crc32c", checksum_text(0)}});
  if (label.shift != 0) metadata["shift"] = text(label.shift);
  for (const Source& source : sources) {
    metadata[text("crc32c.", source.path)] = checksum_text(0);
    if (!source.portion) continue;
    metadata[text("whole.", source.path)] = sizes_text(source.portion->whole);
    metadata[text("offsets.", source.path)] = sizes_text(source.portion->offsets);
  }
  file.write(safetensors_header(sources, metadata, context));

  for (const Source& source : sources) {
    std::uint32_t checksum = 0;
    source.stream(source.type, [&](std::span<const std::byte> piece) {
      checksum = crc32c(piece, checksum);
      file.write(piece);
    });
    metadata[text("crc32c.", source.path)] = checksum_text(checksum);
  }
  const std::string unsealed = safetensors_header(sources, metadata, context);
  metadata["header_crc32c"] = header_checksum(std::as_bytes(std::span(unsealed))).value();
  file.rewind();
  file.write(safetensors_header(sources, metadata, context));
  file.finish();
}

}  // namespace weft::detail
