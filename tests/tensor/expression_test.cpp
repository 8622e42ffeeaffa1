// Expressions outside `compile`: they never dangle, and they see their operands as they were.
#include <gtest/gtest.h>

#include <cstdint>
#include <type_traits>

#include "support/elements.hpp"
#include "support/errors.hpp"
#include "weft/tensor/grad.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/views.hpp"

namespace {

using namespace weft;
using namespace test;

using Vector = Tensor<float, 3>;
using Matrix = Tensor<float, 2, 2>;

[[gnu::noinline]] auto stretched(float s, const Matrix& b) {
  const Matrix identity = eye<float, 2>();
  return s * (b - identity) + 2 * identity;
}

TEST(Expression, OutlivesTheNumbersAndTemporariesThatItWasMadeFrom) {
  const auto first = stretched(3, Matrix{{2, 0}, {0, 2}});
  const auto second = stretched(-1, Matrix());
  static_assert(!is_tensor<std::remove_const_t<decltype(first)>>);
  expect_values(eval(first), {5, 0, 0, 5});
  expect_values(eval(second), {3, 0, 0, 3});
}

[[gnu::noinline]] auto through_expression(const Vector& x) {
  const auto t = x / 2;
  return where(t > 1, t, 0);
}

[[gnu::noinline]] auto through_tensor(const Vector& x) {
  const Tensor t = x / 2;
  return where(t > 1, t, 0);
}

TEST(Expression, OutlivesTheLocalsThatItNamed) {
  const auto first = through_expression({1, 2, 3});
  const auto second = through_tensor({1, 2, 3});
  expect_values(eval(first), {0, 0, 1.5});
  expect_values(eval(second), {0, 0, 1.5});
}

TEST(Expression, IsEvaluatedBeforeItsTargetIsWritten) {
  Matrix x{{1, 2}, {3, 4}};
  x = x + transpose(x);
  expect_values(x, {2, 5, 5, 8});

  x(0, 1) = 0;  // Pins it, so that it is written where it lies.
  x = x + transpose(x);
  expect_values(x, {4, 5, 5, 16});
}

TEST(Expression, SeesItsOperandsAsTheyWereWhenItWasMade) {
  Vector x{2, 4, 6};
  const auto before_write = x / 2;
  x(0) = 8;
  const auto before_assignment = x / 2;
  x = Vector();
  expect_values(eval(before_write), {1, 2, 3});
  expect_values(eval(before_assignment), {4, 2, 3});
}

template <int Times>
auto doubled(const auto& x) {
  if constexpr (Times == 0) {
    return x;
  } else {
    return doubled<Times - 1>(x + x);
  }
}

// As one type, this would have 2^40 leaves.
TEST(Expression, SharesALargeOperandAndCopiesASmallOneAlike) {
  Tensor large = ones<float, 200, 3>();
  Vector small{1, 2, 3};
  const auto totals = [&] {
    const Tensor local = large + 1;
    return sum<0>(large * small + local);
  }();
  large(0, 0) = small(0) = 100;
  large = large * 2;
  expect_values(eval(totals), {600, 800, 1000});
}

TEST(Expression, StaysSmallWhenEachValueIsUsedTwice) {
  expect_values(eval(doubled<40>(Vector{1, 0, -3})), {0x1p40, 0, -0x3p40});
}

TEST(Expression, OfOneElementIsANumberOrACondition) {
  const Vector x{1, 2, 3};
  EXPECT_EQ(sum(x).item(), 6);
  EXPECT_TRUE(static_cast<bool>(any(x > 2)));
  EXPECT_FALSE(static_cast<bool>(any(x > 3)));
}

TEST(Expression, TakesItsElementTypeFromTheTensors) {
  using Bytes = Tensor<std::uint8_t, 3>;
  using Flags = Tensor<bool, 3>;
  testing::StaticAssertTypeEq<decltype(eval(Tensor<half, 3>() * 2.0)), Tensor<half, 3>>();
  testing::StaticAssertTypeEq<decltype(eval(Bytes() + Flags())), Bytes>();
  testing::StaticAssertTypeEq<decltype(eval(Flags() * 0.5)), Vector>();
  testing::StaticAssertTypeEq<decltype(eval(sum(Bytes()))), Tensor<std::int32_t>>();
  testing::StaticAssertTypeEq<decltype(eval(mean(Bytes()))), Tensor<float>>();
}

}  // namespace
