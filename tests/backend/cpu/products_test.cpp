// The CPU's kernels of narrow and thin products, of transposed operands, and of a loss over a large vocabulary.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>

#include "support/decomposed.hpp"

namespace {

using namespace weft;
using namespace test;

/// Each operand is read by rows and by columns.
template <class Result, class A, class B, Index Rows, Index Depth, Index Columns>
void expect_every_layout(int low = -8, int high = 8, Here here = Here::current()) {
  const auto a = whole_numbers<A, Rows, Depth>(1, low, high);
  const auto b = whole_numbers<B, Depth, Columns>(2, low, high);
  const auto turned_a = tabulate<A, Depth, Rows>([&](Index i) { return exact(a(i % Rows, i / Rows)); });
  const auto turned_b = tabulate<B, Columns, Depth>([&](Index i) { return exact(b(i % Depth, i / Depth)); });
  const auto both = compile([](const auto& x, const auto& y, const auto& turned_x, const auto& turned_y) {
    return std::pair(matmul<Result>(x, y) + 1, matmul<Result>(transpose(turned_x), transpose(turned_y)));
  });
  EXPECT_EQ(explain(both, a, b, turned_a, turned_b).workspace_bytes, 0) << "an operand was stored wide";
  const auto [plain, turned] = both(a, b, turned_a, turned_b);
  const Elements left = a, right = b;
  const auto dot = [&](Index i, Index j) {
    return rounded<Result>(sum_over(Depth, [&](Index k) { return left(i, k) * right(k, j); }));
  };
  expect_each<Rows, Columns>(plain, [&](Index i, Index j) { return rounded<Result>(dot(i, j) + 1); }, {}, here);
  expect_each<Rows, Columns>(turned, dot, {}, here);
}

// The depths are odd, and take several blocks.
TEST(TypedProducts, Bfloat16IntoFloat) { expect_every_layout<float, bfloat16, bfloat16, 19, 1031, 37>(); }
TEST(TypedProducts, BytesIntoIntegers) {
  expect_every_layout<std::int32_t, std::int8_t, std::int8_t, 19, 1603, 37>(-128, 127);
}
TEST(TypedProducts, FloatsByNarrowWeights) { expect_every_layout<float, float, std::int8_t, 7, 35, 19>(); }

TEST(TypedProducts, MixedPrecisionRoundsWeightsAsItReadsThem) {
  constexpr auto f = mixed_precision<bfloat16>([](const auto& x, const auto& w) { return matmul(x, w); });
  const auto near_whole = [](Index i) { return exact(i % 7 - 3) * (1 + 0x1p-10); };
  const std::tuple operands(tabulate<float, 13, 67>(near_whole), tabulate<float, 67, 37>(near_whole));
  expect_as_decomposed(f, operands);
  EXPECT_EQ(explain(compile(f), std::get<0>(operands), std::get<1>(operands)).kernels, 1);
}

TEST(ThinProducts, OneRowOverSeveralRunsOfColumns) { expect_every_layout<float, float, bfloat16, 1, 21, 4201>(); }
TEST(ThinProducts, AFewRows) { expect_every_layout<double, double, double, 3, 67, 71>(); }
TEST(ThinProducts, InPartsOfTheDepth) { expect_every_layout<float, float, bfloat16, 2, 268, 259>(); }
TEST(ThinProducts, OneColumn) { expect_every_layout<float, float, float, 131, 35, 1>(); }
TEST(ThinProducts, AFewColumns) { expect_every_layout<std::int32_t, std::int8_t, std::int8_t, 131, 35, 3>(); }

template <class T>
void expect_tiled_transposes() {
  const auto x = whole_numbers<T, 3, 141, 27>(1, 0, 100);
  const auto y = whole_numbers<T, 3, 27, 141>(2, 0, 100);
  const auto [sums, tops] = compile([](const auto& a, const auto& b) {
    return std::pair(swapaxes<1, 2>(a) + b, max<2>(swapaxes<1, 2>(a) - swapaxes<1, 2>(square(a))));
  })(x, y);
  const Elements a = x, b = y;
  expect_each<3, 27, 141>(sums, [&](Index n, Index i, Index j) { return a(n, j, i) + b(n, i, j); });
  if constexpr (sizeof(T) >= 4) {
    expect_each<3, 27>(
        tops, [&](Index n, Index i) { return max_over(141, [&](Index j) { return a(n, j, i) * (1 - a(n, j, i)); }); });
  }
}

TEST(TiledTransposes, InMapsAndAlongRows) {
  expect_tiled_transposes<float>();
  expect_tiled_transposes<double>();
  expect_tiled_transposes<std::uint8_t>();
}

// The first has several strips and blocks, and parts. The rows of the second lie a power of two apart.
TEST(TiledTransposes, DownColumns) {
  const auto expect_sums = []<Index Rows, Index Columns>(const Tensor<float, Rows, Columns>& x) {
    const auto y = whole_numbers<float, Columns, Rows>(2);
    const Elements a = x, b = y;
    expect_flat(eval(sum<0>(x * transpose(y))),
                [&](Index j) { return sum_over(Rows, [&](Index i) { return a(i, j) * b(j, i); }); });
  };
  expect_sums(whole_numbers<float, 517, 531>(1));
  expect_sums(whole_numbers<float, 43, 256>(1));
}

TEST(TiledTransposes, ReadOneOperandBothWaysAndReverseEveryAxis) {
  const auto square = reals<float, 67, 67>(1);
  const auto cube = counting<bfloat16, 9, 3, 11>();
  expect_each<67, 67>(eval(square - transpose(square)), [&](Index i, Index j) { return square(i, j) - square(j, i); });
  expect_each<11, 3, 9>(eval(transpose<2, 1, 0>(cube)),
                        [&](Index i, Index j, Index k) { return exact(cube(k, j, i)); });
}

TEST(LargeVocabulary, TheLossKeepsOneCopyOfTheLogits) {
  constexpr Index rows = 3, words = 50257;
  using Logits = Tensor<double, rows, words>;
  using Labels = Tensor<std::int32_t, rows>;
  // The running sum stands for the layer that makes the logits.
  constexpr auto step = compile([](const Logits& x, const Labels& labels) {
    const Tensor logits = cumsum<0>(x);
    const auto loss = [&](const Logits& own) {
      return sum(nn::cross_entropy(own, labels, {.smoothing = 0.25, .ignore = -1}));
    };
    const auto [value, slopes] = value_and_grad(loss)(logits);
    return std::pair(value, matmul(ones<double, 1, rows>(), slopes));
  });
  EXPECT_LT(explain(step).workspace_bytes, rows * words * 8 * 11 / 10);

  const auto x = tabulate<double, rows, words>([](Index i) { return i < words ? i % 13 : 0; });
  const auto [loss, slopes] = step(x, Labels{words - 1, -1, 5});
  const Exact total = sum_over(words, [](Index j) { return std::exp(exact(j % 13)); });
  const Exact even = sum_over(words, [](Index j) { return j % 13; }) / words;
  expect_values(loss, {2 * std::log(total) - 0.75 * ((words - 1) % 13 + 5) - 0.5 * even}, epsilons<double>(8));
  expect_flat(
      slopes,
      [&](Index j) {
        return 2 * std::exp(exact(j % 13)) / total - 0.5L / words - (j == 5 || j == words - 1 ? 0.75 : 0);
      },
      epsilons<double>(8, 1e-4));
}

}  // namespace
