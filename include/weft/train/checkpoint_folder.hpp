// The folder of a run's checkpoints, as one process sees it: listing, committing and deleting them.
#pragma once

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <vector>

#include "weft/train/checkpoint_reader.hpp"
#include "weft/train/checkpoint_shard_writer.hpp"

namespace weft::detail {

inline void warn_of_checkpoint(std::string_view message) {
  std::fputs(text("weft: warning: ", message, "\n").c_str(), stderr);
}

class CheckpointFolder {
  using File = std::filesystem::path;

 public:
  explicit CheckpointFolder(File path) : path_(std::move(path)) {
    if (path_.empty()) fail("checkpoints need a folder, and its name is empty");
  }

  const File& path() const { return path_; }
  File path_of(std::int64_t step) const { return path_ / text("step-", step); }

  /// In increasing order. A folder that holds only other files is someone else's, whatever its name.
  std::vector<std::int64_t> steps() const {
    std::vector<std::int64_t> found;
    for (const File& item : items_of(path_)) {
      const std::optional<std::int64_t> step = number_between("step-", item.filename().string());
      if (!step || !is_folder(item)) continue;
      const std::vector<File> files = items_of(item);
      if (files.empty() || std::any_of(files.begin(), files.end(), shard_of)) found.push_back(*step);
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  /// One process starts a save, and learns the `shift` of its shards.
  template <class = void>
  std::int64_t begin(std::int64_t step) const {
    std::int64_t shift = 0;
    if (is_folder(path_of(step))) {
      is_intact(step);  // This throws for a checkpoint of a newer format, which must not be lost.
      for (const File& file : items_of(path_of(step))) shift = std::max(shift, shard_of(file).value_or(0));
      if (shift > ShardLabel::max_shift) {
        fail("cannot write ", path_of(step).string(), ": no shard can follow ", shard_name(shift),
             ". Move that file away");
      }
    }
    remove_leftovers();
    create(partial_of(step));
    return shift;
  }

  /// Then any process writes a shard.
  template <class = void>
  void write(const ShardLabel& label, std::vector<Source> sources) const {
    const std::string name = shard_name(label.file());
    OutputFile file(partial_of(label.step) / name, path_of(label.step) / name);
    write_shard(file, std::move(sources), label, text("cannot write ", path_of(label.step).string()));
    sync_name(partial_of(label.step) / name);
  }

  /// Last, one rename commits them all. None can replace a folder that holds files, so there it is that of the first
  /// shard, which says which others count.
  void commit(const ShardLabel& label) const {
    const File target = path_of(label.step);
    if (!is_folder(target)) return rename_durably(partial_of(label.step), target);
    for (std::int64_t shard = label.shards - 1; shard >= 0; --shard) {
      const std::string name = shard_name(label.for_shard(shard).file());
      rename_durably(partial_of(label.step) / name, target / name);
    }
    abandon(label.step);
    remove_shards(target, 1, label.shift);
  }

  void abandon(std::int64_t step) const { remove_shards(partial_of(step)); }

  /// Deletes the checkpoints that are older than `keep` intact ones, of which `newest` is the first.
  template <class = void>
  void prune(std::int64_t newest, int keep) const {
    std::vector<std::int64_t> older = steps();
    std::erase_if(older, [&](std::int64_t step) { return step >= newest; });
    if (std::ssize(older) < keep) return;
    for (int kept = 1; !older.empty(); older.pop_back()) {
      try {
        const bool intact = is_intact(older.back());
        if (kept == keep) remove_shards(path_of(older.back()));
        if (kept < keep && intact) ++kept;
      } catch (const Error& error) {
        warn_of_checkpoint(text("leaving checkpoint ", path_of(older.back()).string(), ": ", cause_of(error)));
      }
    }
  }

 private:
  File partial_of(std::int64_t step) const { return path_ / text(".step-", step, ".partial"); }

  static bool is_folder(const File& path) {
    std::error_code ignored;
    return is_directory(path, ignored);
  }

  /// Nothing if there is no such folder.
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

  void remove_leftovers() const {
    for (const File& item : items_of(path_)) {
      if (number_between(".step-", item.filename().string(), ".partial")) remove_shards(item);
    }
  }

  template <class = void>
  bool is_intact(std::int64_t step) const {
    try {
      const CheckpointReader reader(path_of(step), step);
      return true;
    } catch (const CorruptCheckpoint&) {
      return false;
    }
  }

  File path_;
};

}  // namespace weft::detail
