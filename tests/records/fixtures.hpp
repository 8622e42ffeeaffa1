// The files that tools/make_image_fixtures.py wrote with TensorFlow, Pillow and Python's tarfile.
#pragma once

#include <filesystem>
#include <string>
#include <vector>
#include <weft/records.hpp>

namespace test {

inline std::filesystem::path record_fixture(const std::string& name) {
  return std::filesystem::path(__FILE__).parent_path() / "data" / name;
}

inline std::vector<weft::io::TfExample> examples_in(const std::filesystem::path& path) {
  std::vector<weft::io::TfExample> examples;
  for (weft::io::TfRecordReader reader(path); const auto record = reader.next();)
    examples.push_back(weft::io::TfExample::parse(*record));
  return examples;
}

}  // namespace test
