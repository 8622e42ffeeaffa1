// The layers and losses that are linear or quadratic, at every size that each float type holds. Their inputs are small
// whole numbers times a power of two, so the exact results are known.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <tuple>
#include <weft/weft.hpp>

#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

template <class T>
class LinearSweep : public testing::Test {};
using Floats = testing::Types<half, bfloat16, float, double>;
TYPED_TEST_SUITE(LinearSweep, Floats);

/// Each row is a function of the image `x`, summed to one number, then that number's slope by the first pixel, and the
/// slope's own.
template <class T>
constexpr auto table = compile([](const Tensor<T, 1, 2, 2, 1>& x, const Tensor<T, 4, 1>& weight) {
  using Image = Tensor<T, 1, 2, 2, 1>;
  using Row = std::array<Tensor<T>, 3>;
  const auto first = [](const Image& image) { return eval(sum(slice<0, 0, 1>(reshape<4>(image)))); };
  const auto row = [&](const auto& f) {
    const auto slope = [&](const Image& at) { return first(grad(f)(at)); };
    return Row{f(x), slope(x), first(grad(slope)(x))};
  };
  const nn::Linear<4, 1, T> linear{weight, {}};
  const nn::Conv2d<1, 1, 2, 1, 0, T> convolution{reshape<2, 2, 1, 1>(weight), {}};
  return std::tuple(row([&](const Image& at) { return sum(linear(reshape<1, 4>(at))); }),
                    row([&](const Image& at) { return sum(convolution(at)); }),
                    row([](const Image& at) { return sum(nn::average_pool<2>(at)); }),
                    row([](const Image& at) { return sum(nn::max_pool<2>(at)); }),
                    row([&](const Image& at) { return nn::squared_error(first(at), Tensor<T>{}); }));
});

TYPED_TEST(LinearSweep, HasExactValuesAndDerivativesAtEverySize) {
  using T = TypeParam;
  using Limits = std::numeric_limits<T>;
  const auto expect_row = [](const auto& row, Exact value, Exact slope, Exact curvature) {
    expect_values(row[0], {rounded<T>(value)});
    expect_values(row[1], {rounded<T>(slope)});
    expect_values(row[2], {curvature});
  };
  for (int power = Limits::min_exponent + 3; power < Limits::max_exponent; ++power) {
    SCOPED_TRACE(power);
    const Exact size = std::ldexp(1.0L, power);
    const auto x = tabulate<T, 1, 2, 2, 1>([&](Index i) { return i == 3 ? size / 2 : size; });
    const auto weight = tabulate<T, 4, 1>([](Index i) { return i == 0 ? 0.5 : 0.25; });
    const auto [linear, convolution, average, largest, error] = table<T>(x, weight);
    expect_row(linear, 1.125 * size, 0.5, 0);
    expect_row(convolution, 1.125 * size, 0.5, 0);
    expect_row(average, 0.875 * size, 0.25, 0);
    expect_row(largest, size, 1.0L / 3, 0);
    expect_row(error, size * size, 2 * size, 2);
  }
}

TYPED_TEST(LinearSweep, AnEmbeddingAddsUpTheGradientsOfAFrequentToken) {
  using Layer = nn::Embedding<2, 1, TypeParam>;
  using Tokens = Tensor<std::int32_t, 4096>;
  constexpr auto slopes = compile(grad([](const Layer& layer, const Tokens& tokens) { return sum(layer(tokens)); }));
  expect_values(slopes(Layer{}, Tokens{}).weight, {4096, 0});
}

}  // namespace
