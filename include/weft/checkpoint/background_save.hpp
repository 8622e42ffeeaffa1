// Runs a save on a thread of its own. The processes learn of each other's progress from the folder that they share.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "weft/checkpoint/save_job.hpp"
#include "weft/runtime/thread.hpp"

namespace weft::detail {

/// In every process, the thread writes that process's shards. In the first it then waits for the other shards to
/// appear, commits and prunes. It never uses the strategy, so it needs nothing of the thread that trains.
class BackgroundSave {
 public:
  /// `patience` is how long `finish` waits for other processes.
  BackgroundSave(std::unique_ptr<SaveJob> job, const ProcessGroup& processes,
                 std::chrono::milliseconds patience = default_timeout)
      : job_(std::move(job)),
        is_first_(processes.is_first()),
        spans_processes_(processes.spans_processes()),
        patience_(patience),
        lock_(is_first_ ? job_->folder().lock() : nullptr) {
    if (lock_ != nullptr) lock_->is_saving = true;
    try {
      thread_.start([](void* self) { static_cast<BackgroundSave*>(self)->run(); }, this);
    } catch (const Error&) {
      release_folder();
      throw;
    }
  }
  BackgroundSave(const BackgroundSave&) = delete;
  BackgroundSave& operator=(const BackgroundSave&) = delete;
  ~BackgroundSave() { join(); }

  std::int64_t step() const { return job_->label().step; }
  bool spans_processes() const { return spans_processes_; }
  /// Whether this process is a child that `fork` made, which does not have the thread.
  bool is_inherited() const { return process_ != getpid(); }

  /// Waits for this process's shards. Returns why they could not be written, or an empty string.
  std::string await_write() {
    std::unique_lock guard(mutex_);
    changed_.wait(guard, [&] { return has_written_; });
    return write_failure_;
  }

  /// For when `await_write` has returned in every process. Waits for the commit, and returns why it failed, if it did.
  std::string await_commit() {
    update([&] { have_all_written_ = true; });
    join();
    return commit_failure_;
  }

  /// Waits for the end of the save with no help from the other processes. Returns the failure that this one knows of.
  std::string finish() {
    join();
    if (!write_failure_.empty()) return write_failure_;
    if (is_first_) return commit_failure_;
    // The first shard leaves the temporary folder last, and also if the save is abandoned.
    const auto has_ended = [&] { return progress_of(0) == ShardProgress::absent; };
    return poll(has_ended) ? "" : text("the first process did not commit it within ", patience_.count(), " ms");
  }

 private:
  void run() noexcept {
    const std::string failure = failure_of([&] { job_->write(); });
    update([&] {
      write_failure_ = failure;
      has_written_ = true;
    });
    if (is_first_) commit_failure_ = failure_of([&] { commit(); });
    release_folder();
  }

  /// It waits for every writer even after one has failed. Removing the folder under the others would make them fail
  /// too, and their errors would hide the cause.
  void commit() {
    std::string fault;
    for (std::int64_t shard = 0; shard < job_->label().shards; ++shard) {
      const bool has_ended = poll([&] { return progress_of(shard) != ShardProgress::writing; });
      if (!fault.empty() || progress_of(shard) == ShardProgress::written) continue;
      fault = text("the process of replica ", shard, " did not write its shard",
                   has_ended ? "" : text(" within ", patience_.count(), " ms"));
    }
    if (fault.empty()) return job_->commit_and_prune();
    job_->folder().abandon(step());
    fail(fault);
  }

  ShardProgress progress_of(std::int64_t shard) const {
    const ShardLabel label = job_->label().for_shard(shard);
    const std::scoped_lock guard(mutex_);
    return job_->folder().progress_of(label, have_all_written_);
  }

  /// Returns whether `condition` came to hold. It gives up only once someone has waited `patience_` for the save. It
  /// adds up its naps instead of reading a clock, so that time spent suspended does not count.
  bool poll(FunctionRef<bool()> condition) {
    const std::chrono::milliseconds longest_nap(50);
    for (std::chrono::milliseconds nap(1); !condition(); nap = std::min(2 * nap, longest_nap)) {
      std::unique_lock guard(mutex_);
      if (waited_ >= patience_) return false;
      if (is_awaited_) waited_ += nap;
      changed_.wait_for(guard, nap, [&, before = have_all_written_] { return have_all_written_ != before; });
    }
    return true;
  }

  void join() {
    if (is_awaited_) return;
    update([&] { is_awaited_ = true; });
    thread_.join();
  }

  void update(FunctionRef<void()> change) {
    const std::scoped_lock guard(mutex_);
    change();
    changed_.notify_all();
  }

  void release_folder() {
    if (lock_ == nullptr) return;
    lock_->is_saving = false;
    lock_->is_saving.notify_all();
  }

  static std::string failure_of(FunctionRef<void()> work) {
    try {
      work();
      return {};
    } catch (const std::exception& error) {
      return std::string(cause_of(error));
    }
  }

  std::unique_ptr<SaveJob> job_;
  bool is_first_;
  bool spans_processes_;
  std::chrono::milliseconds patience_;
  std::shared_ptr<FolderLock> lock_;
  pid_t process_ = getpid();
  Thread thread_;
  std::string commit_failure_;  ///< Read only after `join`.

  mutable std::mutex mutex_;  ///< Guards the members below.
  std::condition_variable changed_;
  bool has_written_ = false;
  std::string write_failure_;
  bool have_all_written_ = false;
  bool is_awaited_ = false;
  std::chrono::milliseconds waited_{0};
};

}  // namespace weft::detail
