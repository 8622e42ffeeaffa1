// The folder of a run's checkpoints, as one process sees it: listing, committing and deleting them.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "weft/checkpoint/lock.hpp"
#include "weft/checkpoint/shard_files.hpp"
#include "weft/io/output_file.hpp"

namespace weft::detail {

/// How far a shard is, as the temporary folder shows. It is absent if its write failed, and once the save has ended.
enum class ShardProgress { writing, written, absent };

class CheckpointFolder {
  using File = std::filesystem::path;

 public:
  CheckpointFolder(File path, int keep) : path_(std::move(path)), keep_(keep) {
    if (keep_ < 1) fail("at least one checkpoint must be kept, not ", keep_);
    if (path_.empty()) fail("checkpoints need a folder, and its name is empty");
  }

  const File& path() const { return path_; }
  File path_of(std::int64_t step) const { return path_ / text("step-", step); }

  /// In increasing order. A folder with no shard is no checkpoint, whatever its name.
  std::vector<std::int64_t> steps() const {
    std::vector<std::int64_t> found = step_folders();
    std::erase_if(found, [&](std::int64_t step) { return std::ranges::none_of(items_of(path_of(step)), is_shard); });
    return found;
  }

  void create() const { create(path_); }

  /// Null before the first save, and where the file system has no locks.
  const std::shared_ptr<FolderLock>& lock() const { return lock_; }

  /// The first of a save's three phases, which one process runs: locks the folder for the life of this object, and
  /// makes a temporary folder for the shards. Returns their `ShardLabel::shift`.
  template <class = void>
  std::int64_t begin(std::int64_t step) {
    create();
    if (lock_ == nullptr || !lock_->is_held_by_parent()) lock_ = FolderLock::acquire(path_);
    if (lock_ != nullptr) lock_->await_background_save();
    std::int64_t shift = 0;
    if (is_folder(path_of(step))) {
      refuse_newer_format(step);
      for (const File& file : items_of(path_of(step))) shift = std::max(shift, shard_of(file).value_or(0));
      if (shift > ShardLabel::max_shift) {
        fail("cannot write ", path_of(step).string(), ": no shard can follow ", shard_name(shift),
             ". Move that file away");
      }
    }
    needs_listing() ? remove_leftovers() : abandon(step);
    // The commit syncs this folder under its final name, so a sync here would only lengthen the pause.
    std::error_code error;
    create_directory(partial_of(step), error);
    if (error) refuse_write(partial_of(step), error.value());
    return shift;
  }

  /// The second phase: each process writes its shards to these files in the temporary folder, and publishes them.
  File draft_of(const ShardLabel& label) const { return written_of(label) += draft_suffix; }

  /// Gives a draft that is on the disk the name of its shard. The first process may commit at once, which moves the
  /// folder, so it is `commit` that syncs the new name.
  void publish(const ShardLabel& label) const {
    if (std::rename(draft_of(label).c_str(), written_of(label).c_str()) == 0) return;
    const int error = errno;
    ::unlink(draft_of(label).c_str());
    refuse_write(path_of(label.step) / shard_name(label.file()), error);
  }

  /// If the writer is known to have ended, a draft that is still there does not count.
  ShardProgress progress_of(const ShardLabel& label, bool has_writer_ended) const {
    std::error_code ignored;
    // The draft is looked for first. In the other order, a rename between the two would hide both names.
    if (!has_writer_ended && exists(draft_of(label), ignored)) return ShardProgress::writing;
    return exists(written_of(label), ignored) ? ShardProgress::written : ShardProgress::absent;
  }

  /// Tells the first process, by an empty file, that one of the `likely_kept` checkpoints is not intact.
  void report_damage(std::int64_t step) const {
    const int descriptor = ::open(damage_report_of(step).c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor < 0) refuse_write(damage_report_of(step));
    ::close(descriptor);
  }
  bool take_damage_report(std::int64_t step) const {
    return ::unlink(damage_report_of(step).c_str()) == 0 || errno != ENOENT;
  }

  /// The last phase, in one process: one rename commits all the shards. `rename` cannot replace a non-empty folder, so
  /// to overwrite a step, this moves the shards in one by one. The first shard goes last and is the commit, since its
  /// label says which other files belong to the checkpoint.
  void commit(const ShardLabel& label) const {
    const File target = path_of(label.step);
    sync_name(written_of(label));
    if (!is_folder(target)) return rename_durably(partial_of(label.step), target);
    for (std::int64_t shard = label.shards - 1; shard >= 0; --shard) {
      const std::string name = shard_name(label.for_shard(shard).file());
      rename_durably(partial_of(label.step) / name, target / name);
    }
    abandon(label.step);
    remove_shards(target, 1, label.shift);
  }

  void abandon(std::int64_t step) const { remove_partial(partial_of(step)); }

  /// The checkpoints that `prune(newest)` verifies if it finds them all intact.
  std::vector<std::int64_t> likely_kept(std::int64_t newest) const {
    std::vector<std::int64_t> older = needs_listing() ? step_folders() : std::vector<std::int64_t>{};
    std::erase_if(older, [&](std::int64_t step) { return step >= newest; });
    if (std::ssize(older) < keep_) return {};
    return {older.end() - std::min(keep_ - 1, +max_verified_per_save), older.end()};
  }

