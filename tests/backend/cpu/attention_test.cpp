// The CPU's kernels of attention, with its gradient, against their decompositions. backend/suite/attention_test.cpp
// checks the decomposition itself.
#include <gtest/gtest.h>

#include <cstdint>
#include <tuple>

#include "support/decomposed.hpp"

namespace {

using namespace weft;
using namespace test;

constexpr double allowed = 16;

template <Index Batch, Index Queries, Index Keys, Index Width, Index KeyWidth = Width, Index ValueWidth = KeyWidth>
auto sequences(double size = 2) {
  return std::tuple(reals<float, Batch, Queries, Width>(1, -size, size),
                    reals<float, Batch, Keys, KeyWidth>(2, -size, size), reals<float, Batch, Keys, ValueWidth>(3));
}

// Many queries have a favourite key at this size of scores.
TEST(AttentionKernels, SpanSeveralTilesOfACausalMaskWithGroupedHeads) {
  constexpr auto f = [](const auto& q, const auto& k, const auto& v) {
    return nn::attention<4>(q, k, v, nn::causal_mask<70, 131>());
  };
  expect_as_decomposed(f, sequences<1, 70, 131, 20, 10, 38>(4), allowed);
}

// The first example has queries that see nothing, and the mask hides a whole tile of keys from the second.
TEST(AttentionKernels, CombineWindowsLengthsMasksBiasAndDropout) {
  constexpr auto f = [](const auto& q, const auto& k, const auto& v, const auto& bias, const auto& lengths,
                        const auto& real, const Key& key) {
    const auto mask = nn::window_mask<21, 150>(100, 3, 120) & nn::length_mask<150>(lengths) & nn::padding_mask(real);
    return nn::attention<2, 0.25>(q, k, v, nn::ScoreBias{bias, mask}, nn::Training{key});
  };
  constexpr auto both = [](const auto& x, const auto& cotangent, const auto&... others) {
    const auto of = [&](const auto& own) {
      return std::apply([&](const auto&... each) { return decltype(f){}(each..., others...); }, own);
    };
    return vjp(of)(x, cotangent);
  };
  const auto x = std::tuple_cat(sequences<2, 21, 150, 6>(), std::tuple(reals<float, 21, 150>(4)));
  const auto real = tabulate<bool, 2, 150>([](Index i) { return i % 7 != 0 && (i < 150 || i > 265); });
  const auto run = [&](auto compiled) {
    return compiled(x, reals<float, 2, 21, 6>(5), Tensor<std::int32_t, 2>{30, 140}, real, Key{7});
  };
  expect_same_trees(run(compile(both)), run(compile<Decomposing>(both)), allowed);
}

TEST(AttentionKernels, ReadAWholeMaskInDoubles) {
  constexpr auto f = [](const auto& x, const auto& noise) { return nn::attention<1>(x, x, x, noise > 0); };
  constexpr auto both = [](const auto& x, const auto& noise) {
    return vjp([&](const auto& own) { return decltype(f){}(own, noise); })(x, x);
  };
  const auto run = [](auto compiled) { return compiled(reals<double, 1, 19, 9>(1), reals<float, 19, 19>(2)); };
  expect_same_trees(run(compile(both)), run(compile<Decomposing>(both)), allowed);
}

TEST(AttentionKernels, DecodeFromHalvesAndReadNothingBeyondTheLength) {
  constexpr auto f = [](const auto& q, const auto& k, const auto& v, const auto& bias, const auto& offset,
                        const Key& key) {
    return nn::attention<2, 0.25>(q, k, v, nn::ScoreBias{bias, nn::causal_mask<2, 40>(offset) & (bias < 0.75)},
                                  nn::Training{key});
  };
  const auto q = reals<half, 1, 2, 38>(1);
  const auto bias = reals<half, 1, 2, 1, 40>(4);
  auto k = reals<half, 1, 40, 19>(2);
  auto v = reals<half, 1, 40, 19>(3);
  const auto expected = compile<Decomposing>(f)(q, k, v, bias, Tensor<std::int32_t>(19), Key{7});
  k(0, 21, 0) = v(0, 21, 0) = half(NAN);
  expect_same_trees(compile(f)(q, k, v, bias, Tensor<std::int32_t>(19), Key{7}), expected, 1);
}

TEST(AttentionKernels, SumValuesThatAreNearTheLargestFloat) {
  const Tensor<float, 1, 8, 1> x;
  const Tensor large = full<float, 1, 8, 1>(0x1p127);
  expect_flat(nn::attention<1>(x, x, large), [](Index) { return 0x1p127; });
}

TEST(AttentionKernels, TakeAWorkspaceThatIsLinearInTheTokens) {
  constexpr Index tokens = 16384;
  using Sequence = Tensor<float, 1, tokens, 768>;
  constexpr auto slopes = compile([](const Sequence& q, const Sequence& k, const Sequence& v) {
    const auto mask = nn::causal_mask<tokens>() & nn::window_mask<tokens>(4096);
    return grad<0, 1, 2>([&](const auto&... x) { return sum(square(nn::attention<12>(x..., mask))); })(q, k, v);
  });
  EXPECT_LT(explain(slopes).workspace_bytes, 3 * Sequence::shape.size() * Index{sizeof(float)});
}

}  // namespace
