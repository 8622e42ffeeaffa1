// Writes scalars, histograms and images in the event files that TensorBoard reads.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "weft/core/error.hpp"
#include "weft/train/event_records.hpp"

namespace weft::train {

/// One start of a run. A folder should have only one writer at a time.
class EventWriter {
 public:
  /// Makes `folder` and a new file in it. TensorBoard forgets what earlier files say about `first_step` and later.
  explicit EventWriter(const std::filesystem::path& folder, std::int64_t first_step = 0) : path_(folder / new_name()) {
    std::error_code error;
    if (!folder.empty()) std::filesystem::create_directories(folder, error);
    if (error) refuse(error.value());
    file_.reset(std::fopen(path_.c_str(), "wbx"));
    if (!file_) refuse(errno);
    write(weft::detail::events::file_version());
    write(weft::detail::events::session_start(first_step));
    flush();
  }

  /// TensorBoard groups tags by what precedes a slash, and keeps each value as a `float`. A tag that is not UTF-8
  /// is an error, and leaves the file as it was.
  void scalar(std::string_view tag, double value, std::int64_t step) {
    write(weft::detail::events::scalar(tag, static_cast<float>(value), step));
  }

  void histogram(std::string_view tag, const Histogram& values, std::int64_t step) {
    write(weft::detail::events::histogram(tag, values, step));
  }

  void image(std::string_view tag, const Picture& picture, std::int64_t step) {
    write(weft::detail::events::image(tag, picture, step));
  }

  /// Lets readers see what has been written. Destruction does too, but cannot report a failure.
  void flush() {
    if (std::fflush(file_.get()) != 0) refuse(errno);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  static std::chrono::nanoseconds now() { return std::chrono::system_clock::now().time_since_epoch(); }

  /// TensorBoard reads files in the order of their names.
  static std::string new_name() {
    const std::string nanoseconds = std::to_string(now().count());
    return weft::detail::text("events.out.tfevents.", std::string(nanoseconds).insert(nanoseconds.size() - 9, "."), ".",
                              getpid());
  }

  void write(std::string_view content) {
    const std::string record = weft::detail::events::record(std::chrono::duration<double>(now()).count(), content);
    if (std::fwrite(record.data(), 1, record.size(), file_.get()) != record.size()) refuse(errno);
  }

  [[noreturn]] void refuse(int error) const {
    weft::detail::fail("cannot write events to ", path_.string(), ": ", std::generic_category().message(error));
  }

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace weft::train
