// Properties of the readers of .npz files and of the index of safetensors shards.
#pragma once

#include <filesystem>
#include <string>
#include <weft/npz.hpp>

#include "io/properties/arrays.hpp"

namespace test::properties {

/// An entry that unpacks has the type and the shape that were listed for it.
inline bool npz(Bytes file) {
  return accepts("some.npz", [&] {
    const weft::detail::NpzArchive archive(file, "some.npz");
    for (const auto& [name, listed] : archive.list()) {
      if (!listed.encoding().fault.empty()) continue;
      const auto [stored, owner] = archive.unpack(name);
      require(stored.describe() == listed.describe(), "an entry is what was listed", stored.describe());
      // An inflated entry has an allocation of its own, whose end a sanitizer sees.
      if (stored.size() <= 4096) check_array(stored, owner ? stored.bytes() : file);
    }
  });
}

/// No shard's path leads out of the index's folder.
inline bool shard_index(Bytes file) {
  return accepts("some.index.json", [&] {
    for (const auto& [name, shard] : weft::detail::parse_shard_index(file, "some.index.json")) {
      const std::string path = (std::filesystem::path("/folder/") / shard).lexically_normal().string();
      require(path.starts_with("/folder/") && path.find('\0') == path.npos, "a shard lies in the folder", path);
    }
  });
}

}  // namespace test::properties
