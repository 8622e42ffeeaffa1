// Opens one checkpoint in all the processes of a job, of which each verifies and maps only the pieces that it needs.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "weft/checkpoint/piece_directory.hpp"
#include "weft/checkpoint/process_group.hpp"

namespace weft::detail {

/// Every process constructs it together. If any finds damage, all throw the same `CorruptCheckpoint`.
class CheckpointReader {
 public:
  /// Whether the pieces that no process wants are verified too, each by one process.
  enum class Verify { wanted, all };

  template <class = void>
  CheckpointReader(const ProcessGroup& processes, const std::filesystem::path& folder, std::int64_t step,
                   std::span<const LeafRef> wanted, Verify verify) {
    PieceDirectory::Outbox outbox(processes.ranks());
    agree_on_damage(processes, [&] {
      files_.emplace(folder, step);
      for (std::int64_t shard = 0; shard < files_->label().shards; ++shard) {
        if (!processes.has_replica(shard % processes.ranks())) continue;
        for (const SavedPiece& piece : files_->pieces_of(shard)) outbox.offer(piece);
      }
      for (const LeafRef& leaf : wanted) outbox.request(leaf);
    });

    std::vector<ByteBuffer> messages = processes.all_to_all(std::move(outbox).messages());
    std::string own_leaves;
    agree_on_damage(processes, [&] {
      const PieceDirectory directory(std::move(messages));
      messages = directory.assign(*files_, verify == Verify::all);
      own_leaves = directory.list();
    });

    messages = processes.all_to_all(std::move(messages));
    std::vector<std::string> lists = processes.all_gather([&] { return own_leaves; });
    agree_on_damage(processes, [&] {
      for (std::string& list : lists) add_leaves_from(ByteBuffer(std::move(list)));
      add_pieces_from(std::move(messages));
    });
  }

  const io::Metadata& metadata() const { return files_->metadata(); }

  /// All the leaves of the entries with these names. Only the elements that this process wanted can be read.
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

  void release_pages() const { files_->release_pages(); }

 private:
  struct Leaf {
    const Encoding* encoding;
    std::vector<StoredPortion> portions;  ///< The first is empty, and is there for the shape.
  };

  static void agree_on_damage(const ProcessGroup& processes, FunctionRef<void()> work) {
    const auto damage = [&] {
      try {
        work();
        return std::string();
      } catch (const CorruptCheckpoint& error) {
        return std::string(cause_of(error));
      }
    };
    if (const std::string cause = processes.first_failure(damage); !cause.empty()) throw CorruptCheckpoint(cause);
  }

  void add_leaves_from(ByteBuffer list) {
    while (!list.finished()) {
      const SavedPiece empty = SavedPiece::take(list);
      leaves_.try_emplace(empty.path, Leaf{empty.encoding, {{empty.portion, nullptr}}});
    }
  }

  /// Verifies the pieces in the order in which they lie on the disk.
  void add_pieces_from(std::vector<ByteBuffer> messages) {
    std::vector<SavedPiece> pieces;
    for (ByteBuffer& in : messages) {
      while (!in.finished()) pieces.push_back(SavedPiece::take(in));
    }
    std::ranges::sort(pieces, {}, [](const SavedPiece& piece) { return std::pair(piece.file, piece.offset); });
    for (const SavedPiece& piece : pieces)
      leaves_.at(piece.path).portions.push_back({piece.portion, files_->verify(piece)});
  }

  std::optional<ShardFiles> files_;
  std::map<std::string, Leaf> leaves_;
};

}  // namespace weft::detail
