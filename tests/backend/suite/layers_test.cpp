// Attention, convolution, pooling and resizing against plain loops, on every back end.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>

#include "support/backend.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

constexpr nn::Window strided{.stride = {2, 1}, .padding = {1, 0}, .dilation = {1, 2}, .groups = 2};

// The gradients are the transposed convolution, and a convolution by the cotangent.
TEST(Images, ConvolutionAndItsGradientsFollowTheirSums) {
  const auto images = whole_numbers<float, 2, 5, 4, 4>(1);
  const auto weights = whole_numbers<float, 3, 2, 2, 6>(2);
  const auto cotangent = whole_numbers<float, 2, 3, 2, 6>(3);
  const auto [y, slopes] = run(
      [](const auto& both, const auto& given) {
        return vjp([](const auto& own) { return nn::convolve<strided>(own.first, own.second); })(both, given);
      },
      std::pair(images, weights), cotangent);

  const Elements x = images, w = weights, g = cotangent;
  // Sums `f` of the positions of each pixel, weight and result that meet.
  const auto over_terms = [](const auto& f) {
    return sum_over(72 * 12, [&](Index term) -> Exact {
      const Index result = term / 12, output = result % 6, tap = term % 12 / 2, input = term % 2;
      const Index row = result / 12 % 3 * 2 + tap / 2 - 1, column = result / 6 % 2 + tap % 2 * 2;
      if (row < 0 || row >= 5) return 0;
      return f(((result / 36 * 5 + row) * 4 + column) * 4 + output / 3 * 2 + input, (tap * 2 + input) * 6 + output,
               result);
    });
  };
  expect_flat(
      y, [&](Index at) { return over_terms([&](Index i, Index j, Index k) { return k == at ? x[i] * w[j] : 0; }); });
  expect_flat(slopes.first, [&](Index at) {
    return over_terms([&](Index i, Index j, Index k) { return i == at ? w[j] * g[k] : 0; });
  });
  expect_flat(slopes.second, [&](Index at) {
    return over_terms([&](Index i, Index j, Index k) { return j == at ? x[i] * g[k] : 0; });
  });
}

TEST(Images, PoolingAndResizingOfOneAxis) {
  const auto [largest, means, nearest, linear] = run(
      [](const auto& x) {
        return std::tuple(nn::max_pool<2, 2, 1>(x), nn::average_pool<2, 2, 1>(x), nn::resize_nearest<6>(x),
                          nn::resize_bilinear<8>(x));
      },
      Tensor<float, 1, 4, 2>{{{-4, 0}, {8, 4}, {16, 4}, {-8, 12}}});
  expect_values(largest, {-4, 0, 16, 4, -8, 12});
  expect_values(means, {-2, 0, 12, 4, -4, 6});
  expect_values(nearest, {-4, 0, 8, 4, 8, 4, 16, 4, -8, 12, -8, 12});
  expect_values(linear, {-4, 0, -1, 1, 5, 3, 10, 4, 14, 4, 10, 6, -2, 10, -8, 12});
}

TEST(Attention, GroupsShareKeysAndMasksCombine) {
  const auto queries = reals<float, 2, 5, 12>(1);
  const auto keys = reals<float, 2, 7, 6>(2);
  const auto values = reals<float, 2, 7, 4>(3);
  const auto biases = reals<float, 1, 4, 1, 7>(4);
  const auto mixed = run(
      [](const auto& q, const auto& k, const auto& v, const auto& bias, const auto& lengths) {
        return nn::attention<4>(q, k, v, nn::ScoreBias{bias, nn::window_mask<5, 7>(2) & nn::length_mask<7>(lengths)});
      },
      queries, keys, values, biases, Tensor<std::int32_t, 2>{7, 3});

  const Elements q = queries, k = keys, v = values, bias = biases;
  const auto expected = [&](Index n, Index i, Index column) {
    const Index head = column / 2;
    const auto odds = [&](Index j) -> Exact {
      if (j < i || j > i + 2 || (n == 1 && j >= 3)) return 0;
      const Exact dot = sum_over(3, [&](Index d) { return q(n, i, head * 3 + d) * k(n, j, head / 2 * 3 + d); });
      return std::exp(dot / std::sqrt(3.0L) + bias(0, head, 0, j));
    };
    const Exact total = sum_over(7, odds);
    return total == 0 ? 0 : sum_over(7, [&](Index j) { return odds(j) * v(n, j, head / 2 * 2 + column % 2); }) / total;
  };
  expect_each<2, 5, 8>(mixed, expected, epsilons<float>(2, 1));
}

}  // namespace
