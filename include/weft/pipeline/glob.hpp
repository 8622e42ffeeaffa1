// The files that a pattern names.
#pragma once

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/io/messages.hpp"

namespace weft::io {

/// The paths that match a shell's pattern, with `*`, `?`, `[...]`, `{a,b}` and `~`. They are sorted by their bytes, so
/// every process has the same order. It throws if there are none.
inline std::vector<std::filesystem::path> glob(const std::string& pattern) {
  ::glob_t found{};
  const std::unique_ptr<::glob_t, void (*)(::glob_t*)> owner(&found, ::globfree);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only if the environment changes meanwhile
  if (::glob(pattern.c_str(), GLOB_BRACE | GLOB_TILDE | GLOB_NOSORT, nullptr, &found) != 0) {
    const bool has_range = pattern.find('{') < pattern.rfind("..") && pattern.rfind("..") != pattern.npos;
    detail::fail("no file matches ", detail::excerpt(pattern),
                 has_range ? ". Write * or [0-9] in place of a range" : "");
  }
  std::vector<std::filesystem::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

/// The pattern that matches only this path.
inline std::string escape_glob(std::string_view path) {
  std::string pattern;
  for (const char c : path)
    pattern += std::string_view("\\*?[]{},~").find(c) == path.npos ? std::string{c} : std::string{'\\', c};
  return pattern;
}

}  // namespace weft::io
