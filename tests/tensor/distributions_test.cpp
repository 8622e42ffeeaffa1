// Random integers, permutations and the draws with parameters, against the moments of their distributions.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <numbers>
#include <tuple>
#include <weft/weft.hpp>

#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

constexpr Index draws = 20000;

/// The mean of `f` over one column must be within five standard errors of `expected`.
[[gnu::noinline]] void expect_mean(
    const Elements& x, Index column, double expected, FunctionRef<Exact(Exact)> f = [](Exact v) { return v; },
    Here here = Here::current()) {
  const Exact average = sum_over(draws, [&](Index i) { return f(x(i, column)); }) / draws;
  const Exact variance = sum_over(draws, [&](Index i) { return std::pow(f(x(i, column)) - average, 2); }) / draws;
  EXPECT_NEAR(static_cast<double>(average), expected, 5 * std::sqrt(static_cast<double>(variance) / draws))
      << "line " << here.line() << ", column " << column;
}

TEST(Distributions, IntegersAndClassesHaveTheirProbabilities) {
  using Bounds = Tensor<std::int64_t, 2>;
  constexpr auto all =
      compile([](const Key& key, const Bounds& low, const Bounds& high, const Tensor<float, 2, 3>& logits) {
        const auto orders = vmap([&](const Tensor<std::int32_t>& i) {
          return random::permutation(random::fold_in(key, i), iota<float, 3>());
        });
        return std::tuple(random::randint<std::int64_t, draws, 2>(key, low, high),
                          random::categorical<draws>(key, logits), orders(iota<std::int32_t, draws>()));
      });
  constexpr auto never = -std::numeric_limits<float>::infinity();
  const Tensor<float, 2, 3> logits{{0, never, std::log(3.f)}, {1e9, 1e9, 0}};
  const auto [integers, classes, orders] = all(Key{1}, Bounds{-2, INT64_MIN}, Bounds{1, std::int64_t{1} << 62}, logits);
  for (const int value : {-2, -1, 0}) expect_mean(integers, 0, 1. / 3, [&](Exact v) { return v == value; });
  expect_mean(integers, 1, 1. / 3, [](Exact v) { return v < -0x1p62; });  // A remainder of 64 bits would give a half.
  expect_mean(classes, 0, 0, [](Exact v) { return v == 1; });
  expect_mean(classes, 0, 1.5);
  expect_mean(classes, 1, 0.5);
  const Elements order = orders;
  for (Index place = 0; place < 3; ++place) expect_mean(order, place, 1. / 3, [](Exact v) { return v == 0; });
  EXPECT_EQ(max_over(draws,
                     [&](Index i) {
                       return std::abs(std::exp2(order(i, 0)) + std::exp2(order(i, 1)) + std::exp2(order(i, 2)) - 7);
                     }),
            0);
  expect_error([&] { all(Key{1}, Bounds{0, 3}, Bounds{1, 3}, logits); }, {"bounds of a random draw at position 1"});
}

TEST(Distributions, ContinuousDrawsAndTheirSlopesHaveTheRightMeans) {
  using Four = Tensor<double, 4>;
  constexpr auto all = compile([](const Key& key, const Four& a, const Four& low, const Four& high) {
    const auto gammas = [&](const Four& at) { return random::gamma<double, draws, 4>(key, at); };
    return std::tuple(jvp(gammas)(a, ones<double, 4>()), random::beta<float, draws, 4>(key, a, 0.01),
                      random::truncated_normal<double, draws, 4>(key, low, high));
  });
  const Four a{0.01, 0.8, 7, 4e6};
  const Four low{-2, 9, -inf, -inf};
  const Four high{0.5, inf, -1, inf};
  const auto [gammas, betas, normals] = all(Key{2}, a, low, high);
  const auto density = [](double x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi); };
  const auto above = [](double x) { return std::erfc(x / std::numbers::sqrt2) / 2; };
  for (Index i = 0; i < 4; ++i) {
    expect_mean(gammas.first, i, a(i));
    expect_mean(gammas.first, i, a(i), [&](Exact v) { return (v - a(i)) * (v - a(i)); });
    expect_mean(gammas.second, i, 1);
    if (i < 3) expect_mean(betas, i, a(i) / (a(i) + 0.01));
    expect_mean(normals, i, (density(low(i)) - density(high(i))) / (above(low(i)) - above(high(i))));
    expect_mean(normals, i, 1, [&](Exact v) { return v > low(i) && v < high(i); });
  }
  expect_mean(normals, 3, 3, [](Exact v) { return std::pow(v, 4); });
  expect_error([&] { all(Key{2}, Four{1, 1, 0, 1}, low, high); }, {"positive, finite parameters", "position 2"});
  expect_error([&] { all(Key{2}, a, high, low); }, {"bounds of a random draw at position 0"});
}

}  // namespace
