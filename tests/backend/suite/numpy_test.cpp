// The kernels of sorting, cumulative sums, 16-bit integers, and the functions that come from the C library. Their
// derivatives, which are made of the same kernels, are in tensor/stored_cases_test.cpp.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <tuple>
#include <vector>

#include "support/backend.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

/// `positions` must start each row as a stable sort of `x` does, in which NaN is the largest.
[[gnu::noinline]] void expect_order(const Elements& positions, const Elements& x, bool descending) {
  const Index length = x.shape[1];
  std::vector<Index> order(x.size());
  for (Index row = 0; row < x.shape[0]; ++row) {
    const auto below = [&](Index i, Index j) {
      return std::isnan(x(row, j)) ? !std::isnan(x(row, i)) : x(row, i) < x(row, j);
    };
    const auto first = order.begin() + row * length;
    std::iota(first, first + length, 0);
    std::stable_sort(first, first + length, [&](Index i, Index j) { return descending ? below(j, i) : below(i, j); });
  }
  expect_flat(positions, [&](Index i) { return order[i / positions.shape[1] * length + i % positions.shape[1]]; });
}

TEST(Sorting, IsStableWithNanLastForEveryKindOfKey) {
  constexpr Exact awkward[] = {0, -1.5, not_a_number, inf, -0.0, 3, -inf, -not_a_number, 3, 6e-8, -2};
  const auto x = rotated<half, 3, 50>(awkward, 0);
  const auto integers = whole_numbers<std::int16_t, 2, 9>(1);
  const auto long_row = whole_numbers<float, 1, 40'000>(2);
  constexpr auto orders = [](const auto& a, const auto& b, const auto& c) {
    return std::tuple(argsort(a), top_k<3>(a).second, top_k<8>(b).second, argsort(c));
  };
  const auto [ascending, largest, of_integers, of_long_row] = run(orders, x, integers, long_row);
  expect_order(of_long_row, long_row, false);
  expect_order(ascending, x, false);
  expect_order(largest, x, true);
  expect_order(of_integers, integers, true);
}

TEST(Cumsum, AddsAlongAnyAxisAndBackwardsForItsGradient) {
  constexpr auto sums = [](const Tensor<float, 300, 19>& x, const Tensor<bool, 5000>& flags) {
    const auto along_rows = [](const auto& rows) { return cumsum<1>(rows); };
    return std::tuple(cumsum<0>(x), vjp(along_rows)(transpose(x), transpose(x)).second, cumsum<0>(flags));
  };
  const auto x = whole_numbers<float, 300, 19>(1);
  const auto [down, backwards, counts] = run(sums, x, tabulate<bool, 5000>([](Index i) { return i % 3 == 0; }));
  const Elements e = x;
  expect_each<300, 19>(down, [&](Index i, Index j) { return sum_over(i + 1, [&](Index k) { return e(k, j); }); });
  expect_each<19, 300>(backwards,
                       [&](Index j, Index i) { return sum_over(300 - i, [&](Index k) { return e(i + k, j); }); });
  expect_each<5000>(counts, [](Index i) { return i / 3 + 1; });
}

TEST(Functions, ComeFromTheCLibraryInEveryLane) {
  constexpr auto all = [](const Tensor<float, 19>& x) {
    return std::tuple(asin(x) + acos(x) * atan(x), sinh(x) + cosh(x) * asinh(x),
                      acosh(x + 2) + atanh(x) * atan2(x, -0.5), lgamma(x) + x % 0.25, isinf(1 / floor(x)), prod(x + 1));
  };
  const auto x = reals<float, 19>(1, -0.9, 0.9);
  const auto [circular, hyperbolic, inverse, gamma, is_infinite, product] = run(all, x);
  const Elements e = x;
  constexpr Tolerance rounding = epsilons<float>(8, 1);
  expect_flat(circular, [&](Index i) { return std::asin(e[i]) + std::acos(e[i]) * std::atan(e[i]); }, rounding);
  expect_flat(hyperbolic, [&](Index i) { return std::sinh(e[i]) + std::cosh(e[i]) * std::asinh(e[i]); }, rounding);
  expect_flat(
      inverse, [&](Index i) { return std::acosh(e[i] + 2) + std::atanh(e[i]) * std::atan2(e[i], -0.5L); }, rounding);
  expect_flat(gamma, [&](Index i) { return std::lgamma(e[i]) + e[i] - std::floor(e[i] * 4) / 4; }, rounding);
  expect_flat(is_infinite, [&](Index i) { return e[i] > 0; });
  expect_values(product, {std::exp(sum_over(19, [&](Index i) { return std::log1p(e[i]); }))}, epsilons<float>(40));
}

TEST(Integers, OfSixteenBitsWrapAndShiftAndAreSummedWide) {
  using Signed = Tensor<std::int16_t, 6>;
  constexpr auto all = [](const Signed& x, const Signed& bits) {
    const Tensor words = cast<std::uint16_t>(x);
    return std::tuple(x << bits, x >> bits, words * words, words >> 15, sum(words));
  };
  const auto [left, right, squares, signs, total] =
      run(all, Signed{-1, 300, -32768, 32767, -9, 5}, Signed{3, 7, 15, 16, 99, -1});
  expect_values(left, {-8, -27136, 0, 0, 0, 0});
  expect_values(right, {-1, 2, -1, 0, -1, 0});
  expect_values(squares, {1, 24464, 0, 1, 81, 25});
  expect_values(signs, {1, 0, 1, 0, 1, 0});
  expect_values(total, {65535 + 300 + 32768 + 32767 + 65527 + 5});

  Strategy<test::Backend, test::Transport> strategy(2);
  const auto own = strategy.distribute_values(
      [](int rank) { return Tensor<std::int16_t, 2>{static_cast<std::int16_t>(rank - 1), 20000}; });
  expect_values(fetch(*strategy.run(compile([](const auto& x) { return all_reduce<Sum>(x); }), own)), {-1, -25536});
  expect_values(fetch(strategy.reduce<Min>(own)), {-1, 20000});
}

TEST(ScatterSet, KeepsTheLastOfEqualIndicesAndOnlyItHasAGradient) {
  constexpr auto set = [](const Tensor<float, 4>& updates, const Tensor<std::int32_t, 4>& at) {
    return vjp([&](const auto& u) { return scatter_set(ones<float, 3>(), at, u); })(updates, iota<float, 3>() + 1);
  };
  const auto [table, slopes] = run(set, Tensor<float, 4>{5, 6, 7, 8}, Tensor<std::int32_t, 4>{2, 0, 2, 2});
  expect_values(table, {6, 1, 8});
  expect_values(slopes, {0, 1, 0, 3});
}

TEST(Draws, AreTheSameOnEveryBackEnd) {
  constexpr auto draws = [](const Key& key) {
    return std::tuple(random::randint<std::int64_t, 3>(key, -5, std::int64_t{1} << 40),
                      random::truncated_normal<double, 3>(key, -1, 2), random::gamma<double, 3>(key, 0.7));
  };
  const auto [integers, normals, gammas] = run(draws, Key{7});
  // What the CPU gives. tensor/distributions_test.cpp checks the distributions.
  expect_values(integers, {485444409629, 1071173893416, 356586912299});
  expect_values(normals, {0.11935576709648837, 0.8996300129674577, -0.13286505845403923}, epsilons<double>(64, 1));
  expect_values(gammas, {0.17892944205355304, 0.048224308910883654, 0.039947670570025406}, epsilons<double>(64));
}

}  // namespace
