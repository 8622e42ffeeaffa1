// L-BFGS, and the flattening of trees that it rests on.
#include <gtest/gtest.h>

#include <cstdint>
#include <weft/weft.hpp>

#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

struct Valley {
  Tensor<double> x = -1.2;
  Tensor<std::int32_t> tag = 7;
  Frozen<Tensor<double, 2>> floor;
  Tensor<double> y = 1;
};

TEST(Flatten, JoinsTheFloatsOfATreeAndPutsThemBack) {
  const Valley valley = unflatten(Valley{}, Tensor<double, 4>{1, 2, 3, 4});
  expect_values(valley.floor.value, {2, 3});
  EXPECT_EQ(valley.tag.item(), 7);
  expect_values(flatten(valley), {1, 2, 3, 4});
}

TEST(Lbfgs, FindsTheBottomOfRosenbrocksValleyAndStaysThere) {
  constexpr auto step = compile([](Valley& valley, optim::Lbfgs<Valley>& optimizer) {
    // It is NaN beyond x = 1.01, where some trial moves land.
    const auto loss = [](const Valley& v) {
      return 100 * square(v.y - square(v.x)) + square(1 - v.x) + sum(*v.floor) + 0 * sqrt(1.01 - v.x);
    };
    return optimizer.step(loss, valley);
  });
  Valley valley;
  optim::Lbfgs<Valley> optimizer;
  double last = inf;
  for (int i = 0; i < 60; ++i) {
    const double loss = step(valley, optimizer).item();
    EXPECT_LE(loss, last);
    last = loss;
  }
  expect_values(flatten(valley), {1, 0, 0, 1}, {1e-9});
}

}  // namespace
