// The derivative of each element-wise primitive, against finite differences and at the points where there is a choice.
#include <gtest/gtest.h>

#include <tuple>
#include <utility>

#include "support/derivatives.hpp"

namespace {

using namespace weft;
using namespace test;

using Points = Tensor<double, 4>;

/// Away from every kink and jump.
const Points mixed{-1.3, -0.4, 0.7, 2.1};
const Points positive{0.3, 0.9, 1.7, 2.6};

TEST(Derivatives, OfArithmetic) {
  expect_derivatives(
      [](const auto& inputs) {
        const auto& [a, b] = inputs;
        return std::tuple(a + b, a - b, a * b, b / a, maximum(-a, b), minimum(-a, b), where(a > 0, a, b), pow(b, a));
      },
      std::pair(mixed, positive));
}

TEST(Derivatives, OfFunctionsWithKinksOrJumps) {
  expect_derivatives(
      [](const Points& x) {
        return std::tuple(abs(x), clip(x, -1, 1), sign(x) * x, floor(x) * x, ceil(x) * x, round(x) * x);
      },
      mixed);
}

TEST(Derivatives, OfRootsAndLogarithms) {
  expect_derivatives([](const Points& x) { return std::tuple(sqrt(x), rsqrt(x), log(x), log1p(x)); }, positive);
}

TEST(Derivatives, OfFunctionsOnTheWholeLine) {
  expect_derivatives(
      [](const Points& x) {
        return std::tuple(square(x), exp(x), expm1(x), sin(x), cos(x), tan(x), tanh(x), sigmoid(x), erf(x));
      },
      mixed);
}

TEST(Derivatives, TiesShareTheGradient) {
  const auto [by_a, by_b] = compile(grad<0, 1>([](const Points& a, const Points& b) {
    return sum(maximum(a, b) + 10 * minimum(a, b)) + 300 * max(a);
  }))(Points{1, 5, 5, 5}, Points{1, 0, 9, 5});
  expect_values(by_a, {5.5, 101, 110, 105.5});
  expect_values(by_b, {5.5, 10, 1, 5.5});
}

TEST(Derivatives, OfPowerAtZeroAreItsLimits) {
  const auto [by_base, by_exponent] =
      compile(grad<0, 1>([](const Points& a, const Points& b) { return sum(pow(a, b)); }))(Points{0, 0, 0, 1},
                                                                                           Points{0, 1, 2, 0});
  expect_values(by_base, {0, 1, 0, 0});
  expect_values(by_exponent, {0, 0, 0, 0});
}

}  // namespace
