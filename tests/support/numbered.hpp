// Examples that carry their own number, as a dataset and as a source, for following them through `distribute`.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <vector>
#include <weft/tensor/device.hpp>

namespace test::numbered {

/// Its value is its number plus one, so a row left at zero is no example.
struct Example {
  std::int32_t number;
  float value;
};

struct Batch {
  weft::Tensor<std::int32_t, 3> number;
  weft::Tensor<float, 3> value;
  weft::Tensor<bool, 3> valid;
};

/// The numbers from `first`, `stride` apart and below `end`. One that is `broken` throws.
struct Numbers {
  int end;
  int first = 0;
  int stride = 1;
  int broken = -1;
  std::atomic<int>* reads = nullptr;
  int awaited_reads = 0;  ///< No read returns until this many have begun.

  int count() const { return first < end ? (end - first + stride - 1) / stride : 0; }
  Example at(weft::Index i) const {
    const auto number = static_cast<std::int32_t>(first + i * stride);
    if (reads != nullptr) {
      ++*reads;
      reads->notify_all();
      for (int seen = *reads; seen < awaited_reads; seen = *reads) reads->wait(seen);
    }
    if (number == broken) throw std::domain_error("unreadable");
    return {number, static_cast<float>(number + 1)};
  }
};

struct Dataset {
  static constexpr bool concurrent_reads = true;

  Numbers numbers;

  int size() const { return numbers.count(); }
  Example operator[](weft::Index i) const { return numbers.at(i); }
};

struct Source {
  Numbers numbers;
  int given = 0;

  std::optional<Example> next() {
    EXPECT_LE(given, numbers.count()) << "next() was called after the end";
    return given++ < numbers.count() ? std::optional(numbers.at(given - 1)) : std::nullopt;
  }
};

/// Deals the numbers to the shards in turn. Shard `i` stops before `ends[i]`.
struct Sharded {
  std::vector<int> ends;
  int broken = -1;

  Source operator()(int shard, int shards) const { return {{ends.at(shard), shard, shards, broken}}; }
};

using Rows = std::vector<int>;

/// The numbers in the real rows. Also checks that every row, spare or not, is one whole example.
inline Rows real_rows(const Batch& placed) {
  const Batch batch = weft::to(weft::host, placed);
  Rows rows;
  for (int row = 0; row < 3; ++row) {
    EXPECT_EQ(batch.value(row), static_cast<float>(batch.number(row) + 1));
    if (batch.valid(row)) rows.push_back(batch.number(row));
  }
  return rows;
}

/// The real rows of one step, over the local replicas.
inline Rows step_rows(const auto& step) {
  Rows rows;
  for (const Batch& batch : step) {
    for (const int number : real_rows(batch)) rows.push_back(number);
  }
  return rows;
}

/// Also checks that `positions()` gives each row's number.
std::vector<Rows> steps_of(auto&& batches) {
  std::vector<Rows> steps;
  for (const auto& step : batches) {
    steps.push_back(step_rows(step));
    for (int local = 0; local < step.size(); ++local) {
      Rows expected = real_rows(step[local]);
      expected.resize(3, -1);
      for (int row = 0; row < 3; ++row) EXPECT_EQ(batches.positions()[local](row), expected[row]);
    }
  }
  return steps;
}

}  // namespace test::numbered
