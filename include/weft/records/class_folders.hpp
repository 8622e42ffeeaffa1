// Images in a folder for each class.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "weft/data/mapped_file.hpp"
#include "weft/records/web_dataset.hpp"

namespace weft {
namespace detail {

inline bool is_folder(const std::filesystem::directory_entry& entry) {
  std::error_code ignored;
  return entry.is_directory(ignored);
}

/// In the order of their names' bytes.
inline std::vector<std::filesystem::directory_entry> visible_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error); !error && next != end(next); next.increment(error)) {
    const std::string name = next->path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") entries.push_back(*next);
  }
  if (error) fail(cannot_read(folder.string(), error.message()));
  std::ranges::sort(entries, {}, [](const auto& entry) -> const std::string& { return entry.path().native(); });
  return entries;
}

}  // namespace detail

namespace io {

/// The names of the folders in `root` that are not hidden. In this order they are the classes 0, 1, 2 and so on, as in
/// torchvision.
inline std::vector<std::string> class_names(const std::filesystem::path& root) {
  std::vector<std::string> names;
  for (const auto& entry : detail::visible_in(root)) {
    if (detail::is_folder(entry)) names.push_back(entry.path().filename().string());
  }
  if (names.empty()) detail::fail(detail::cannot_read(root.string(), "it has no folder for each class"));
  return names;
}

struct LabelledImage {
  std::string encoded;  ///< The bytes of its file.
  std::int32_t label = 0;
};

/// A dataset of the images below the folder of each class. It passes over what is hidden, and files that are not named
/// as images.
class ClassFolders {
 public:
  static constexpr bool concurrent_reads = true;

  explicit ClassFolders(const std::filesystem::path& root, Index most_bytes = detail::default_record_bytes)
      : most_bytes_(detail::checked_record_limit(most_bytes)) {
    for (const std::string& name : class_names(root)) {
      const Index before = size();
      add_images(root / name);
      if (ends_.emplace_back(size()) == before)
        detail::fail("the folder ", (root / name).string(), " has no images, and would shift the labels after it");
    }
  }

  Index size() const { return std::ssize(paths_); }
  Index classes() const { return std::ssize(ends_); }
  const std::string& name_of(Index image) const { return paths_.at(image); }

  LabelledImage operator[](Index image) const {
    const detail::MappedFile file(name_of(image));
    if (file.bytes().size() > most_bytes_)
      detail::fail("it has ", file.bytes().size(), " bytes, and the limit is ", most_bytes_);
    return {std::string(detail::as_characters(file.bytes())),
            static_cast<std::int32_t>(std::ranges::upper_bound(ends_, image) - ends_.begin())};
  }

 private:
  /// Formats that Weft cannot decode count too, so that they are reported and not lost.
  void add_images(const std::filesystem::path& folder, int depth = 0) {
    static constexpr std::array extensions{".jpg", ".jpeg", ".jfif", ".png",  ".bmp",  ".gif", ".pgm",
                                           ".ppm", ".tif",  ".tiff", ".webp", ".heic", ".avif"};
    if (depth > 16) detail::fail(detail::cannot_read(folder.string(), "it lies too deep, perhaps in a loop of links"));
    for (const auto& entry : detail::visible_in(folder)) {
      const std::string extension = detail::in_lower_case(entry.path().extension().native());
      if (detail::is_folder(entry)) {
        add_images(entry.path(), depth + 1);
      } else if (std::ranges::find(extensions, extension) != extensions.end()) {
        paths_.push_back(entry.path().string());
      }
    }
  }

  std::uint64_t most_bytes_;
  std::vector<Index> ends_;  ///< Of the images of each class.
  std::vector<std::string> paths_;
};

}  // namespace io
}  // namespace weft
