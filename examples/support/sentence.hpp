// What the examples of sharding share: a sentence to learn, and the comparison with a run on one replica.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>
#include <weft/weft.hpp>

namespace support::sentence {

inline constexpr weft::Index characters = 128;
inline constexpr weft::Index length = 16;
inline constexpr weft::Index batch_rows = 8;

struct Example {
  weft::Tensor<std::int32_t, length> text;
  weft::Tensor<std::int32_t, length> next;
};

struct Batch {
  weft::Tensor<std::int32_t, batch_rows, length> text;
  weft::Tensor<std::int32_t, batch_rows, length> next;
  weft::Tensor<bool, batch_rows> valid;
};

inline std::vector<Example> examples_for(int steps) {
  constexpr std::string_view sentence =
      "the weft goes over one thread of the warp and under the next, and back again. ";
  std::vector<Example> examples(steps * batch_rows);
  for (std::size_t start = 0; Example & example : examples) {
    for (int i = 0; i < length; ++i) {
      example.text(i) = static_cast<unsigned char>(sentence[(start + i) % sentence.size()]);
      example.next(i) = static_cast<unsigned char>(sentence[(start + i + 1) % sentence.size()]);
    }
    start += 7;
  }
  return examples;
}

/// All the examples of one step, for a replica that works alone.
inline Batch whole_batch(const std::vector<Example>& examples, int step) {
  const auto column = [&](auto member) {
    return weft::stack<batch_rows>([&](int row) { return examples[step * batch_rows + row].*member; });
  };
  return {column(&Example::text), column(&Example::next), weft::full<bool, batch_rows>(true)};
}

/// NaN if any difference is.
float largest_difference(const auto& model, const auto& other) {
  float largest = 0;
  const auto compare = [&](const auto& a, const auto& b) {
    for (weft::Index i = 0; i < a.size() && !std::isnan(largest); ++i)
      largest = std::max(std::abs(a.data()[i] - b.data()[i]), largest);
  };
  weft::for_each_leaf(compare, model, other);
  return largest;
}

}  // namespace support::sentence
