// Saves and resumes a training run, and protects it from divergence, a second job, and changed settings.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weft/checkpoint/store.hpp"
#include "weft/train/loop_options.hpp"
#include "weft/train/run_settings.hpp"

namespace weft::detail {

/// Every process makes the same calls, and they all return the same or throw the same. The larger functions are
/// templates only so that a program which does not call `fit` need not compile them.
class RunGuard {
 public:
  /// The loop's state that is in a checkpoint's metadata, and not in its "loop" entry.
  struct LoopMetadata {
    bool evaluation_due = false;
    std::string data;  ///< The size and order of the last dataset that was opened. Empty if that is not known.
  };

  /// `state` holds the entries as the program has initialized them, before any restore.
  template <class = void>
  RunGuard(ProcessGroup processes, const train::LoopOptions& options, const StateDict& state, NamedTexts declared)
      : processes_(std::move(processes)), options_(&options) {
    settings_.declared = std::move(declared);
    require_agreement();
    // A mask may hold infinities, and a scalar may be NaN to mean "none yet".
    const StateScan scan(processes_, state, StateScan::Checksum::skip);
    for (const StateScan::Leaf& leaf : scan.not_finite()) {
      if (leaf.is_scalar || leaf.finiteness == Finiteness::infinite) allowed_[leaf.path] = leaf.finiteness;
    }
    if (options.model_dir.empty()) return;
    store_.emplace(options.model_dir, options.keep_checkpoints);
    settings_.initial = scalars_of(processes_, state);
    processes_.run_in_first([&] { claim_folder(); });
    const bool was_used = note_use(options.model_dir);
    is_retry_ = processes_.broadcast<bool>([&] { return was_used; });
  }
  RunGuard(const RunGuard&) = delete;
  RunGuard& operator=(const RunGuard&) = delete;

  /// Loads the newest checkpoint, if there is one, and returns its step.
  template <class = void>
  std::optional<std::int64_t> restore(Destinations destinations, LoopMetadata& loop) {
    if (!store_) return std::nullopt;
    destinations.leaves_to_keep = [&](const io::Metadata& metadata) {
      const auto due = metadata.find("evaluation_due");
      if (due == metadata.end()) return resume_without_record();
      const auto data = metadata.find("data");
      const bool is_unfinished = processes_.broadcast<bool>([&] { return exists(evaluation_mark()); });
      loop = {due->second == "1" && is_unfinished, data == metadata.end() ? "" : data->second};
      read_allowed(metadata);
      return resume_with(RunSettings::read(metadata));
    };
    return store_->read_newest(processes_, destinations);
  }

  /// Records that the checkpoint of `step` holds `state`, so that `checkpoint` need not write it again.
  void note_saved(std::int64_t step, const StateDict& state) {
    saved_.emplace(step, StateScan(processes_, state, StateScan::Checksum::take));
  }

  /// Whether the options let this setting change.
  bool accepts(std::string_view name) const {
    return std::ranges::find(options_->accept_changes, name) != options_->accept_changes.end();
  }

  [[noreturn]] void refuse_changes(const std::vector<RunSettings::Change>& changes) const {
    std::string details;
    std::string names;
    for (const auto& [name, before, after] : changes) {
      details += text(details.empty() ? "" : "; ", name, " was ", before, " and is ", after);
      names += text(names.empty() ? "" : ",", name);
    }
    fail("the run in ", options_->model_dir.string(), " was started with other settings: ", details,
         ". Give the old values, or use another model_dir. To continue with the new ones on purpose, give the loop ",
         "the option accept_changes=", names);
  }

  /// Throws if a leaf has become NaN or infinite. Otherwise it saves, unless there is no folder, or it has saved these
  /// values at this step. If this is the run's last checkpoint, it is on the disk when this returns.
  template <class = void>
  void checkpoint(std::int64_t step, const StateDict& state, const LoopMetadata& loop, bool is_last) {
    if (!store_) return require_finite(StateScan(processes_, state, StateScan::Checksum::skip), step);
    if (!is_saved(step, state)) {
      save(step, state, loop, options_->background_checkpoints && !is_last ? SaveMode::background : SaveMode::blocking);
    } else if (!loop.evaluation_due) {
      remove_evaluation_mark();
    }
    if (is_last) wait();
  }

 private:
  /// A file that exists from just before a checkpoint until the end of the evaluation that follows it. A run that
  /// resumes repeats the evaluation only if it finds this file. If the evaluation changes an entry, the file
  /// stays until the checkpoint has been written again.
  std::filesystem::path evaluation_mark() const { return options_->model_dir / ".evaluating"; }

  void remove_evaluation_mark() const {
    if (std::error_code ignored; processes_.is_first()) remove(evaluation_mark(), ignored);
  }

  void require_finite(const StateScan& scan, std::int64_t step) const {
    for (const StateScan::Leaf& leaf : scan.not_finite()) {
      const auto allowed = allowed_.find(leaf.path);
      if (allowed == allowed_.end() || leaf.finiteness > allowed->second) refuse_divergence(leaf, step);
    }
  }

  bool is_saved(std::int64_t step, const StateDict& state) const {
    return saved_ && saved_->first == step &&
           saved_->second.saw_same_values(StateScan(processes_, state, StateScan::Checksum::take));
  }

  /// Waits for the last save, and throws if that failed.
  template <class = void>
  void wait() {
    store_->saver().wait(processes_);
    if (std::exchange(outdates_mark_, false)) remove_evaluation_mark();
  }

