// Matrix products. The operands are small whole numbers, so every order of summation gives the same answer.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "support/backend.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

Exact dot(const Elements& a, const Elements& b, Index row, Index column) {
  return sum_over(b.shape[0], [&](Index k) { return a(row, k) * b(k, column); });
}

template <class T, Index Rows, Index Depth, Index Columns>
void expect_product(int low = -8, int high = 8) {
  const auto a = whole_numbers<T, Rows, Depth>(1, low, high);
  const auto b = whole_numbers<T, Depth, Columns>(2, low, high);
  expect_each<Rows, Columns>(run([](const auto& x, const auto& y) { return matmul(x, y); }, a, b),
                             [&](Index i, Index j) { return rounded<T>(dot(a, b, i, j)); });
}

TEST(Matmul, OddSizesLeavePartialTilesAndPanels) { expect_product<float, 53, 31, 67>(); }
TEST(Matmul, DoublesKeepTheirPrecision) { expect_product<double, 5, 7, 9>(-10000000, 10000000); }
TEST(Matmul, IntegersKeepTheirPrecision) { expect_product<std::int32_t, 5, 7, 17>(-10000, 10000); }

// The sums pass 2,048 and 256, where adding 1 to these types changes nothing.
TEST(Matmul, HalvesAccumulateInFloat) {
  expect_product<half, 5, 1100, 17>(1, 2);
  expect_product<bfloat16, 3, 300, 8>(1, 2);
}

TEST(Matmul, MayHaveAWiderResultThanItsOperands) {
  const auto a = whole_numbers<bfloat16, 5, 24>(1, 0, 100);
  const auto b = whole_numbers<bfloat16, 24, 17>(2, 0, 100);
  expect_each<5, 17>(run([](const auto& x, const auto& y) { return matmul<float>(x, y); }, a, b),
                     [&](Index i, Index j) { return dot(a, b, i, j); });
}

// A reduced-precision mode, such as TF32, would drop the low bits of these.
TEST(Matmul, FloatsUseTheirWholeSignificand) {
  const auto a = reals<float, 53, 31>(1);
  const auto selector = tabulate<float, 31, 67>([](Index i) { return i / 67 == i % 67 % 31; });
  expect_each<53, 67>(run([](const auto& x, const auto& y) { return matmul(x, y); }, a, selector),
                      [&](Index i, Index j) { return a(i, j % 31); });
}

TEST(Matmul, AppliesItsEpilogueOnceWhenDepthComesInBlocks) {
  const auto a = whole_numbers<float, 197, 1031>(1);
  const auto b = whole_numbers<float, 1031, 16>(2);
  const auto bias = whole_numbers<float, 16>(3);
  expect_each<197, 16>(
      run([](const auto& x, const auto& w, const auto& shift) { return relu(matmul(x, w) + shift); }, a, b, bias),
      [&](Index i, Index j) { return std::max<Exact>(dot(a, b, i, j) + bias(j), 0); });
}

// On the CPU, this takes several blocks in both depth and width, and both operands are packed.
TEST(Matmul, ALargeTransposedOperandMeetsEveryBlock) {
  const auto left = whole_numbers<float, 197, 517>(1);
  const auto right = whole_numbers<float, 197, 531>(2);
  const Tensor product = run([](const auto& x, const auto& y) { return matmul(transpose(x), y); }, left, right);
  // Small weights on the columns let one plain sum check a whole row.
  const Elements a = left, b = right, c = product;
  const auto weighted = [](const Elements& m, Index i) {
    return sum_over(531, [&](Index j) { return m(i, j) * (j % 7 + 1); });
  };
  Exact folded[197];
  for (Index k = 0; k < 197; ++k) folded[k] = weighted(b, k);
  for (Index i = 0; i < 517; ++i) {
    ASSERT_EQ(weighted(c, i), sum_over(197, [&](Index k) { return a(k, i) * folded[k]; })) << "row " << i;
  }
}

// The gradient of a weight. On the CPU its depth is in parts, of which the last is shorter.
TEST(Matmul, AppliesItsEpilogueOnceToALongSumOverRows) {
  const auto left = whole_numbers<float, 1031, 13>(1);
  const auto right = whole_numbers<float, 1031, 19>(2);
  const Elements a = left, b = right;
  expect_each<13, 19>(run([](const auto& x, const auto& y) { return matmul(transpose(x), y) + 1; }, left, right),
                      [&](Index i, Index j) { return 1 + sum_over(1031, [&](Index k) { return a(k, i) * b(k, j); }); });
}

