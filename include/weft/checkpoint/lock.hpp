// Keeps a second job from writing to a folder of checkpoints.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include "weft/comm/fatal.hpp"

namespace weft::detail {

inline void warn_of_checkpoint(std::string_view message) { print_error(text("warning: ", message)); }

/// An `flock` of the file `.lock`. It works across hosts on NFS, and ends with its process. Everything in a process
/// that writes to one folder shares one `FolderLock`.
class FolderLock {
 public:
  /// Throws if another process has the folder, which must exist. Null if no lock can be had there.
  static std::shared_ptr<FolderLock> acquire(const std::filesystem::path& folder) {
    std::error_code error;
    const std::filesystem::path file = canonical(folder, error) / ".lock";
    if (error) return nullptr;
    const std::scoped_lock guard(registry().mutex);
    std::weak_ptr<FolderLock>& known = registry().locks[file];
    std::shared_ptr<FolderLock> lock = known.lock();
    if (lock == nullptr || lock->process_ != getpid()) known = lock = std::make_shared<FolderLock>(file);
    if (lock->take(folder)) return lock;
    const std::error_code cause(errno, std::generic_category());
    if (access(folder.c_str(), W_OK) == 0 && !std::exchange(registry().has_warned, true)) {
      warn_of_checkpoint(text("cannot lock ", file.string(), ": ", cause.message(), ". Start no second job there"));
    }
    return nullptr;
  }

  explicit FolderLock(std::filesystem::path file) : file_(std::move(file)) {}
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ < 0 || process_ != getpid()) return;
    const std::scoped_lock guard(registry().mutex);
    if (is_held_ && is_current()) unlink(file_.c_str());
    close_file();
  }

  /// A child that `fork` made to save in the background is part of its parent's job.
  bool is_held_by_parent() const { return process_ == getppid(); }

  /// Another `Checkpoints` of this process may be saving, and its temporary folder must not be taken for a leftover.
  void await_background_save() const {
    if (process_ == getpid()) is_saving.wait(true);
  }

  [[noreturn]] static void refuse(const std::filesystem::path& folder, std::string_view holder) {
    fail(folder.string(), " is in use by another job", holder,
         ", whose checkpoints this one would overwrite. Choose another folder, or stop that job");
  }

  /// Whether a training loop of this process is using the folder.
  std::atomic<bool> has_loop = false;
  /// Whether a background save of this process is writing there.
  std::atomic<bool> is_saving = false;

 private:
  struct Registry {
    std::recursive_mutex mutex;
    std::map<std::filesystem::path, std::weak_ptr<FolderLock>> locks;
    std::set<int> descriptors;
    bool has_warned = false;

    /// A forked child closes the descriptors. Otherwise it would go on holding the locks after its parent had been
    /// killed.
    Registry() {
      const auto in_child = [] {
        for (const int descriptor : registry().descriptors) close(descriptor);
        registry().descriptors.clear();
        std::construct_at(&registry().mutex);
      };
      pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); }, in_child);
    }
  };

  /// It is never destroyed, since a static `Checkpoints` may outlive it otherwise.
  static Registry& registry() {
    static auto* const only = new Registry;
    return *only;
  }

  /// A holder deletes the file when it releases the lock. So after locking, this checks that the name still refers to
  /// the locked file, and otherwise tries again.
  bool take(const std::filesystem::path& folder) {
    do {
      if (descriptor_ < 0 || !is_current()) {
        if (descriptor_ >= 0) close_file();
        descriptor_ = open(file_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (descriptor_ < 0) return false;
        registry().descriptors.insert(descriptor_);
      }
      is_held_ = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
      if (!is_held_ && errno == EWOULDBLOCK) refuse(folder, "");
      if (!is_held_) return false;
    } while (!is_current());
    return true;
  }

  void close_file() {
    registry().descriptors.erase(descriptor_);
    close(std::exchange(descriptor_, -1));
  }

  bool is_current() const {
    struct stat named{};
    struct stat opened{};
    return stat(file_.c_str(), &named) == 0 && fstat(descriptor_, &opened) == 0 && named.st_ino == opened.st_ino;
  }

  std::filesystem::path file_;
  pid_t process_ = getpid();
  int descriptor_ = -1;
  bool is_held_ = false;
};

}  // namespace weft::detail
