// What decoding is made of, on every back end: 8-bit products, the cache of keys and values, and sampling.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <tuple>
#include <utility>

#include "support/backend.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

/// Its numbers are whole, or whole multiples of a power of two, so every sum is exact.
template <Index Rows, Index Lines, Index Depth>
void expect_exact_product() {
  const auto x = whole_numbers<float, Rows, Depth>(1);
  const nn::Quantized<Depth, Lines, 0> matrix{whole_numbers<std::int8_t, Lines, Depth>(2, -128, 127),
                                              whole_numbers<bfloat16, Lines, Depth / 32>(3)};
  const Elements a = x, values = matrix.values, scales = matrix.scales;
  const auto product = [&](Index i) {
    return sum_over(Depth, [&](Index k) {
      const Index at = i % Lines * Depth + k;
      return a[i / Lines * Depth + k] * values[at] * scales[at / 32];
    });
  };
  expect_same(run([](const auto& m, const auto& rows) { return m.multiply(rows); }, matrix, x),
              tabulate<float, Rows, Lines>(product));
}

TEST(Quantized, ProductsOfFewRowsAndOfManyAreExact) {
  expect_exact_product<1, 7, 96>();
  expect_exact_product<3, 5, 32>();
  expect_exact_product<70, 29, 64>();
}

TEST(Quantized, RoundsEachBlockInItsOwnUnitAndPassesGradientsOn) {
  const auto weight = tabulate<float, 96, 1>([](Index i) {
    return i < 32 ? 127 - exact(i) * 1.3 : i < 64 ? 0 : -127. / 64;
  });
  const auto [matrix, slopes] = run(
      [](const auto& w, const auto& x) {
        const auto own = nn::Quantized<96, 1, 0>::of(w);
        const auto each = vmap([&](const auto& row) { return own.multiply(row); });
        return std::pair(own, grad([&](const auto& rows) { return sum(each(rows)); })(x));
      },
      weight, Tensor<float, 2, 96>{});
  expect_values(matrix.scales, {1, 0, 1. / 64});
  const auto rounded = [](Index i) {
    return i < 32 ? std::nearbyint(static_cast<float>(127 - exact(i) * 1.3)) : i < 64 ? 0 : -127. / 64;
  };
  expect_same(slopes, tabulate<float, 2, 96>([&](Index i) { return rounded(i % 96); }));
}

using Block = nn::TransformerBlock<nn::BlockOptions{.width = 8, .heads = 2, .key_heads = 1, .rotary_base = 10}>;
using Blocks = std::array<Block, 2>;
using Counts = Tensor<std::int32_t, 2>;

constexpr auto extend =
    compile<test::Backend>([](const Blocks& blocks, auto& cache, const auto& x, const Counts& counts) {
      return cache.extend(blocks, x, cache.template place<3>(counts));
    });

TEST(KeyValueCache, TakesSequencesInAnyPiecesAndRefusesToOverflow) {
  Blocks blocks;
  int seed = 0;
  for_each_leaf([&](auto& leaf) { fill(leaf.data(), leaf.size(), [&](Index) { return std::sin(++seed); }); }, blocks);
  const auto x = reals<float, 2, 4, 8>(1);
  const auto whole =
      run([](const auto& own, const auto& y) { return nn::through(own, y, nn::causal_mask<4>()); }, blocks, x);

  auto cache = place(nn::KeyValueCache<Block, 2, 2, 4>{});
  // The padding of the first sequence passes the capacity, where it must not land on real tokens.
  const std::array<std::array<int, 2>, 3> pieces{{{3, 1}, {0, 2}, {1, 1}}};
  std::array<int, 2> lengths{};
  for (const auto& counts : pieces) {
    const auto piece = tabulate<float, 2, 3, 8>([&](Index i) {
      const Index row = i / 24, token = i / 8 % 3;
      return token < counts[row] ? x(row, lengths[row] + token, i % 8) : std::numeric_limits<float>::quiet_NaN();
    });
    const auto y = fetch(extend(place(blocks), cache, place(piece), place(Counts{counts[0], counts[1]})));
    for (int row = 0; row < 2; ++row) {
      for (int i = 0; i < 8 * counts[row]; ++i)
        EXPECT_NEAR(y(row, i / 8, i % 8), whole(row, lengths[row] + i / 8, i % 8), 1e-4);
      lengths[row] += counts[row];
    }
  }
  const auto add = [&](const Counts& counts) {
    extend(place(blocks), cache, place(Tensor<float, 2, 3, 8>{}), place(counts));
  };
  expect_error([&] { add({0, 1}); }, {"sequence 1 would have 5 tokens", "room for 4"});
  expect_error([&] { add({-1, 0}); }, {"-1 new tokens"});
  expect_values(fetch(cache.lengths), {4, 4});
}

#ifndef WEFT_TEST_CUDA
// The check of the sampling is written last. If it ran last, the cache would have to be copied.
constexpr auto decode = compile([](const Blocks& blocks, nn::KeyValueCache<Block, 2, 2, 4096>& cache,
                                   const Tensor<float, 2, 3, 8>& x, const Counts& counts, const nn::Sampling& how) {
  return nn::sample(Key{0}, cache.extend(blocks, x, cache.place<3>(counts)), how);
});
static_assert(explain(decode).workspace_bytes < 8192, "a step must not copy the cache, or keep a score for each key");
#endif

constexpr int draws = 2000;

/// How often each token is drawn, of five with the probabilities 0.1, 0.4, 0, 0.3 and 0.2.
std::array<double, 5> frequencies(const nn::Sampling& sampling) {
  const Tensor<float, 5> logits{std::log(1.f), std::log(4.f), -std::numeric_limits<float>::infinity(), std::log(3.f),
                                std::log(2.f)};
  const auto draw = [](const Key& key, const auto& row, const nn::Sampling& how) {
    return nn::sample(key, broadcast_to<draws, 5>(row), how);
  };
  const auto tokens = run(draw, Key{7}, logits, sampling);
  std::array<double, 5> shares{};
  for (int i = 0; i < draws; ++i) shares.at(tokens(i)) += 1.0 / draws;
  return shares;
}

TEST(Sampling, AppliesTemperatureThenTopKThenTopP) {
  const auto expect_shares = [](const nn::Sampling& sampling, const std::array<double, 5>& odds) {
    const double total = odds[0] + odds[1] + odds[3] + odds[4];
    const auto found = frequencies(sampling);
    for (int i = 0; i < 5; ++i) {
      const double p = odds[i] / total;
      EXPECT_NEAR(found[i], p, 4 * std::sqrt(p * (1 - p) / draws) + 1e-9) << "token " << i << " of odds " << total;
    }
  };
  expect_shares({.temperature = 0.f, .top_k = 3}, {0, 1, 0, 0, 0});
  expect_shares({.top_k = 9}, {1, 4, 0, 3, 2});
  expect_shares({.temperature = 0.5f, .top_p = 0.9f}, {0, 16, 0, 9, 4});
  expect_shares({.top_k = 3, .top_p = 0.75f}, {0, 4, 0, 3, 0});
  expect_error([] { frequencies({.top_p = 0.f}); }, {"top_p above 0"});
  expect_error([] { frequencies({.temperature = -1.f}); }, {"temperature of 0 or more"});
}

}  // namespace