  /// Keeps `newest` and the `keep - 1` intact checkpoints before it, and deletes all that are older than those. Of
  /// the checkpoints in `verified`, the checksums of the elements are known to hold.
  template <class = void>
  void prune(std::int64_t newest, const std::vector<std::int64_t>& verified) {
    if (!needs_listing()) {
      ++*count_;
      return;
    }
    std::vector<std::int64_t> older = step_folders();
    count_ = std::ssize(older);
    std::erase_if(older, [&](std::int64_t step) { return step >= newest; });
    if (std::ssize(older) < keep_) return;
    for (int kept = 1; !older.empty(); older.pop_back()) {
      try {
        const std::int64_t step = older.back();
        if (kept == keep_) {
          refuse_newer_format(step);
          remove_shards(path_of(step));
        } else if (kept > max_verified_per_save) {
          kept += exists(path_of(step) / shard_name(0)) ? 1 : 0;
        } else {
          kept += is_intact(step, std::ranges::find(verified, step) == verified.end()) ? 1 : 0;
        }
      } catch (const std::exception& error) {
        warn_of_checkpoint(text("leaving checkpoint ", path_of(older.back()).string(), ": ", cause_of(error)));
      }
    }
  }

 private:
  /// `prune` verifies the checksums of only so many checkpoints, and trusts older ones. Otherwise a large `keep` would
  /// make every save slow.
  static constexpr int max_verified_per_save = 8;
  static constexpr std::string_view draft_suffix = ".draft";
  static constexpr std::string_view damage_report = "damaged";

  /// Listing a large folder at every save is slow. It can be skipped while `count_` shows that there is nothing to
  /// delete.
  bool needs_listing() const { return !count_ || *count_ < 32 || *count_ >= keep_; }

  std::vector<std::int64_t> step_folders() const {
    std::vector<std::int64_t> found;
    for (const File& item : items_of(path_)) {
      const std::optional<std::int64_t> step = number_between("step-", item.filename().string());
      if (step && is_folder(item)) found.push_back(*step);
    }
    std::ranges::sort(found);
    return found;
  }

  static bool is_shard(const File& file) { return shard_of(file).has_value(); }

  File partial_of(std::int64_t step) const { return path_ / text(".step-", step, ".partial"); }
  File written_of(const ShardLabel& label) const { return partial_of(label.step) / shard_name(label.file()); }
  File damage_report_of(std::int64_t step) const { return partial_of(step) / damage_report; }

  static bool is_folder(const File& path) {
    std::error_code ignored;
    return is_directory(path, ignored);
  }

  /// Empty if there is no such folder.
  static std::vector<File> items_of(const File& folder) {
    std::vector<File> items;
    std::error_code error;
    for (std::filesystem::directory_iterator item(folder, error), end; !error && item != end; item.increment(error))
      items.push_back(item->path());
    if (error && error != std::errc::no_such_file_or_directory)
      fail("cannot list the checkpoints in ", folder.string(), ": ", error.message());
    return items;
  }

  static void create(const File& folder) {
    if (folder.empty() || is_folder(folder)) return;
    create(folder.parent_path());
    std::error_code error;
    create_directory(folder, error);
    if (error) refuse_write(folder, error.value());
    sync_name(folder);
  }

  /// Removes the shard files from number `first` to `last`, and then the folder if it is empty. It follows no link.
  static void remove_shards(const File& folder, std::int64_t first = 0, std::int64_t last = INT64_MAX) {
    std::error_code error;
    if (!is_directory(symlink_status(folder, error))) return;
    for (const File& file : items_of(folder)) {
      if (shard_of(file) >= first && shard_of(file) <= last && !remove(file, error) && error)
        warn_of_checkpoint(text("cannot delete ", file.string(), ": ", error.message()));
    }
    ::rmdir(folder.c_str());
  }

  /// Removes what a save puts in a temporary folder, and then that folder if it is empty. It follows no link.
  static void remove_partial(const File& folder) {
    std::error_code ignored;
    if (!is_directory(symlink_status(folder, ignored))) return;
    for (const File& file : items_of(folder)) {
      const bool is_draft = file.extension() == draft_suffix && is_shard(file.stem());
      if (is_draft || file.filename() == damage_report) ::unlink(file.c_str());
    }
    remove_shards(folder);
  }

  void remove_leftovers() const {
    for (const File& item : items_of(path_)) {
      if (number_between(".step-", item.filename().string(), ".partial")) remove_partial(item);
    }
  }

  /// A checkpoint of a newer format must not be lost. A corrupt one may be.
  template <class = void>
  void refuse_newer_format(std::int64_t step) const {
    try {
      const ShardFiles files(path_of(step), step);
    } catch (const CorruptCheckpoint&) {
      return;
    }
  }

  template <class = void>
  bool is_intact(std::int64_t step, bool verifies_elements) const {
    try {
      ShardFiles(path_of(step), step).verify_all(verifies_elements);
      return true;
    } catch (const CorruptCheckpoint&) {
      return false;
    }
  }

  File path_;
  int keep_;
  std::shared_ptr<FolderLock> lock_;
  std::optional<std::int64_t> count_;  ///< An upper bound on the number of checkpoints.
};

}  // namespace weft::detail
