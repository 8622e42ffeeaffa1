// What one process does for one save, once all have agreed on it. None of this uses a collective.
#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <utility>
#include <vector>

#include "weft/checkpoint/folder.hpp"
#include "weft/checkpoint/process_group.hpp"
#include "weft/checkpoint/shard_writer.hpp"

namespace weft::detail {

/// A shard is written under a draft name, and renamed once it is on the disk. A draft that fails is removed. So once
/// every process has constructed its job, the temporary folder shows how far each is: see `ShardProgress`.
class SaveJob {
 public:
  /// Creates the drafts of this process's shards. `folder` and `leaves` must outlive the job. `metadata` goes into the
  /// first shard. `to_verify` has the older checkpoints that the processes are to verify between them, for the pruning.
  SaveJob(CheckpointFolder& folder, const ProcessGroup& processes, const ShardLabel& label,
          const std::vector<LeafRef>& leaves, io::Metadata metadata, std::vector<std::int64_t> to_verify)
      : folder_(&folder), label_(label), metadata_(std::move(metadata)), to_verify_(std::move(to_verify)) {
    for (std::int64_t shard = 0; shard < label.shards; ++shard) {
      if (!processes.has_replica(shard)) continue;
      const ShardLabel own = label.for_shard(shard);
      drafts_.try_emplace(shard, folder.draft_of(own), folder.path_of(label.step) / shard_name(own.file()));
    }
    for (const LeafRef& leaf : leaves) {
      if (processes.has_replica(leaf.rank)) entries_[leaf.rank].push_back(&leaf);
    }
  }

  const ShardLabel& label() const { return label_; }
  const CheckpointFolder& folder() const { return *folder_; }

  /// Writes this process's shards. Whether it returns or throws, it leaves no draft.
  template <class = void>
  void write() {
    std::map<std::int64_t, OutputFile> drafts;
    drafts.swap(drafts_);
    const std::string context = text("cannot write ", folder_->path_of(label_.step).string());
    for (auto& [shard, file] : drafts) {
      const ShardLabel own = label_.for_shard(shard);
      // The shard's rename tells the first process that this verdict is in, so the verdict comes first.
      if (!is_share_intact(shard)) folder_->report_damage(label_.step);
      write_shard(file, entries_[shard], own, context, shard == 0 ? metadata_ : io::Metadata{});
      folder_->publish(own);
    }
  }

  /// For the first process, once all have written.
  template <class = void>
  void commit_and_prune() {
    try {
      if (folder_->take_damage_report(label_.step)) to_verify_.clear();
      folder_->commit(label_);
    } catch (const Error&) {
      folder_->abandon(label_.step);
      throw;
    }
    folder_->prune(label_.step, to_verify_);
  }

 private:
  /// The writer of shard `k` of `n` verifies the shards `k`, `k + n` and so on of each older checkpoint.
  template <class = void>
  bool is_share_intact(std::int64_t shard) const {
    try {
      for (const std::int64_t step : to_verify_) {
        ShardFiles files(folder_->path_of(step), step);
        for (std::int64_t old = shard; old < files.label().shards; old += label_.shards) {
          for (const SavedPiece& piece : files.pieces_of(old)) files.verify(piece);
        }
      }
      return true;
    } catch (const std::exception&) {
      return false;  // The first process then verifies them itself, and deals with the cause.
    }
  }

  CheckpointFolder* folder_;
  ShardLabel label_;
  io::Metadata metadata_;
  std::vector<std::int64_t> to_verify_;
  std::map<std::int64_t, OutputFile> drafts_;
  std::map<std::int64_t, std::vector<const LeafRef*>> entries_;
};

}  // namespace weft::detail
