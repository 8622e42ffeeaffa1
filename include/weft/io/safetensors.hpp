// Trees in files of the safetensors format, keyed by leaf path.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weft/io/array_file.hpp"
#include "weft/io/safetensors_index.hpp"
#include "weft/io/safetensors_writer.hpp"

namespace weft::io {

/// An open file, mapped into memory. Its header has been checked, and its entries are read on demand.
class Safetensors : public detail::ArrayFile {
 public:
  /// `path` is one file, or the `.index.json` of several shards, which then count as one.
  template <class = void>
  explicit Safetensors(const std::filesystem::path& path) : ArrayFile(path) {
    const std::span<const std::byte> file = map(path);
    if (detail::starts_as_json_object(detail::as_characters(file))) {
      open_shards(path.parent_path(), detail::parse_shard_index(file, path.string()));
    } else {
      detail::SafetensorsContents contents = detail::parse_safetensors(file, path.string());
      entries_ = std::move(contents.entries);
      metadata_ = std::move(contents.metadata);
    }
  }

  /// With several shards, a key has the value from the first shard that has it.
  const Metadata& metadata() const { return metadata_; }

 private:
  /// If several shards have an entry, the index says which one counts. An entry that the index does not list is still
  /// read.
  template <class = void>
  void open_shards(const std::filesystem::path& folder, const detail::ShardIndex& index) {
    std::set<std::string_view> shards;
    for (const auto& entry : index) shards.insert(entry.second);
    for (const std::string_view shard : shards) {
      const std::filesystem::path path = folder / shard;
      detail::SafetensorsContents contents = detail::parse_safetensors(map(path), path.string());
      metadata_.merge(contents.metadata);
      for (const auto& [name, stored] : contents.entries) {
        if (const auto listed = index.find(name); listed != index.end() && listed->second != shard) continue;
        if (!entries_.emplace(name, stored).second) refuse_with("two shards have '", name, "', and it chooses neither");
      }
    }
    for (const auto& [name, shard] : index) {
      if (!contains(name))
        refuse_with("it puts '", name, "' in ", shard, ", which has no such entry. Take all files from one revision");
    }
  }

  Metadata metadata_;
};

/// Saves each leaf under its path, or as `rules` say. Rules are for another library's files, so with them adapters are
/// merged and 8-bit weights become floats. The file appears whole, or not at all.
template <class Tree>
void save_safetensors(const std::filesystem::path& path, const Tree& tree, const Metadata& metadata = {},
                      const Mapping& rules = {}) {
  static_assert(!detail::Portioned<Tree>, "weft: one file holds whole leaves; unshard the value, or use a checkpoint");
  detail::SaveSources sources{detail::leaves_of<detail::LeafUse::file>(tree)};
  if (!rules.empty()) detail::merge_matrices(sources, tree);
  detail::write_safetensors(path, std::move(sources), metadata, rules);
}

/// Loads in place: each tensor keeps its device, and its address if that is pinned. An `Array` takes the file's shape.
/// Every check comes before the first leaf changes. `path` may be the `.index.json` of several shards.
template <class Tree>
void load_safetensors(const std::filesystem::path& path, Tree& tree, const LoadOptions& options = {}) {
  Safetensors(path).load(tree, options);
}

/// Loads into a new `Tree` on the host.
template <class Tree>
Tree load_safetensors(const std::filesystem::path& path, const LoadOptions& options = {}) {
  Tree tree{};
  Safetensors(path).load(tree, options);
  return tree;
}

}  // namespace weft::io