  template <class = void>
  void save(std::int64_t step, const StateDict& state, const LoopMetadata& loop, SaveMode mode) {
    wait();
    saved_.reset();
    // Only an evaluation is followed by a second checkpoint at the same step, which compares the checksums.
    const auto checksum = loop.evaluation_due ? StateScan::Checksum::take : StateScan::Checksum::skip;
    StateScan scan = store_->saver().scan(processes_, state, mode, checksum);
    require_finite(scan, step);
    if (loop.evaluation_due && processes_.is_first()) std::ofstream{evaluation_mark()};
    store_->saver().write(processes_, step, state, mode, metadata_of(state, loop));
    if (loop.evaluation_due) saved_.emplace(step, std::move(scan));
    outdates_mark_ = !loop.evaluation_due;
  }

  template <class = void>
  io::Metadata metadata_of(const StateDict& state, const LoopMetadata& loop) {
    io::Metadata metadata{{"evaluation_due", loop.evaluation_due ? "1" : "0"}};
    if (!loop.data.empty()) metadata["data"] = loop.data;
    for (const auto& [path, level] : allowed_)
      metadata["allowed." + path] = level == Finiteness::nan ? "nan" : "infinity";
    settings_.current = scalars_of(processes_, state);
    settings_.write(metadata);
    return metadata;
  }

  /// Takes the allowed NaNs and infinities from the checkpoint, which recorded them when the run began. The program's
  /// own entries cannot be trusted, since a program that retries may pass ones that have diverged.
  void read_allowed(const io::Metadata& metadata) {
    allowed_.clear();
    for (const auto& [key, level] : metadata) {
      if (key.starts_with("allowed."))
        allowed_[key.substr(key.find('.') + 1)] = level == "nan" ? Finiteness::nan : Finiteness::infinite;
    }
  }

  /// Records that this process runs a loop in `folder`, and returns whether it has done so before.
  static bool note_use(const std::filesystem::path& folder) {
    static std::mutex mutex;
    static std::set<std::filesystem::path> used;
    const std::scoped_lock lock(mutex);
    return !used.insert(folder).second;
  }

  /// Throws unless all processes have the same options and fixed values.
  void require_agreement() const {
    NamedTexts own = settings_.declared;
    std::string& names = own["the names of their fixed values"];
    for (const auto& declared : settings_.declared) names += declared.first + ",";
    const train::LoopOptions& loop = *options_;
    std::string& options = own["the loop's options"];
    options = text(loop.steps, ",", loop.epochs, ",", loop.steps_per_loop, ",", loop.summary_interval, ",",
                   loop.evaluation_interval, ",", loop.checkpoint_interval, loop.model_dir.empty() ? "" : ",files",
                   loop.background_checkpoints ? ",background" : "");
    for (const std::string& name : loop.accept_changes) options += "," + name;
    const auto pack = [&] {
      ByteBuffer out;
      for (const auto& [name, value] : own) {
        out.put(name);
        out.put(value);
      }
      return out.bytes;
    };
    NamedTexts first;
    for (std::string& bytes : processes_.all_gather(pack)) {
      for (ByteBuffer in(std::move(bytes)); !in.finished();) {
        const auto name = in.take<std::string>();
        const auto value = in.take<std::string>();
        if (first.emplace(name, value).first->second != value)
          fail("the processes differ in ", name, ". Every process must give train::fit the same");
      }
    }
  }

  void claim_folder() {
    try {
      store_->folder().create();
    } catch (const Error&) {
      return;  // The first write to the folder reports this error.
    }
    const std::shared_ptr<FolderLock> lock = FolderLock::acquire(options_->model_dir);
    if (lock == nullptr) return;
    if (lock->has_loop.exchange(true)) FolderLock::refuse(options_->model_dir, " in this process");
    claim_ = {lock.get(), [lock](FolderLock* /*same*/) { lock->has_loop = false; }};
  }

  /// Throws if a setting has changed, unless that is accepted. Returns the leaves that then keep the program's value.
  std::vector<std::string> resume_with(const RunSettings& saved) {
    std::vector<RunSettings::Change> refused;
    std::vector<std::string> kept;
    for (const RunSettings::Change& change : saved.changes_in(settings_, is_retry_)) {
      accepts(change.name) ? kept.push_back(change.name) : refused.push_back(change);
    }
    if (!refused.empty()) refuse_changes(refused);
    for (const auto& [path, value] : saved.initial) {
      if (settings_.initial.contains(path) && std::ranges::find(kept, path) == kept.end())
        settings_.initial[path] = value;
    }
    std::erase_if(kept, [&](const std::string& name) { return !settings_.initial.contains(name); });
    return kept;
  }

  /// For a checkpoint that records no settings. Returns the leaves that keep the program's value.
  std::vector<std::string> resume_without_record() const {
    std::vector<std::string> kept;
    for (const std::string& name : options_->accept_changes) {
      if (settings_.initial.contains(name)) kept.push_back(name);
    }
    if (processes_.is_first()) {
      warn_of_checkpoint(text("the checkpoint in ", options_->model_dir.string(), " does not record the settings that ",
                              "its run began with. Its values, such as the learning rate, replace the program's, ",
                              "unless the option accept_changes names them"));
    }
    return kept;
  }

  ProcessGroup processes_;
  const train::LoopOptions* options_;
  std::map<std::string, Finiteness> allowed_;  ///< NaNs and infinities that leaves held when the run began.
  bool is_retry_ = false;
  RunSettings settings_;
  std::shared_ptr<FolderLock> claim_;
  std::optional<CheckpointStore> store_;  ///< It waits for its background save, so it is destroyed before the claim.
  bool outdates_mark_ = false;            ///< Whether the mark is to go once the last save is committed.
  std::optional<std::pair<std::int64_t, StateScan>> saved_;
};

}  // namespace weft::detail
