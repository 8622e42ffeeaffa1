// The CPU's kernels of convolution and pooling, with their gradients, against their decompositions. The operands are
// small whole numbers, so the results are exact. backend/suite/images_test.cpp checks the decompositions themselves.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <tuple>

#include "support/decomposed.hpp"

namespace {

using namespace weft;
using namespace test;
using nn::Window;

template <Window How>
constexpr auto forwards = [](const auto& x, const auto& w) { return nn::convolve<How>(x, w); };
template <Window How>
constexpr auto transposed = [](const auto& x, const auto& w) { return nn::convolve_transposed<How>(x, w); };

template <Index... Dims>
auto numbers(int seed) {
  return whole_numbers<float, Dims...>(seed, -3, 3);
}

// The depth takes two blocks, the phases of the gradient have unequal taps, and that of the weights is in parts.
TEST(ConvolutionKernels, GatherStridedWindowsAndApplyAnEpilogue) {
  constexpr auto f = [](const auto& x, const auto& w, const auto& bias) {
    return relu(nn::convolve<Window{.stride = 2, .padding = {1, 2}, .padding_after = {0, 1}}>(x, w) + bias);
  };
  expect_as_decomposed(f, std::tuple(numbers<4, 23, 25, 33>(1), numbers<3, 5, 33, 35>(2), numbers<35>(3)));
}

// Along the last axis, some phases of the gradient have no tap at all.
TEST(ConvolutionKernels, TakeGroupsDilationAndThreeAxes) {
  constexpr Window how{.stride = {1, 2, 3}, .padding = {1, 2, 0}, .dilation = {2, 2, 1}, .groups = 3};
  expect_as_decomposed(transposed<how>, std::tuple(numbers<2, 3, 4, 2, 6>(1), numbers<2, 3, 2, 2, 15>(2)));
}

TEST(ConvolutionKernels, KeepNarrowGroupsInTheirLanes) {
  constexpr Window depthwise{.stride = 2, .padding = 1, .groups = 19};
  expect_as_decomposed(forwards<depthwise>, std::tuple(numbers<3, 61, 45, 19>(1), numbers<3, 3, 1, 19>(2)));
  constexpr Window pairs{.padding = 3, .dilation = 2, .groups = 9};
  expect_as_decomposed(forwards<pairs>, std::tuple(numbers<2, 21, 18>(1), numbers<4, 2, 18>(2)));
}

// The first has twice as many outputs as inputs. The groups of the second do not fill their vectors, its last strip is
// short, and its nine taps are three runs.
TEST(ConvolutionKernels, TakeStripsOfGroupsOfAnyWidth) {
  expect_as_decomposed(forwards<Window{.stride = 3, .groups = 5}>,
                       std::tuple(numbers<2, 17, 10>(1), numbers<2, 2, 20>(2)));
  expect_as_decomposed(forwards<Window{.padding = {1, 4}, .groups = 2}>,
                       std::tuple(numbers<2, 3, 11, 6>(1), numbers<2, 9, 3, 22>(2)));
}

// Neither the channels nor the images fill their blocks.
TEST(ConvolutionKernels, WinogradCoversSeveralBlocksGroupsAndDilation) {
  expect_as_decomposed(forwards<Window{.padding = 1}>, std::tuple(numbers<2, 7, 9, 85>(1), numbers<3, 3, 85, 83>(2)));
  constexpr Window dilated{.padding = {2, 0}, .dilation = {2, 1}, .groups = 2};
  expect_as_decomposed(forwards<dilated>, std::tuple(numbers<3, 27, 29, 32>(1), numbers<3, 3, 16, 34>(2)));
}

using Images = Tensor<float, 1, 12, 12, 32>;
using Weights = Tensor<float, 3, 3, 32, 16>;
constexpr auto unpadded = forwards<Window{}>;

TEST(ConvolutionKernels, WinogradSpreadsNoNanAndMakesNone) {
  constexpr float largest = std::numeric_limits<float>::max();
  for (const float special : {NAN, INFINITY}) {
    Images x = numbers<1, 12, 12, 32>(1);
    x(0, 1, 1, 3) = x(0, 8, 10, 5) = special;
    expect_as_decomposed(unpadded, std::tuple(x, whole_numbers<float, 3, 3, 32, 16>(2, 1, 3)));
  }
  const auto tiny = tabulate<float, 3, 3, 32, 16>([](Index i) { return i < 16 ? 0x1p-10 : 0; });
  expect_flat(eval(unpadded(Images(full<float, 1, 12, 12, 32>(largest)), tiny)),
              [](Index) { return largest * 0x1p-10; });
}

TEST(ConvolutionKernels, WinogradIsWithinThreeTimesTheErrorOfAPlainSum) {
  using Both = WithGradient<decltype(unpadded), std::tuple<Images, Weights>>;
  using Wide = std::tuple<Tensor<double, 1, 12, 12, 32>, Tensor<double, 3, 3, 32, 16>>;
  const auto widened = [](const auto& x) { return eval(cast<double>(x)); };
  for (const double least : {-1, 0}) {  // Pixels of one sign, as after a ReLU, cancel in the transforms.
    const std::tuple operands(reals<float, 1, 12, 12, 32>(1, least), reals<float, 3, 3, 32, 16>(2));
    const auto cotangent = reals<float, 1, 10, 10, 16>(3);
    const auto truth = compile<Decomposing>(WithGradient<decltype(unpadded), Wide>{})(
        Wide(widened(std::get<0>(operands)), widened(std::get<1>(operands))), widened(cotangent));
    const auto compare = [](const Elements& fast, const Elements& plain, const Elements& right) {
      const auto worst = [&](const Elements& own) {
        return max_over(own.size(), [&](Index i) { return std::abs(own[i] - right[i]); });
      };
      EXPECT_LE(worst(fast), 3 * worst(plain));
    };
    const auto [y, slopes] = compile(Both{})(operands, cotangent);
    const auto [plain_y, plain_slopes] = compile<Decomposing>(Both{})(operands, cotangent);
    compare(y, plain_y, truth.first);
    compare(std::get<0>(slopes), std::get<0>(plain_slopes), std::get<0>(truth.second));
    compare(std::get<1>(slopes), std::get<1>(plain_slopes), std::get<1>(truth.second));
  }
}

// With an odd number of channels, the pairs of a dot product straddle two taps.
TEST(ConvolutionKernels, RoundToBfloat16UnderMixedPrecision) {
  expect_as_decomposed(mixed_precision<bfloat16>(forwards<Window{.padding = 1}>),
                       std::tuple(numbers<2, 8, 7, 33>(1), tabulate<float, 3, 3, 33, 35>([](Index i) {
                                    return exact(i % 5 - 2) * (1 + 0x1p-12);
                                  })));
}

TEST(PoolingKernels, ShareTiesAndSkipPadding) {
  constexpr auto f = [](const auto& x) { return nn::max_pool<Window{{3, 2}, {2, 1}, 1, {}, {1, 2}}>(x); };
  expect_as_decomposed(f, std::tuple(whole_numbers<float, 2, 9, 7, 19>(1, -4, -1)), 2);
}

}  // namespace
