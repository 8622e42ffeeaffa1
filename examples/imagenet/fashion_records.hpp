// Writes Fashion-MNIST as TensorFlow's scripts write ImageNet: shards of JPEG images of many sizes, labelled from 1.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>
#include <weft/records.hpp>
#include <weft/vision.hpp>

#include "../support/fashion_mnist_files.hpp"

namespace imagenet {

inline std::string fashion_record(const support::fashion_mnist::Split& split, std::size_t index) {
  using Integers = std::vector<std::int64_t>;
  using Strings = std::vector<std::string>;
  constexpr weft::Index side = support::fashion_mnist::side;
  weft::vision::Image original({side, side});
  for (weft::Index pixel = 0; const std::uint8_t grey : split.image(index))
    std::fill_n(original.at(0, pixel++), 3, grey);

  const auto number = static_cast<weft::Index>(index);
  const weft::vision::Size size{40 + number % 5 * 6, 40 + number % 5 * 6 + number % 3 * 2};
  return weft::io::TfExample{{{"image/encoded", Strings{encode_jpeg(resize(original, size))}},
                              {"image/format", Strings{"JPEG"}},
                              {"image/height", Integers{size.height}},
                              {"image/width", Integers{size.width}},
                              {"image/class/label", Integers{split.labels[index] + 1}}}}
      .serialized();
}

/// Writes this writer's share of the `shards` files NAME-0000I-of-0000N. Each appears whole, with the same bytes every
/// time.
inline void write_fashion_records(const std::filesystem::path& name, const support::fashion_mnist::Split& split,
                                  int shards, int writer, int writers) {
  const auto padded = [](int number) { return std::to_string(100000 + number).substr(1); };
  std::filesystem::create_directories(name.parent_path());
  for (int shard = writer; shard < shards; shard += writers) {
    std::vector<std::string> records;
    for (std::size_t i = shard; i < split.size(); i += shards) records.push_back(fashion_record(split, i));
    weft::io::write_tfrecords(name.string() + "-" + padded(shard) + "-of-" + padded(shards), records);
  }
}

}  // namespace imagenet
