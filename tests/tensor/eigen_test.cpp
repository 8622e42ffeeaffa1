// Eigen's matrices and tensors, and spans, share their memory with tensors or are refused.
#include <gtest/gtest.h>

#include <algorithm>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>
#include <weft/eigen.hpp>
#include <weft/eigen_tensor.hpp>
#include <weft/span.hpp>
#include <weft/tensor/views.hpp>

#include "support/errors.hpp"
#include "support/inputs.hpp"

using namespace weft;
using test::expect_error;
using test::expect_values;

namespace {

using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

TEST(EigenView, SharesARowMajorMatrix) {
  RowMajor matrix{{1, 2, 3}, {4, 5, 6}};
  auto view = eigen_view<2, 3>(matrix);
  EXPECT_EQ(view.data(), matrix.data());
  view(1, 0) = 40;
  EXPECT_EQ(matrix(1, 0), 40);

  auto fixed = eigen_view<2, 3>(std::as_const(matrix));
  expect_values(fixed, {1, 2, 3, 40, 5, 6});
  expect_error([&] { fixed(0, 0) = 0; }, {"const memory"});
  expect_error([&] { eigen_view<3, 2>(matrix); }, {"of shape [2, 3]", "tensor of shape [3, 2]"});
  expect_error([&] { eigen_view<6>(matrix); }, {"of shape [2, 3]", "tensor of shape [6]"});
}

TEST(EigenView, TakesAColumnMajorMatrixOnlyAsItsTranspose) {
  Eigen::MatrixXf matrix{{1, 2, 3}, {4, 5, 6}};
  expect_error([&] { eigen_view<2, 3>(matrix); }, {"strides [1, 2]", "strides [3, 1]", "m.transpose()"});
  expect_values(eval(transpose(eigen_view<3, 2>(matrix.transpose()))), {1, 2, 3, 4, 5, 6});

  Eigen::Matrix2f square = Eigen::Matrix2f::Zero();
  expect_error([&] { eigen_view<2, 2>(square); }, {"strides [1, 2]"});
}

TEST(EigenView, TakesExactlyTheContiguousParts) {
  RowMajor rows{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  expect_values(eigen_view<2, 3>(rows.bottomRows(2)), {4, 5, 6, 7, 8, 9});
  expect_values(eigen_view<3>(rows.row(1).array()), {4, 5, 6});
  expect_values(eigen_view<1, 2>(rows.block(2, 1, 1, 2)), {8, 9});
  expect_error([&] { eigen_view<3, 2>(rows.leftCols(2)); }, {"strides [3, 1]", "strides [2, 1]"});
  expect_error([&] { eigen_view<3>(rows.col(0)); }, {"strides [3]"});
  expect_error([&] { eigen_view<3>(rows.diagonal()); }, {"strides [4]"});

  Eigen::MatrixXf columns = rows;
  expect_values(eigen_view<3>(columns.col(1)), {2, 5, 8});
  expect_values(eigen_view<3, 1>(columns.col(1)), {2, 5, 8});
  expect_error([&] { eigen_view<3>(columns.row(1)); }, {"strides [3]"});

  expect_values(eigen_view<2>(Eigen::Map<const Eigen::VectorXf>(rows.data() + 1, 2)), {2, 3});
  using EveryOther = Eigen::Map<Eigen::VectorXf, Eigen::Unaligned, Eigen::InnerStride<2>>;
  expect_error([&] { eigen_view<4>(EveryOther(rows.data(), 4)); }, {"strides [2]"});
}

TEST(EigenView, SharesARowMajorTensor) {
  Eigen::Tensor<float, 3, Eigen::RowMajor> rows(2, 1, 3);
  rows.setValues({{{1, 2, 3}}, {{4, 5, 6}}});
  auto view = eigen_view<2, 1, 3>(rows);
  view(1, 0, 0) = 40;
  EXPECT_EQ(rows(1, 0, 0), 40);
  expect_error([&] { eigen_view<3, 1, 2>(rows); }, {"of shape [2, 1, 3]"});
  expect_values(eigen_view<3>(Eigen::TensorMap<Eigen::Tensor<const float, 1>>(rows.data(), 3)), {1, 2, 3});

  Eigen::TensorFixedSize<float, Eigen::Sizes<2, 1, 3>> columns;
  expect_error([&] { eigen_view<2, 1, 3>(columns); }, {"strides [1, 2, 2]", "strides [3, 3, 1]"});
}

TEST(EigenMap, ShowsEachElementAtItsIndices) {
  auto tensor = test::counting<float, 2, 3>();
  auto matrix = eigen_map(tensor);
  EXPECT_EQ(matrix, (RowMajor{{1, 2, 3}, {4, 5, 6}}));
  matrix.col(2).setZero();
  expect_values(tensor, {1, 2, 0, 4, 5, 0});

  const auto vector = test::counting<float, 3>();
  EXPECT_EQ(eigen_map(vector), Eigen::Vector3f(1, 2, 3));
  static_assert(std::is_same_v<decltype(eigen_map(vector)), Eigen::Map<const Eigen::VectorXf>>);

  auto cube = test::counting<float, 2, 3, 4>();
  EXPECT_EQ(eigen_tensor_map(std::as_const(cube))(1, 0, 2), 15);
  eigen_tensor_map(cube)(0, 2, 1) = -1;
  EXPECT_EQ(cube(0, 2, 1), -1);

  const Tensor<float> scalar = 7.f;
  EXPECT_EQ(eigen_tensor_map(scalar)(), 7);
}

TEST(EigenMap, LeavesCopiesAloneAndSurvivesAssignment) {
  Tensor<float, 2> tensor{1, 2};
  const Tensor copy = tensor;
  auto vector = eigen_map(tensor);
  vector.setZero();
  expect_values(copy, {1, 2});
  tensor = Tensor<float, 2>{3, 4};
  EXPECT_EQ(vector, Eigen::Vector2f(3, 4));
}

TEST(Span, GoesBothWays) {
  std::vector<float> elements{1, 2, 3, 4};
  auto tensor = Tensor<float, 2, 2>::view(std::span(elements));
  std::ranges::reverse(span_of(tensor));
  EXPECT_EQ(elements, (std::vector<float>{4, 3, 2, 1}));
  static_assert(std::is_same_v<decltype(span_of(std::as_const(tensor))), std::span<const float, 4>>);
  expect_values(Tensor<float, 4>::view(span_of(std::as_const(tensor))), {4, 3, 2, 1});
  expect_error([&] { Tensor<float, 3>::view(span_of(tensor)); }, {"needs 3 elements, not 4"});
}

}  // namespace
