// Matches the pieces that a checkpoint has of some leaves to the portions that processes want of them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weft/checkpoint/shard_files.hpp"
#include "weft/tensor/leaf_ref.hpp"

namespace weft::detail {

/// One process's part of a distributed directory. Each leaf has a home, which is the rank that its path hashes to. The
/// processes send the pieces that they find and the portions that they want there, and the home tells each process
/// which pieces to read. So no process parses every header, and none hears of every piece.
class PieceDirectory {
 public:
  /// The messages of one process, by the rank that they go to.
  class Outbox {
   public:
    explicit Outbox(int ranks) : messages_(ranks) {}

    void offer(const SavedPiece& piece) { piece.put(start(piece.path, true)); }
    void request(const LeafRef& leaf) {
      if (leaf.portion && leaf.portion->extent.size() == 0) return;
      ByteBuffer& out = start(leaf.path, false);
      out.put(leaf.path);
      out.put(leaf.portion.has_value());
      if (leaf.portion) put_portion(out, *leaf.portion);
    }

    std::vector<ByteBuffer> messages() && { return std::move(messages_); }

   private:
    ByteBuffer& start(const std::string& path, bool is_offer) {
      ByteBuffer& out = messages_[crc32c(std::as_bytes(std::span(path))) % messages_.size()];
      out.put(is_offer);
      return out;
    }

    std::vector<ByteBuffer> messages_;
  };

  /// `inbox` has what the outboxes held for this process, by the rank of the sender.
  explicit PieceDirectory(std::vector<ByteBuffer> inbox) : ranks_(inbox.size()) {
    for (std::size_t sender = 0; sender < ranks_; ++sender) {
      for (ByteBuffer in = std::move(inbox[sender]); !in.finished();) {
        if (in.take<bool>()) {
          SavedPiece piece = SavedPiece::take(in);
          Leaf& leaf = leaves_[piece.path];
          leaf.pieces.push_back(std::move(piece));
          leaf.senders.push_back(sender);
        } else {
          Leaf& leaf = leaves_[in.take<std::string>()];
          leaf.requests.push_back({sender, in.take<bool>() ? std::optional(take_portion(in)) : std::nullopt});
        }
      }
    }
    std::erase_if(leaves_, [](const auto& leaf) { return leaf.second.pieces.empty(); });
  }

  /// The pieces that each rank is to read. With `all`, a piece that none wants goes to the one that offered it. Throws
  /// `CorruptCheckpoint` unless the pieces of each leaf make it up.
  std::vector<ByteBuffer> assign(const ShardFiles& files, bool all) const {
    std::vector<ByteBuffer> replies(ranks_);
    for (const auto& [path, leaf] : leaves_) {
      const std::vector<std::set<std::size_t>> readers = readers_of(leaf, files);
      for (std::size_t number = 0; number < readers.size(); ++number) {
        const SavedPiece& piece = leaf.pieces[number];
        for (const std::size_t rank : readers[number]) piece.put(replies[rank]);
        if (all && readers[number].empty()) piece.put(replies[leaf.senders[number]]);
      }
    }
    return replies;
  }

  /// An empty piece of each leaf that has its home here, which gives its type and shape.
  std::string list() const {
    ByteBuffer out;
    for (const auto& [path, leaf] : leaves_) {
      const SavedPiece& first = leaf.pieces.front();
      SavedPiece{path, first.encoding, {first.portion.whole, {1, {0}}, {1, {0}}}, 0, 0, {}}.put(out);
    }
    return out.bytes;
  }

 private:
  struct Request {
    std::size_t sender;
    std::optional<Portion> portion;  ///< Nothing for the whole leaf, whatever its shape.
  };
  struct Leaf {
    std::vector<SavedPiece> pieces;
    std::vector<std::size_t> senders;  ///< The rank that offered each piece.
    std::vector<Request> requests;
  };

  /// For each piece, the ranks that need it.
  static std::vector<std::set<std::size_t>> readers_of(const Leaf& leaf, const ShardFiles& files) {
    const SavedPiece& first = leaf.pieces.front();
    const LeafTiling tiling = files.require_whole(leaf.pieces);
    std::vector<std::set<std::size_t>> readers(leaf.pieces.size());
    for (const Request& request : leaf.requests) {
      const Portion wanted = request.portion.value_or(Portion::all_of(first.portion.whole));
      // A leaf of another shape is refused later, by a message that names both shapes.
      if (wanted.whole != first.portion.whole) continue;
      tiling.for_each_overlap(wanted, [&](std::size_t number) { readers[number].insert(request.sender); });
    }
    return readers;
  }

  std::size_t ranks_;
  std::map<std::string, Leaf> leaves_;
};

}  // namespace weft::detail
