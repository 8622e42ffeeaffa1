// The errors that docs/accuracy.md states, on a coarse sweep. `./dev ulps` makes a dense one.
#include "support/accuracy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>

namespace {

namespace accuracy = test::accuracy;
using accuracy::Block;
using weft::Index;

template <class T>
void expect_stated_bounds() {
  for (const auto& function : accuracy::functions<T>()) {
    for (const auto& [error, at] : {accuracy::at_edges(function), accuracy::sweep(function, 1 << 15)}) {
      EXPECT_LE(error, function.bound()) << function.name << std::setprecision(17) << " at " << at.x << ", " << at.y;
    }
  }
}

TEST(Accuracy, FloatFunctionsKeepTheirStatedBounds) { expect_stated_bounds<float>(); }
TEST(Accuracy, DoubleFunctionsKeepTheirStatedBounds) { expect_stated_bounds<double>(); }

TEST(Accuracy, TanhAndErfSaturateAtExactlyOne) {
  Block<float> x;
  const auto fill_from = [&](float first, float step) {
    for (Index i = 0; i < x.size(); ++i) x(i) = first + step * static_cast<float>(i);
  };
  for (int part = 0; part < 64; ++part) {
    fill_from(3.5f + 0.08f * static_cast<float>(part), 0.08f / 1023);
    const Block<float> larger = maximum(tanh(x), erf(x));
    EXPECT_LE(*std::max_element(larger.data(), larger.data() + larger.size()), 1) << "from " << x(0);
  }
  fill_from(10, 100);
  const Block<float> larger = maximum(tanh(x), erf(x));
  const Block<float> smaller = minimum(tanh(x), erf(x));
  for (Index i = 0; i < x.size(); ++i) ASSERT_TRUE(larger(i) == 1 && smaller(i) == 1) << "at " << x(i);
}

TEST(Accuracy, TheMeasureSeesEachKindOfError) {
  constexpr float infinite = std::numeric_limits<float>::infinity();
  const auto error = [](float result, double exact, accuracy::Promise promise = {}) {
    return accuracy::ulps(result, exact, 4.f, promise);
  };
  EXPECT_EQ(error(1, 1 + 0x1p-22), 2);
  EXPECT_EQ(error(1, 1 - 0x1p-22), 4);
  EXPECT_EQ(error(0, 0x1p-147), 4);
  EXPECT_EQ(error(0, 0x1p-147, {.flushes_below = 1}), 0);
  EXPECT_EQ(error(0, 0x1p-22, {.in_ulps_of_argument = true}), 0.5);
  EXPECT_EQ(error(infinite, 1e39), 0);
  EXPECT_EQ(error(infinite, 1e38), infinite);
  EXPECT_EQ(error(0, -0.0), infinite);
  EXPECT_EQ(error(std::nanf(""), 1), infinite);
  EXPECT_EQ(error(1, std::nan("")), infinite);
}

}  // namespace