TEST(Matmul, EpiloguesBroadcastChangeTypeAndGiveSeveralOutputs) {
  const auto a = whole_numbers<float, 5, 7>(1);
  const auto b = whole_numbers<float, 7, 19>(2);
  const auto scale = whole_numbers<double, 5, 1>(3);
  const auto residual = whole_numbers<double, 19, 5>(4);
  const auto [plain, finished] = run(
      [](const auto& x, const auto& w, const auto& per_row, const auto& other) {
        const auto product = matmul(x, w);
        return std::pair(product, cast<double>(product) * per_row + transpose(other));
      },
      a, b, scale, residual);
  expect_each<5, 19>(plain, [&](Index i, Index j) { return dot(a, b, i, j); });
  expect_each<5, 19>(finished, [&](Index i, Index j) { return dot(a, b, i, j) * scale(i, 0) + residual(j, i); });
}

TEST(Matmul, ReadsTransposedAndSlicedOperands) {
  const auto left = whole_numbers<float, 21, 5>(1);
  const auto right = whole_numbers<float, 19, 21>(2);
  const Elements a = left, b = right;
  const auto [turned, cut] = run(
      [](const auto& x, const auto& y) {
        return std::pair(matmul(transpose(x), transpose(y)),
                         matmul(slice<1, 2, 5>(y), slice<1, 3, 19>(slice<0, 1, 4>(y))));
      },
      left, right);
  expect_each<5, 19>(turned,
                     [&](Index i, Index j) { return sum_over(21, [&](Index k) { return a(k, i) * b(j, k); }); });
  expect_each<19, 16>(
      cut, [&](Index i, Index j) { return sum_over(3, [&](Index k) { return b(i, k + 2) * b(k + 1, j + 3); }); });
}

TEST(Matmul, TreatsVectorsAsOneRowOrColumn) {
  const auto matrix = whole_numbers<float, 2, 3, 3>(1);
  const auto vector = whole_numbers<float, 3>(2);
  const Elements m = matrix, v = vector;
  const auto [right, left, inner] =
      run([](const auto& a, const auto& x) { return std::tuple(matmul(a, x), matmul(x, a), matmul(x, x)); }, matrix,
          vector);
  expect_each<2, 3>(right, [&](Index n, Index i) { return sum_over(3, [&](Index k) { return m(n, i, k) * v(k); }); });
  expect_each<2, 3>(left, [&](Index n, Index j) { return sum_over(3, [&](Index k) { return v(k) * m(n, k, j); }); });
  expect_values(inner, {sum_over(3, [&](Index k) { return v(k) * v(k); })});
}

TEST(Matmul, BatchesBroadcastAndMayInterleave) {
  const auto first = whole_numbers<float, 2, 1, 4, 5>(1);
  const auto second = whole_numbers<float, 3, 5, 6>(2);
  const auto tokens = whole_numbers<float, 2, 4, 3, 5>(3);
  const Elements a = first, b = second, t = tokens;
  const auto [crossed, attention] = run(
      [](const auto& x, const auto& y, const auto& z) {
        return std::pair(matmul(x, y), matmul(transpose<0, 2, 1, 3>(z), transpose<0, 2, 3, 1>(z)));
      },
      first, second, tokens);
  expect_each<2, 3, 4, 6>(crossed, [&](Index m, Index n, Index i, Index j) {
    return sum_over(5, [&](Index k) { return a(m, 0, i, k) * b(n, k, j); });
  });
  expect_each<2, 3, 4, 4>(attention, [&](Index n, Index head, Index i, Index j) {
    return sum_over(5, [&](Index k) { return t(n, i, head, k) * t(n, j, head, k); });
  });
}

TEST(MixedPrecision, RoundsOnlyProducts) {
  using Cell = Tensor<float, 1, 1>;
  static constexpr auto f = [](const Cell& x) { return matmul(x, x) + x; };
  const float x = 1 + 0x1p-9f + 0x1p-20f;
  const auto [in_half, in_bfloat16, exempt, after] = run(
      [](const Cell& c) {
        const auto halved = mixed_precision<half>(f)(c);
        return std::tuple(halved, mixed_precision<bfloat16>(f)(c), mixed_precision<half>(mixed_precision<float>(f))(c),
                          f(c));
      },
      Cell{{x}});
  expect_values(in_half, {1 + 0x1p-8f + x}, epsilons<float>(0.5));
  expect_values(in_bfloat16, {1 + x}, epsilons<float>(0.5));
  expect_values(exempt, {exact(x) * x + x}, epsilons<float>(1));
  expect_same(after, exempt);
}

}  // namespace
