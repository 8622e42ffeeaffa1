// WebDataset shards: tar archives in which the consecutive files that share a name are one sample.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "weft/records/tar.hpp"

namespace weft {
namespace detail {

inline std::string in_lower_case(std::string_view word) {
  std::string lower(word);
  std::ranges::transform(lower, lower.begin(), [](char c) { return c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c; });
  return lower;
}

}  // namespace detail

namespace io {

struct WebSample {
  std::string key;  ///< The path of its files, up to the first dot of their names.
  std::map<std::string, std::string, std::less<>> files;  ///< By what follows that dot, in lower case.

  /// It throws if there is no such file.
  const std::string& at(std::string_view extension) const {
    if (const auto found = files.find(extension); found != files.end()) return found->second;
    detail::fail("the sample '", detail::excerpt(key), "' has no .", extension,
                 " file. If the archive has one elsewhere, pack it again with --sort=name");
  }
};

/// An `ExampleSource` of the samples of one archive, which may be gzipped. It passes over hidden files, such as macOS
/// adds, and those with no extension. After an error `next()` goes on with the following sample, if it can find that.
class WebDatasetReader {
 public:
  explicit WebDatasetReader(const std::filesystem::path& path, Index most_bytes = detail::default_record_bytes)
      : most_bytes_(detail::checked_record_limit(most_bytes)), archive_(path) {}

  std::optional<WebSample> next() {
    if (!member_) advance();
    if (!member_) return std::nullopt;
    WebSample sample{member_->key, {}};
    std::string problem;
    for (std::uint64_t room = most_bytes_; member_ && member_->key == sample.key; advance()) {
      const Member member = *std::exchange(member_, std::nullopt);
      const std::uint64_t cost = member.size + member.extension.size();
      if (!problem.empty()) continue;
      if (member.is_link) {
        problem = "a link in place of a file. Pack it with --dereference --hard-dereference";
      } else if (cost > room) {
        problem = detail::text("more than the limit of ", most_bytes_, " bytes");
      } else if (!sample.files.emplace(member.extension, archive_.content(member.size)).second) {
        problem = detail::text("two .", detail::excerpt(member.extension), " files");
      }
      room -= std::min(cost, room);
    }
    if (!problem.empty()) detail::fail("the sample '", detail::excerpt(sample.key), "' has ", problem);
    return sample;
  }

 private:
  struct Member {
    std::string key;
    std::string extension;
    std::uint64_t size;
    bool is_link;
  };

  void advance() {
    while (const auto found = archive_.next()) {
      const std::string_view path = found->path;
      const std::size_t name = path.rfind('/') + 1;
      const std::size_t dot = path.find('.', name);
      if (dot == name || dot == path.npos) continue;
      member_ = {std::string(path.substr(0, dot)), detail::in_lower_case(path.substr(dot + 1)), found->size,
                 found->is_link};
      return;
    }
  }

  std::uint64_t most_bytes_;
  detail::TarReader archive_;
  std::optional<Member> member_;  ///< The one whose content comes next.
};

}  // namespace io
}  // namespace weft
