// Writes files so that a crash leaves either the old one or the new one.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <span>
#include <system_error>
#include <utility>

#include "weft/core/error.hpp"
#include "weft/core/function_ref.hpp"

namespace weft::detail {

[[noreturn]] inline void refuse_write(const std::filesystem::path& path, int error = errno) {
  fail("cannot write ", path.string(), ": ", std::generic_category().message(error));
}

/// A new file, which is removed again unless `finish` succeeds.
class OutputFile {
 public:
  /// Messages call it `name`.
  OutputFile(std::filesystem::path path, std::filesystem::path name)
      : path_(std::move(path)),
        name_(std::move(name)),
        descriptor_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) refuse_write(name_);
  }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
    if (!finished_) ::unlink(path_.c_str());
  }

  void write(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) refuse_write(name_);
      if (written > 0) bytes = bytes.subspan(static_cast<std::size_t>(written));
    }
  }
  void write(std::string_view characters) { write(std::as_bytes(std::span(characters))); }

  void rewind() {
    if (::lseek(descriptor_, 0, SEEK_SET) != 0) refuse_write(name_);
  }

  /// Returns once the contents are on the disk.
  void finish() {
    if (::fsync(descriptor_) != 0 || ::close(std::exchange(descriptor_, -1)) != 0) refuse_write(name_);
    finished_ = true;
  }

 private:
  std::filesystem::path path_;
  std::filesystem::path name_;
  int descriptor_;
  bool finished_ = false;
};

/// Syncs the folder of `path`, so that its directory entry survives a crash. A file system that cannot do that is no
/// error.
inline void sync_name(const std::filesystem::path& path) {
  const int folder = ::open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0) refuse_write(path);
  const int error = ::fsync(folder) == 0 ? 0 : errno;
  ::close(folder);
  if (error != 0 && error != EINVAL) refuse_write(path, error);
}

inline void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) refuse_write(to);
  sync_name(to);
}

/// The file that opening `path` would write: the end of any chain of symbolic links, which need not exist yet.
inline std::filesystem::path link_target(const std::filesystem::path& path) {
  constexpr int max_links = 40;
  std::filesystem::path target = path;
  for (int links = 0; links <= max_links; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(target, not_a_link);
    if (not_a_link) return target;
    target = target.parent_path() / next;
  }
  refuse_write(path, ELOOP);
}

/// Has `fill` write a file beside `path`, and then renames it. A symbolic link stays, and its target is replaced.
inline void write_atomically(const std::filesystem::path& path, FunctionRef<void(OutputFile&)> fill) {
  static std::atomic<unsigned> count = 0;
  std::error_code ignored;
  const auto existing = std::filesystem::status(path, ignored);
  if (exists(existing) && !is_regular_file(existing))
    fail("cannot write ", path.string(), ": it is not a regular file");
  // A rename would replace even a write-protected file.
  if (exists(existing) && ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) refuse_write(path);
  const std::filesystem::path target = link_target(path);

  std::filesystem::path temporary;
  do {
    temporary = target.parent_path() / text(".weft-", ::getpid(), "-", count++, ".partial");
  } while (std::filesystem::exists(temporary, ignored));
  OutputFile file(temporary, path);
  if (exists(existing)) std::filesystem::permissions(temporary, existing.permissions(), ignored);
  fill(file);
  file.finish();
  try {
    rename_durably(temporary, target);
  } catch (const Error&) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace weft::detail
