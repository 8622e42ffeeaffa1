// Saves checkpoints, blocking or in the background, with every process of a job coming to the same result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "weft/checkpoint/background_save.hpp"
#include "weft/checkpoint/snapshot.hpp"
#include "weft/checkpoint/state_scan.hpp"

namespace weft::detail {

enum class SaveMode { blocking, background };

/// A save is a call of `scan`, which lets the caller refuse the state, and then one of `write` with the same mode. At
/// most one save is under way at a time.
class CheckpointSaver {
 public:
  explicit CheckpointSaver(CheckpointFolder& folder) : folder_(&folder) {}
  CheckpointSaver(const CheckpointSaver&) = delete;
  CheckpointSaver& operator=(const CheckpointSaver&) = delete;

  /// It uses no collective, since an exception may be unwinding only this process.
  ~CheckpointSaver() {
    if (!has_pending()) return;
    if (const std::string cause = pending_->finish(); !cause.empty())
      warn_of_checkpoint(describe(pending_->step(), cause));
  }

  /// Waits for the last save, and scans `state`. For a background save, the same pass takes the snapshot.
  template <class = void>
  StateScan scan(const ProcessGroup& processes, const StateDict& state, SaveMode mode, StateScan::Checksum checksum) {
    wait(processes);
    if (mode == SaveMode::blocking) return {processes, state, checksum};
    processes.run([&] { snapshot_.prepare(processes, state); });
    return {processes, state, checksum, [&](const LeafRef& leaf, ByteSink sink) {
              processes.has_replica(leaf.rank) ? snapshot_.add(leaf, sink) : stream_leaf(leaf, leaf.type, sink);
            }};
  }

  /// `metadata` goes into the first shard.
  template <class = void>
  void write(const ProcessGroup& processes, std::int64_t step, const StateDict& state, SaveMode mode,
             const io::Metadata& metadata) {
    ShardLabel label{step, 0, count_shards(processes, state)};
    ByteBuffer plan(processes.broadcast<std::string>([&] { return begin(processes, label); }));
    label.shift = plan.take<std::int64_t>();
    std::vector<std::int64_t> to_verify;
    while (!plan.finished()) to_verify.push_back(plan.take<std::int64_t>());

    const std::vector<LeafRef>& leaves = mode == SaveMode::blocking ? state.leaves : snapshot_.leaves();
    std::unique_ptr<SaveJob> job;
    try {
      processes.run([&] { job = std::make_unique<SaveJob>(*folder_, processes, label, leaves, metadata, to_verify); });
      if (mode == SaveMode::background) return processes.run([&] { start(std::move(job), processes); });
      processes.run([&] { job->write(); });
    } catch (const Error&) {
      job.reset();
      pending_.reset();
      if (processes.is_first()) folder_->abandon(step);
      throw;
    }
    processes.run_in_first([&] { job->commit_and_prune(); });
  }

  /// Returns once the background save, if there is one, is committed. If it has failed, this throws, once.
  template <class = void>
  void wait(const ProcessGroup& processes) {
    if (has_pending() && pending_->spans_processes() && !processes.spans_processes()) {
      // The save stays pending, so that the next call with the strategy gives all processes the same result.
      if (const std::string cause = pending_->finish(); !cause.empty()) fail(describe(pending_->step(), cause));
      return;
    }
    // A process with no save of its own takes part too, since another may have started one without the strategy.
    const auto first_failure = [&](std::string (BackgroundSave::*await)()) {
      return processes.first_failure([&] {
        const std::string cause = has_pending() ? (*pending_.*await)() : "";
        return cause.empty() ? cause : describe(pending_->step(), cause);
      });
    };
    const std::string write_failure = first_failure(&BackgroundSave::await_write);
    const std::string commit_failure = first_failure(&BackgroundSave::await_commit);
    pending_.reset();
    if (!write_failure.empty()) fail(write_failure);
    if (!commit_failure.empty()) fail(commit_failure);
  }

 private:
  /// Replica `r` writes shard `r`, up to the last replica that holds a portion. Unsharded leaves go into shard 0.
  static std::int64_t count_shards(const ProcessGroup& processes, const StateDict& state) {
    const auto own_last = [&] {
      int last = 0;
      for (const LeafRef& leaf : state.leaves) {
        if (leaf.portion && !processes.has_replica(leaf.rank))
          fail("cannot save ", leaf.path, ", which replica ", leaf.rank, " holds a part of. Pass its strategy first");
        last = std::max(last, leaf.rank);
      }
      return Index{last};
    };
    return processes.largest(own_last) + 1;
  }

  /// Returns the shift, and then the steps that the processes are to verify. One writer alone verifies them after its
  /// commit instead, which is then sooner.
  template <class = void>
  std::string begin(const ProcessGroup& processes, const ShardLabel& label) {
    ByteBuffer plan;
    plan.put(folder_->begin(label.step));
    if (processes.has_replica(label.shards - 1)) return plan.bytes;
    for (const std::int64_t step : folder_->likely_kept(label.step)) plan.put(step);
    return plan.bytes;
  }

  void start(std::unique_ptr<SaveJob> job, const ProcessGroup& processes) {
    pending_ = std::make_unique<BackgroundSave>(std::move(job), processes);
  }

  /// A child that `fork` made leaves its parent's save alone. Destroying that would remove the parent's files.
  bool has_pending() {
    if (pending_ != nullptr && pending_->is_inherited()) std::ignore = pending_.release();
    return pending_ != nullptr;
  }

  static std::string describe(std::int64_t step, std::string_view cause) {
    return text("the background save of step ", step, " failed: ", cause);
  }

  CheckpointFolder* folder_;
  StateSnapshot snapshot_;
  std::unique_ptr<BackgroundSave> pending_;
};

}  // namespace weft::detail
