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

/// Writes the header twice, since its checksums are known only after the elements. Then it calls `file.finish()`, which
/// waits for the disk. `metadata` adds to the format's own keys, or overrides them.
template <class File>
void write_shard(File& file, std::vector<const LeafRef*> entries, const ShardLabel& label, std::string_view context,
                 io::Metadata metadata = {}) {
  order_entries(entries);
  metadata.insert({{"weft_checkpoint", text(checkpoint_version)},
                   {"step", text(label.step)},
                   {"shard", text(label.shard)},
                   {"shards", text(label.shards)},
                   {"header_crc32c", checksum_text(0)}});
  if (label.shift != 0) metadata["shift"] = text(label.shift);
  for (const LeafRef* leaf : entries) {
    metadata[text("crc32c.", leaf->path)] = checksum_text(0);
    if (leaf->local_shape() == leaf->shape) continue;
    metadata[text("whole.", leaf->path)] = sizes_text(leaf->shape);
    metadata[text("offsets.", leaf->path)] = sizes_text(leaf->portion->offsets);
  }
  file.write(safetensors_header(entries, metadata, context));

  for (const LeafRef* leaf : entries) {
    std::uint32_t checksum = 0;
    stream_leaf(*leaf, leaf->type, [&](std::span<const std::byte> piece) {
      checksum = crc32c(piece, checksum);
      file.write(piece);
    });
    metadata[text("crc32c.", leaf->path)] = checksum_text(checksum);
  }
  const std::string unsealed = safetensors_header(entries, metadata, context);
  metadata["header_crc32c"] = header_checksum(std::as_bytes(std::span(unsealed))).value();
  file.rewind();
  file.write(safetensors_header(entries, metadata, context));
  file.finish();
}

}  // namespace weft::detail
