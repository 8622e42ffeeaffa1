// A whole file mapped into memory, read-only.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>

#include "weft/core/error.hpp"

namespace weft::detail {

class MappedFile {
 public:
  explicit MappedFile(std::filesystem::path path) : path_(std::move(path)) {
    // Without O_NONBLOCK, opening a pipe would wait for a writer instead of being refused below.
    const Descriptor file{::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.number < 0 || ::fstat(file.number, &status_) != 0) refuse_with_errno();
    if (!S_ISREG(status_.st_mode)) refuse_with("it is not a regular file");
    size_ = static_cast<std::size_t>(status_.st_size);
    if (size_ == 0) return;
    data_ = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.number, 0);
    if (data_ == MAP_FAILED) refuse_with_errno();
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (data_ != nullptr) ::munmap(data_, size_);
  }

  const std::filesystem::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(data_), size_}; }

  /// Takes the pages that have been read out of this process's memory. They come back if they are read again.
  void release_pages() const {
    if (data_ != nullptr) ::madvise(data_, size_, MADV_DONTNEED);
  }

  /// Throws if the file has been written in place since it was mapped. If it was replaced or removed instead, the
  /// mapping still has the original bytes.
  void require_unchanged() const {
    struct stat now{};
    if (::stat(path_.c_str(), &now) != 0 || now.st_dev != status_.st_dev || now.st_ino != status_.st_ino) return;
    if (now.st_size != status_.st_size || modified(now) != modified(status_))
      fail("cannot read ", path_.string(), ": it has been overwritten since it was opened. Open it again");
  }

  template <class... Parts>
  [[noreturn]] void refuse_with(const Parts&... cause) const {
    fail("cannot map ", path_.string(), ": ", cause...);
  }

 private:
  struct Descriptor {
    int number;
    ~Descriptor() {
      if (number >= 0) ::close(number);
    }
  };

  static std::pair<time_t, long> modified(const struct stat& status) {
#if defined(__APPLE__)
    return {status.st_mtimespec.tv_sec, status.st_mtimespec.tv_nsec};
#else
    return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
#endif
  }

  [[noreturn]] void refuse_with_errno() const { refuse_with(std::generic_category().message(errno)); }

  std::filesystem::path path_;
  struct stat status_{};
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
