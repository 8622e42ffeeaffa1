// The files of one checkpoint, as one process opens and verifies them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/checkpoint/shard_reader.hpp"
#include "weft/checkpoint/tiling.hpp"
#include "weft/data/mapped_file.hpp"

namespace weft::detail {

/// Maps each file when it is first needed. Whatever finds damage throws `CorruptCheckpoint`.
class ShardFiles {
 public:
  /// Reads the header of the first shard, which says what the others are.
  template <class = void>
  ShardFiles(std::filesystem::path folder, std::int64_t step) : folder_(std::move(folder)) {
    label_ = first_.emplace(bytes_of_file(0), name_of_file(0)).label();
    label_.step = step;
    require_label(*first_, 0);
  }
  ShardFiles(const ShardFiles&) = delete;
  ShardFiles& operator=(const ShardFiles&) = delete;

  const ShardLabel& label() const { return label_; }
  const io::Metadata& metadata() const { return first_->metadata(); }
  std::string name_of_file(std::int64_t file) const { return (folder_ / shard_name(file)).string(); }

  /// Reads the header of a shard.
  template <class = void>
  std::vector<SavedPiece> pieces_of(std::int64_t shard) {
    if (shard == 0) return first_->pieces();
    const std::int64_t file = label_.for_shard(shard).file();
    const Shard other(bytes_of_file(file), name_of_file(file));
    require_label(other, shard);
    std::vector<SavedPiece> pieces = other.pieces();
    files_.at(file).release_pages();
    return pieces;
  }

  /// The elements of a piece, once their checksum holds. They stay mapped for as long as this lives.
  const std::byte* verify(const SavedPiece& piece) {
    if (piece.file != verified_file_) release_verified();
    verified_file_ = piece.file;
    return piece.verify(bytes_of_file(piece.file), name_of_file(piece.file), reader_);
  }

  /// Verifies every header, and that the pieces make up their leaves. With `elements`, it verifies every piece too.
  template <class = void>
  void verify_all(bool elements) {
    std::map<std::string, std::vector<SavedPiece>> leaves;
    for (std::int64_t shard = 0; shard < label_.shards; ++shard) {
      for (const SavedPiece& piece : pieces_of(shard)) {
        if (elements) verify(piece);
        leaves[piece.path].push_back(piece);
      }
    }
    for (const auto& [path, pieces] : leaves) require_whole(pieces);
  }

  /// Throws unless these pieces of one leaf have one type and hold each element once. Returns how they lie in it.
  LeafTiling require_whole(const std::vector<SavedPiece>& pieces) const {
    const SavedPiece& first = pieces.front();
    std::vector<Portion> tiles;
    for (const SavedPiece& piece : pieces) {
      if (piece.encoding != first.encoding) refuse_pieces(name_of_file(piece.file), piece.path);
      tiles.push_back(piece.portion);
    }
    LeafTiling tiling(*first.encoding, std::move(tiles));
    if (!tiling.is_exact()) refuse_pieces(name_of_file(first.file), first.path);
    return tiling;
  }

  void release_pages() const {
    for (const auto& file : files_) file.second.release_pages();
  }

 private:
  std::span<const std::byte> bytes_of_file(std::int64_t file) {
    if (const auto known = files_.find(file); known != files_.end()) return known->second.bytes();
    const std::filesystem::path path = name_of_file(file);
    std::error_code ignored;
    if (std::filesystem::status(path, ignored).type() == std::filesystem::file_type::not_found)
      throw CorruptCheckpoint(text(path.string(), " is missing"));
    return files_.try_emplace(file, path).first->second.bytes();
  }

  void require_label(const Shard& opened, std::int64_t shard) const {
    if (const ShardLabel found = opened.label(); found != label_.for_shard(shard))
      opened.refuse_with("it is shard ", found.shard, " of ", found.shards, " for step ", found.step);
  }

  void release_verified() const { files_.at(verified_file_).release_pages(); }

  std::filesystem::path folder_;
  std::map<std::int64_t, MappedFile> files_;
  std::optional<Shard> first_;
  ShardLabel label_{};
  std::int64_t verified_file_ = 0;  ///< The one that `verify` read last.
  WindowedReader reader_{[this] { release_verified(); }};
};

}  // namespace weft::detail
