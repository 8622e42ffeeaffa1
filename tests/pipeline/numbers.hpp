// Pipelines of plain numbers, from files that exist only by name.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include <weft/pipeline.hpp>

namespace test {

/// Record `r` of the file named `f` is 1000 `f` + `r`. `opened` counts the files that are opened.
inline weft::Pipeline<int> numbered_files(int files, int records, int at_once = 16,
                                          std::atomic<int>* opened = nullptr) {
  struct File {
    int number;
    int end;
    std::optional<int> next() { return number < end ? std::optional(number++) : std::nullopt; }
  };
  std::vector<std::filesystem::path> paths;
  paths.reserve(files);
  for (int file = 0; file < files; ++file) paths.emplace_back(std::to_string(file));
  const auto open = [=](const std::filesystem::path& path) {
    if (opened != nullptr) ++*opened;
    return File{1000 * std::stoi(path), 1000 * std::stoi(path) + records};
  };
  return weft::interleave(paths, open, at_once);
}

/// A gap is -1.
inline std::vector<int> rest_of(weft::detail::Evaluator<int>& source) {
  std::vector<int> numbers;
  while (const auto next = source.next()) numbers.push_back(next->example.value_or(-1));
  return numbers;
}

inline std::vector<int> all_of_shard(const weft::Pipeline<int>& pipeline, int shard = 0, int shards = 1,
                                     const std::optional<weft::Key>& key = std::nullopt) {
  auto source = pipeline(shard, shards, key);
  return rest_of(source);
}

}  // namespace test
