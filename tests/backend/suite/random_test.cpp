// Random numbers. Every back end must give the values pinned here.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <tuple>

#include "support/backend.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

/// Threefry-2x32-20 as a plain loop. The first word of each pair is the low half.
std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const std::uint32_t keys[] = {low(key), low(key >> 32), low(key) ^ low(key >> 32) ^ 0x1BD11BDA};
  const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  std::uint32_t a = low(counter) + keys[0];
  std::uint32_t b = low(counter >> 32) + keys[1];
  for (std::uint32_t round = 1; round <= 20; ++round) {
    a += b;
    b = std::rotl(b, rotations[(round - 1) % 8]) ^ a;
    if (round % 4 != 0) continue;
    a += keys[round / 4 % 3];
    b += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return std::uint64_t{b} << 32 | a;
}

TEST(Random, FoldInGivesTheKnownAnswersOfThreefry) {
  const std::uint64_t known[][3] = {{0, 0, 0x99BA4EFE6B200159},
                                    {UINT64_MAX, UINT64_MAX, 0xBB002BE71CB996FC},
                                    {0x0370734413198A2E, 0x85A308D3243F6A88, 0x483DF7A0C4923A9C}};
  for (const auto& [key, counter, answer] : known) {
    const Key folded = run([](const Key& k, const auto& data) { return random::fold_in(k, data); }, Key{key},
                           Tensor<std::uint64_t>(counter));
    EXPECT_EQ(folded.bits.item(), answer);
    EXPECT_EQ(threefry(key, counter), answer);
  }
}

TEST(Random, FoldInOfANumberIsTheSameInACompiledFunctionAndOutside) {
  const Key folded = run([](const Key& key) { return random::fold_in(key, 7); }, Key{42});
  EXPECT_EQ(folded.bits.item(), threefry(42, 7));
  EXPECT_EQ(random::fold_in(Key{42}, 7).bits.item(), threefry(42, 7));
}

TEST(Random, BitsDependOnlyOnTheKeyAndTheRowMajorPosition) {
  constexpr std::uint64_t seed = 0xFEDCBA9876543210;
  const auto turned = run([](const Key& key) { return transpose(random::bits<19, 3>(key)); }, Key{seed});
  expect_each<3, 19>(turned, [](Index j, Index i) { return threefry(seed, 1ULL << 63 | (3 * i + j)) & UINT32_MAX; });
}

constexpr Index draws = 1 << 16;

/// Five standard errors, for a statistic whose terms have this variance.
double margin(double variance) { return 5 * std::sqrt(variance / draws); }

double moment(const Elements& x, int order) {
  return static_cast<double>(sum_over(draws, [&](Index i) { return std::pow(x[i], order); }) / draws);
}

void expect_start(const Elements& x, double first, double second, double third, double tolerance = 0) {
  const double expected[] = {first, second, third};
  for (Index i = 0; i < 3; ++i) EXPECT_NEAR(static_cast<double>(x[i]), expected[i], tolerance);
}

TEST(Random, UniformHasPinnedValuesTheRightMomentsAndStaysBelowOne) {
  const auto [floats, doubles, halves] = run(
      [](const Key& key) {
        return std::tuple(random::uniform<float, draws>(key), random::uniform<double, draws>(key),
                          random::uniform<half, draws>(key));
      },
      Key{42});
  expect_start(floats, 0x1.5882a4p-1, 0x1.9fc2fp-1, 0x1.e2fedcp-1);
  expect_start(doubles, 0x1.ac4152a99e91p-2, 0x1.cfe1788635138p-2, 0x1.f8bfb750865cp-1);
  expect_start(halves, 0x1.52p-3, 0x1.78p-3, 0x1.db8p-1);
  for (const Elements& x : {Elements(floats), Elements(doubles), Elements(halves)}) {
    EXPECT_NEAR(moment(x, 1), 1. / 2, margin(1. / 12));
    EXPECT_NEAR(moment(x, 2), 1. / 3, margin(4. / 45));
    EXPECT_TRUE(max_over(draws, [&](Index i) { return x[i]; }) < 1);
  }
}

TEST(Random, NormalHasPinnedValuesAndTheRightMoments) {
  const auto normal = run([](const Key& key) { return random::normal<float, draws>(key); }, Key{42});
  // The angle is a float of up to 2 pi, so the cosine is known to about 4 epsilons.
  expect_start(normal, 0.85458961, 1.82540323, -1.82803713, 8 * epsilon<float>);
  EXPECT_NEAR(moment(normal, 1), 0, margin(1));
  EXPECT_NEAR(moment(normal, 2), 1, margin(2));
  EXPECT_NEAR(moment(normal, 4), 3, margin(96));
}

TEST(Random, DropoutKeepsTheMeanAtAnyRate) {
  const auto input = tabulate<float, draws>([](Index) { return 3; });
  const auto dropped = [&](float rate) {
    return run([](const auto& x, const auto& p, const Key& key) { return nn::dropout(x, p, key); }, input,
               Tensor<float>(rate), Key{7});
  };
  const auto most = dropped(0.75f);
  expect_flat(most, [&](Index i) -> Exact { return most(i) == 0 ? 0 : 12; });
  EXPECT_NEAR(moment(most, 1), 3, margin(27));
  expect_same(dropped(0), input);
  expect_same(dropped(1), Tensor<float, draws>());
}

}  // namespace
