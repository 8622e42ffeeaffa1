// The derivatives of broadcasting, views, reductions, products and indexing, against finite differences.
#include <gtest/gtest.h>

#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>

#include "support/derivatives.hpp"
#include "weft/tensor/indexing.hpp"
#include "weft/tensor/matmul.hpp"
#include "weft/tensor/softmax.hpp"
#include "weft/tensor/views.hpp"
#include "weft/tensor/vmap.hpp"

namespace {

using namespace weft;
using namespace test;

using Cube = Tensor<double, 2, 3, 4>;
const Cube cube = reals<double, 2, 3, 4>(1);

TEST(Derivatives, OfBroadcasting) {
  expect_derivatives(
      [](const auto& inputs) {
        const auto& [slab, column, scalar] = inputs;
        return std::pair(slab * column + scalar, broadcast_to<2, 3, 4>(column));
      },
      std::tuple(reals<double, 2, 1, 4>(1), reals<double, 3, 1>(2), Tensor<double>(0.5)));
}

TEST(Derivatives, OfViews) {
  expect_derivatives(
      [](const Cube& x) {
        return std::tuple(reshape<6, 4>(transpose<2, 0, 1>(x)), slice<2, 1, 3>(x), pad<1, 2, 1>(x, 7),
                          concatenate<0>(x, slice<0, 1, 2>(x)), sliding_window<1, 2>(x), sliding_window<2, 1, 2>(x));
      },
      cube);
}

TEST(Derivatives, OfReductions) {
  expect_derivatives(
      [](const Cube& x) { return std::tuple(sum<0, 2>(x), mean<1>(x, keep_dims), max<2>(x), min<0>(x), logsumexp(x)); },
      cube);
}

TEST(Derivatives, OfMatmulWithMatricesBatchesAndVectors) {
  expect_derivatives(
      [](const auto& inputs) {
        const auto& [batch, matrix, vector] = inputs;
        return std::tuple(matmul(batch, matrix), matmul(vector, batch));
      },
      std::tuple(cube, reals<double, 4, 2>(2), reals<double, 3>(3)));
}

TEST(Derivatives, OfTakeAndScatterAddWithRepeatedIndices) {
  expect_derivatives(
      [](const auto& inputs) {
        const auto& [table, updates, indices] = inputs;
        return std::pair(take<1>(table, indices), scatter_add<1>(table, indices, updates));
      },
      std::tuple(cube, reals<double, 4, 4>(2), Tensor<std::int32_t, 4>{2, 0, 2, 2}));
}

// The logarithm and the root are NaN wherever `where` does not take them.
TEST(Derivatives, OfTheBranchNotTakenVanishThroughViewsAndBroadcasts) {
  expect_derivatives(
      [](const Tensor<double, 2, 2>& x) {
        const auto row = slice<0, 0, 1>(x);
        return std::pair(where(transpose(x) > 0, transpose(log(x)), x), where(row <= 0, 0, sqrt(row) * x));
      },
      Tensor<double, 2, 2>{{-1, 2}, {0.5, -3}});
}

struct SquaresTransposed {
  static constexpr std::string_view name = "squares_transposed";
  static constexpr auto value(const auto& x) { return transpose(x * x); }
  static constexpr auto derivative(const auto& g, const auto& y, const auto& x) { return transpose(g * y) * 2 / x; }
};

TEST(Derivatives, OfTheBranchNotTakenVanishThroughACompositesOwn) {
  expect_derivatives(
      [](const Tensor<double, 2, 3>& x) {
        const auto each_row = vmap([](const auto& row) { return softmax(row); });
        return std::pair(where(transpose(x) > 0, composite<SquaresTransposed>(log(x)), 0),
                         where(all<1>(x > 0, keep_dims), each_row(log(x)), 0));
      },
      Tensor<double, 2, 3>{{3, 2, 0.25}, {0.5, -3, 4}});
}

struct Decayed {
  static constexpr std::string_view name = "decayed";
  static constexpr auto value(const auto& x) { return x; }
  static constexpr auto derivative(const auto& g, const auto& /*y*/, const auto& x) { return g + x; }
};

TEST(Derivatives, ATermThatACompositeAddsIsNotMasked) {
  const auto loss = [](const Tensor<float, 2>& x) { return sum(where(x > 0, composite<Decayed>(x), 0)); };
  expect_values(compile(grad(loss))(Tensor<float, 2>{-2, 3}), {-2, 4});
}

}  // namespace
