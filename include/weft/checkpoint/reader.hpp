// Opens one checkpoint: verifies its shards, and finds the portions of each leaf in them.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "weft/checkpoint/shard_reader.hpp"
#include "weft/data/mapped_file.hpp"

namespace weft::detail {

/// The leaves of a checkpoint that is intact. Its constructor throws `CorruptCheckpoint` for one that is not.
class CheckpointReader {
 public:
  template <class = void>
  CheckpointReader(const std::filesystem::path& folder, std::int64_t step) {
    open(folder, step, 0);
    const ShardLabel first = shards_.front().label();
    for (std::int64_t shard = 1; shard < first.shards; ++shard) open(folder, step, first.for_shard(shard).file());
    for (const auto& [path, leaf] : leaves_) require_whole(path, leaf);
  }

  const io::Metadata& metadata() const { return shards_.front().metadata(); }

  /// The leaves of the entries with these names.
  Catalog leaves(const std::vector<std::string>& names) const {
    const auto wanted = [&](const std::string& path) {
      return std::find(names.begin(), names.end(), path.substr(0, path.find('.'))) != names.end();
    };
    Catalog catalog;
    for (const auto& [path, leaf] : leaves_) {
      if (wanted(path)) catalog.emplace(path, Stored(leaf.encoding, leaf.portions));
    }
    return catalog;
  }

 private:
  struct Pieces {
    const Shard* first_shard;
    const Encoding* encoding;
    std::vector<StoredPortion> portions = {};
  };

  template <class = void>
  void open(const std::filesystem::path& folder, std::int64_t step, std::int64_t file) {
    const std::filesystem::path path = folder / shard_name(file);
    std::error_code ignored;
    if (std::filesystem::status(path, ignored).type() == std::filesystem::file_type::not_found)
      throw CorruptCheckpoint(text(path.string(), " is missing"));
    const Shard& shard = shards_.emplace_back(files_.emplace_back(path).bytes(), path.string());
    const ShardLabel label = shard.label();
    if (label.step != step || label != shards_.front().label().for_shard(std::ssize(shards_) - 1))
      shard.refuse_with("it is shard ", label.shard, " of ", label.shards, " for step ", label.step);
    for (const auto& [name, stored] : shard.entries()) {
      const Portion portion{shard.sizes(text("whole.", name)).value_or(stored.shape()),
                            shard.sizes(text("offsets.", name)).value_or(Shape{stored.shape().rank}), stored.shape()};
      Pieces& leaf = leaves_.try_emplace(name, Pieces{&shard, &stored.encoding()}).first->second;
      if (leaf.encoding != &stored.encoding()) shard.refuse_with("the parts of '", name, "' do not make it up");
      leaf.portions.push_back({portion, stored.bytes().data()});
    }
  }

  /// Throws unless the portions of a leaf cover it exactly once.
  static void require_whole(const std::string& path, const Pieces& leaf) {
    const Portion& first = leaf.portions.front().portion;
    bool fits = leaf.encoding->kind != Encoding::unsupported && checked_bytes(*leaf.encoding, first.whole);
    Index covered = 0;
    for (auto part = leaf.portions.begin(); fits && part != leaf.portions.end(); ++part) {
      const Portion& own = part->portion;
      const auto overlaps = [&](const StoredPortion& other) { return own.overlaps(other.portion); };
      fits = own.whole == first.whole && own.grid() == first.grid() && own.is_inside() &&
             std::none_of(leaf.portions.begin(), part, overlaps);
      covered += own.extent.size();
    }
    if (!fits || covered != first.whole.size())
      leaf.first_shard->refuse_with("the parts of '", path, "' do not make it up");
  }

  std::deque<MappedFile> files_;
  std::deque<Shard> shards_;
  std::map<std::string, Pieces> leaves_;
};

}  // namespace weft::detail
