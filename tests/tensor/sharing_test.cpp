// Tensors and expressions that several threads use at once.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <random>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "weft/tensor/array.hpp"
#include "weft/tensor/compile.hpp"
#include "weft/tensor/creation.hpp"
#include "weft/tensor/elementwise.hpp"

namespace {

using namespace weft;

constexpr Index length = 1 << 14;
using Long = Tensor<float, length>;

/// Calls `work(0)` and `work(1)` on two threads, as nearly at once as it can.
void race(const auto& work) {
  std::atomic<int> arrived = 0;
  const auto start = [&](int side) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    work(side);
  };
  const std::jthread other(start, 1);
  start(0);
}

bool is_all(const Long& x, float value) { return std::count(x.data(), x.data() + length, value) == length; }

TEST(Sharing, ThreadsWriteDisjointHalvesOfAStepsResult) {
  // The first write copies the result. That takes long enough for the other thread to wake in the middle of it.
  constexpr Index size = 1 << 22;
  constexpr Index stride = 1 << 12;
  using Huge = Tensor<float, size>;
  constexpr auto step = compile([](const Huge& x) { return x + 1.f; });
  const Huge zeros;
  for (int round = 0; round < 12; ++round) {
    Huge y = step(zeros);
    Array<float> array(y);
    race([&](int side) {
      std::this_thread::sleep_for(std::chrono::microseconds(200 * side));
      for (Index i = side * size / 2; i < (side + 1) * size / 2; i += stride) array(i) += y(i) += 1;
    });
    for (Index i = 0; i < size; i += stride) ASSERT_EQ(std::pair(y(i), array(i)), std::pair(2.f, 3.f)) << i;
  }
}

/// The identity, which pauses at its first element so that another thread can act in mid-evaluation.
struct Pausing {
  static constexpr std::string_view name = "pausing";
  static inline std::atomic<bool> has_begun = false;

  static auto value(auto x) {
    if (!has_begun.exchange(true)) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return x;
  }
};

TEST(Sharing, AnExpressionSeesTheOldValuesOfAPinnedTensorThatIsBeingAssigned) {
  Long x = full<float, length>(1);
  static_cast<void>(x.data());
  const auto expression = elementwise<Pausing>(x);
  Long seen;
  Pausing::has_begun = false;
  std::thread reader([&] { seen = expression; });
  while (!Pausing::has_begun) std::this_thread::yield();
  x = full<float, length>(2);
  reader.join();
  EXPECT_TRUE(is_all(seen, 1));
  EXPECT_TRUE(is_all(x, 2));
}

/// Reads `common`, which holds ones, in a random way that a `std::vector` would allow, and writes what that gave.
Long read_and_add_one(Long& common, std::mt19937& random) {
  Long own;
  switch (random() % 4) {
    case 0:
      own = common;
      break;
    case 1:
      own = common * 1.f;
      break;
    case 2:
      own = full<float, length>(common(3));
      break;
    default:
      own = full<float, length>(std::as_const(common)(3));
  }
  if (random() % 2 == 0) static_cast<void>(own(0));
  return own += 1.f;
}

TEST(Sharing, RandomReadsOfOneTensorDisturbNeitherItNorEachOther) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Long common = full<float, length>(1);
    std::vector<Long> copies(seed % 2, common);
    race([&](int side) {
      std::mt19937 random(2 * seed + side);
      for (int turn = 0; turn < 4; ++turn) {
        EXPECT_TRUE(is_all(read_and_add_one(common, random), 2)) << "seed " << seed;
        if (side == 0) copies.clear();
      }
    });
    const Long before = common;
    common(0) = 5;
    ASSERT_TRUE(is_all(before, 1)) << "seed " << seed;
  }
}

}  // namespace
