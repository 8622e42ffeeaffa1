// Attention and convolution by both routes of a GPU: through cuDNN, and as their decompositions.
#include <gtest/gtest.h>
#include <string>

#include <sstream>
#include <tuple>
#include <weft/backend/cuda/cudnn/kernels.hpp>
#include <weft/cuda.hpp>

#include "support/decomposed.hpp"

namespace {

using namespace weft;
using namespace test;
using nn::Window;

template <weft::detail::Target Route>
struct By : Cuda {
  using Cuda::Cuda;
  static constexpr auto target = Route;
};

/// `calls` is how many of the launches of `f` and its gradient are cuDNN's.
template <class F, class... Xs>
void expect_same_routes(F /*f*/, const std::tuple<Xs...>& operands, int calls, double epsilons = 0,
                        Here here = Here::current()) {
  using Both = WithGradient<F, std::tuple<Xs...>>;
  const auto x = to(gpu(), operands);
  const auto cotangent = to(gpu(), Both::cotangent());
  constexpr auto library = compile<By<weft::detail::Target::cudnn>>(Both{});
  const auto expected = to(host, compile<By<weft::detail::Target::gpu>>(Both{})(x, cotangent));
  for (int turn = 0; turn < 4; ++turn)  // The later turns are captured and replayed.
    expect_same_trees(to(host, library(x, cotangent)), expected, epsilons, here);

  std::stringstream plan;
  plan << explain(library, x, cotangent);
  for (std::string line; std::getline(plan, line);) calls -= line.find("cudnn_") != std::string::npos ? 1 : 0;
  EXPECT_EQ(calls, 0) << plan.str();
}

constexpr Window strided{.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2};
constexpr Window doubling{.stride = 2, .padding = 1, .padding_after = 0};
constexpr Window causal{.padding = 2, .padding_after = 0};

// The pixels have more digits than tensor cores would keep.
TEST(Cudnn, ConvolvesFloatsWithStridesDilationAndGroups) {
  expect_same_routes([](const auto& x, const auto& w) { return nn::convolve<strided>(x, w); },
                     std::tuple(whole_numbers<float, 2, 6, 5, 8>(1, -5000, 5000), whole_numbers<float, 3, 2, 4, 16>(2)),
                     3);
}

TEST(Cudnn, TransposesAConvolutionOfThreeAxesInBfloat16) {
  expect_same_routes(
      mixed_precision<bfloat16>([](const auto& x, const auto& w) { return nn::convolve_transposed<doubling>(x, w); }),
      std::tuple(whole_numbers<float, 1, 2, 2, 2, 8>(1, -1, 1), whole_numbers<float, 3, 3, 3, 8, 8>(2, -1, 1)), 3);
}

TEST(Cudnn, LeavesUnevenPaddingToTheDecomposition) {
  expect_same_routes([](const auto& x, const auto& w) { return nn::convolve<causal>(x, w); },
                     std::tuple(whole_numbers<float, 1, 5, 2>(1), whole_numbers<float, 3, 2, 2>(2)), 0);
}

TEST(Cudnn, AttendsCausallyWithGroupedHeadsUnderMixedPrecision) {
  const auto f = [](const auto& q, const auto& k, const auto& v) {
    return nn::attention<4>(q, k, v, nn::causal_mask<13>());
  };
  expect_same_routes(mixed_precision<half>(f),
                     std::tuple(reals<float, 2, 13, 32>(1), reals<float, 2, 13, 16>(2), reals<float, 2, 13, 32>(3)), 2,
                     4 * epsilon<weft::half> / epsilon<float>);
}

// The first three queries see nothing.
TEST(Cudnn, TakesAnyOtherMaskAsABias) {
  const auto f = [](const auto& q, const auto& k, const auto& v) {
    return nn::attention<2>(q, k, v, nn::window_mask<11, 8>(4));
  };
  expect_same_routes(
      f, std::tuple(reals<bfloat16, 2, 11, 16>(1), reals<bfloat16, 2, 8, 16>(2), reals<bfloat16, 2, 8, 16>(3)), 2, 4);
}

}  // namespace
