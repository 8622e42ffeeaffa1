// Inputs on which a plain formula would overflow, cancel or divide 0 by 0, though the result fits its type.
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

TEST(Numbers, AttentionScoresMayPassTheRangeOfAHalf) {
  const auto attend =
      mixed_precision<half>([](const auto& q, const auto& k, const auto& v) { return nn::attention<1>(q, k, v); });
  const auto values = tabulate<float, 1, 2, 64>([](Index i) { return i < 64 ? 5 : -1; });
  // The larger queries have scores beyond a half even once they are scaled.
  for (const double size : {32, 1024}) {
    const auto queries = tabulate<float, 1, 1, 64>([&](Index) { return size; });
    const auto keys = tabulate<float, 1, 2, 64>([](Index i) { return i < 64 ? 32 : 31.75; });
    expect_flat(run(attend, queries, keys, values), [](Index) { return 5; });
  }
}

TEST(Numbers, BatchNormSumsAndCountsHalvesInFloat) {
  // There are more values than a half can count.
  const auto normalize = [](const auto& x, const Key& key) { return nn::BatchNorm<1, half>{}(x, nn::Training{key}); };
  const auto pairs = tabulate<half, 64, 32, 32, 1>([](Index i) { return i % 2 == 0 ? 9 : 11; });
  expect_flat(run(normalize, pairs, Key{0}), [](Index i) { return i % 2 == 0 ? -1 : 1; });

  const auto spread = run(normalize, reals<half, 64, 32, 32, 1>(1, -2, 2), Key{0});
  const Elements y = spread;
  EXPECT_NEAR(static_cast<double>(sum_over(y.size(), [&](Index i) { return y[i] * y[i]; }) / y.size()), 1, 1e-3);
}

TEST(Numbers, APlainNumberNeedNotFitInAHalf) {
  const auto [quotients, average, tiny] =
      run([](const auto& x, const auto& h) { return std::tuple(x / 100000, sum(h) / h.size(), x * 1e-8); },
          Tensor<half, 2>{1000, 60000}, tabulate<half, 100000>([](Index) { return 0.6; }));
  expect_values(quotients, {0.01, 0.6}, epsilons<half>(0.5));
  expect_values(average, {0.6}, epsilons<half>(1));
  expect_values(tiny, {rounded<half>(1e-5), rounded<half>(6e-4)});
}

TEST(Numbers, SlopesKeepTheirDigitsWhereAFunctionSaturates) {
  const auto slopes = run(grad([](const auto& x) { return sum(elu(x.first) + expm1(x.second)); }),
                          std::pair(Tensor<float, 1>{-25}, Tensor<float, 1>{-25}));
  expect_values(slopes.first, {std::exp(-25.0L)}, epsilons<float>(2));
  expect_values(slopes.second, {std::exp(-25.0L)}, epsilons<float>(2));
}

TEST(Numbers, ClippingTakesANormWhoseSquareOverflows) {
  const auto clip = [](const auto& g) { return optim::clip_by_global_norm(g, 1); };
  expect_values(run(clip, Tensor<float, 2>{3e19f, 4e19f}), {0.6, 0.8}, epsilons<float>(2));
  for (const double unit : {1e19, 4e307})
    expect_values(run(clip, Tensor<double, 2>{3 * unit, 4 * unit}), {0.6L, 0.8L}, epsilons<double>(2));
}

TEST(Numbers, ANearlyCertainClassKeepsItsLossAndItsGradient) {
  const auto [logarithms, loss] = run(
      [](const auto& x, const auto& label) {
        const auto of = [&](const auto& logits) { return nn::cross_entropy(logits, label); };
        return std::pair(log_softmax(x), value_and_grad(of)(x));
      },
      Tensor<float, 3>{0, -18, -18}, Tensor<std::int32_t>(0));
  const Exact rest = std::log1p(2 * std::exp(-18.0L));
  expect_values(logarithms, {-rest, -18 - rest, -18 - rest}, epsilons<float>(2));
  expect_values(loss.first, {rest}, epsilons<float>(2));
  expect_values(loss.second, {-rest, rest / 2, rest / 2}, epsilons<float>(2));
}

TEST(Numbers, PaddingTakesNoGradientFromAMaximum) {
  const auto pixel = tabulate<float, 1, 1, 1, 1>([](Index) { return -inf; });
  expect_values(run(grad([](const auto& x) { return sum(nn::max_pool<2, 2, 1>(x)); }), pixel), {1});
}

TEST(Numbers, GatedActivationsHaveLimitsAtInfinity) {
  const auto [exact_gelu, fast_gelu, swish] =
      run([](const auto& x) { return std::tuple(gelu(x), gelu_tanh(x), silu(x)); },
          tabulate<float, 2>([](Index i) { return i == 0 ? -inf : inf; }));
  for (const auto& result : {exact_gelu, fast_gelu, swish}) expect_values(result, {0, inf});
}

TEST(Numbers, AReductionOfPrimeLengthStoresNoCopyOfItsInput) {
  constexpr Index prime = 65537;
  const auto across = [](const Tensor<std::uint8_t, 3, prime>& x) { return sum<1>(x); };
  const auto bytes = whole_numbers<std::uint8_t, 3, prime>(1, 1, 255);
  expect_each<3>(run(across, bytes), [&](Index i) { return sum_over(prime, [&](Index j) { return bytes(i, j); }); });
  EXPECT_LT(explain(compile<test::Backend>(across)).workspace_bytes, prime / 16);
}

}  // namespace
