// What the sweeps' tables do not hold: optimizers, means and plain numbers over the whole range, and settings that
// must not pass in silence.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <tuple>
#include <utility>
#include <weft/weft.hpp>

#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

/// Calls `f` on every third power of two that is normal in `T`, and on the largest value.
template <class T>
void for_each_size(FunctionRef<void(T)> f) {
  using Limits = std::numeric_limits<T>;
  for (int power = Limits::min_exponent; power < Limits::max_exponent; power += 3) f(std::ldexp(T(1), power));
  f(Limits::max());
}

/// A constant gradient g moves a weight by the rate times g / (|g| + epsilon) in each step of Adam.
template <class T>
void sweep_adam() {
  using Weights = Tensor<T, 3>;
  constexpr auto update = compile([](Weights& w, optim::Adam<Weights>& adam, const Weights& g) { adam.update(w, g); });
  const Exact smallest_root = std::sqrt(std::numeric_limits<T>::min());
  for (const float floor : {1e-8f, 0.f}) {
    for_each_size<T>([&](T size) {
      Weights weights;
      optim::Adam<Weights> adam{.learning_rate = 1.f, .epsilon = floor};
      for (int step = 0; step < 3; ++step) update(weights, adam, Weights{size, -size, 0});
      const Exact moved = 3 * exact(size) / (exact(size) + floor);
      // With no epsilon, a gradient whose square is lost moves a weight less, but never more.
      const bool lost = floor == 0 && size < smallest_root * 0x1p30;
      expect_values(weights, {-moved, moved, 0}, {8 * epsilon<float>, lost ? 3 : 1e-27});
      EXPECT_TRUE(std::isfinite(adam.second_moment(0))) << "at " << size;
    });
  }
  Weights weights;
  optim::Adam<Weights> adam;
  update(weights, adam, Weights{std::numeric_limits<T>::infinity(), 0, 0});
  expect_values(weights, {not_a_number, 0, 0});
}

TEST(OptimizerSweep, AdamInFloat) { sweep_adam<float>(); }
TEST(OptimizerSweep, AdamInDouble) { sweep_adam<double>(); }

TEST(OptimizerSweep, NadamAndSgd) {
  using Weight = Tensor<float>;
  constexpr auto first_steps = compile([](const Weight& g) {
    std::pair<Weight, Weight> weights;
    optim::Nadam<Weight>{.learning_rate = 1.f}.update(weights.first, g);
    optim::Sgd<Weight>{.learning_rate = 0.5f, .momentum = 0.9f}.update(weights.second, g);
    return weights;
  });
  const Exact beta = 0.9f, now = beta * (1 - 0.96L / 2), next = beta * (1 - 0.96L * 0.96L / 2);
  for_each_size<float>([&](float size) {
    const auto [by_nadam, by_sgd] = first_steps(Weight(size));
    const Exact ahead = 1 + next * (1 - beta) / (1 - now * next);
    expect_values(by_nadam, {-ahead * size / (exact(size) + 1e-7f)}, {8 * epsilon<float>, 1e-30});
    expect_values(by_sgd, {-size / 2});
  });
}

TEST(OptimizerSweep, AdamWDecaysADoubleByLessThanAFloatsEpsilon) {
  using Matrix = Tensor<double, 1, 1>;
  Matrix weight{{1}};
  optim::AdamW<Matrix> adamw{.learning_rate = 0x1p-20f, .weight_decay = 0x1p-10f};
  compile([](Matrix& w, optim::AdamW<Matrix>& own) { own.update(w, Matrix()); })(weight, adamw);
  expect_values(weight, {1 - 0x1p-30});
}

template <class T>
void sweep_clipping() {
  using Pair = Tensor<T, 2>;
  constexpr auto clip = compile([](const Pair& g, const Tensor<float>& limit) {
    return std::pair(optim::global_norm(g), optim::clip_by_global_norm(g, limit));
  });
  for (const float limit : {1.f, 1e-20f, 1e20f}) {
    for_each_size<T>([&](T size) {
      const auto [norm, clipped] = clip(Pair{size / 4 * 3, -size}, Tensor<float>(limit));
      const Exact kept = std::min<Exact>(size, 0.8L * limit);
      expect_values(norm, {rounded<float>(1.25L * size)}, epsilons<float>(1));
      expect_values(clipped, {0.75L * kept, -kept}, epsilons<T>(2));
    });
  }
  expect_values(clip(Pair{3, 4}, Tensor<float>(-1.f)).second, {not_a_number, not_a_number});
}

TEST(OptimizerSweep, ClippingInFloat) { sweep_clipping<float>(); }
TEST(OptimizerSweep, ClippingInDouble) { sweep_clipping<double>(); }

TEST(OptimizerSweep, ACosineScheduleKeepsItsDigitsToTheLastStep) {
  const auto rate = compile([](const optim::Cosine& schedule, const Tensor<std::int64_t>& n) { return schedule(n); });
  constexpr std::int64_t steps = std::int64_t{1} << 40;
  for (std::int64_t left = 1; left < steps; left *= 3) {
    const Exact root = std::sin(std::numbers::pi_v<Exact> / 2 * left / steps);
    expect_values(rate(optim::Cosine{1.f, steps}, Tensor<std::int64_t>(steps - left)), {root * root},
                  epsilons<float>(4));
  }
}

TEST(Extremes, AGlobalMeanFitsWhereItsSumDoesNot) {
  const auto average = compile(value_and_grad([](const Tensor<float, 4>& x) { return global_mean(x); }));
  for_each_size<float>([&](float size) {
    const auto [value, slope] = average(Tensor<float, 4>{size, size, size, size});
    expect_values(value, {size});
    expect_values(slope, {0.25, 0.25, 0.25, 0.25});
  });
}

TEST(Extremes, HalvesAreComparedWithTheNumberThatSetThem) {
  const auto compare = compile(
      [](const Tensor<half, 4>& x) { return (x == 0.1) * 1 + (x == 1e-6) * 2 + (x >= 1e-10) * 4 + (x <= 100000) * 8; });
  expect_values(compare(Tensor<half, 4>{0.1f, 1e-6f, 0, INFINITY}), {1 + 4 + 8, 2 + 4 + 8, 8, 4});
}

TEST(Extremes, ANumberThatAFloatCannotHoldIsRefused) {
  const Tensor<float> x = 1e38f;
  expect_error([&] { static_cast<void>(x / 1e40); }, {"too large", "cast<double>"});
  EXPECT_EQ((x / inf).item(), 0);
}

TEST(Extremes, ADerivativeNeedNotFitWhereItsProductWithTheCotangentDoes) {
  const auto slopes = compile(grad<0, 1>([](const Tensor<half>& h, const Tensor<float>& x) {
    return cast<float>(rsqrt(h)) * 0x1p-20 + 0x1p-120 / x * 0x1p40;
  }));
  const auto [of_half, of_float] = slopes(Tensor<half>(0x1p-20), Tensor<float>(0x1p-100));
  expect_values(of_half, {-0x1p9});
  expect_values(of_float, {-0x1p120});
}

TEST(Extremes, PowersHaveTheirLimitsAndMixedDerivatives) {
  using Points = Tensor<double, 2>;
  static constexpr auto total = [](const Points& a, const Points& b) { return sum(pow(a, b)); };
  const auto both = compile([](const Points& a, const Points& b) {
    const auto by_base = [&](const Points& exponent) { return sum(grad(total)(a, exponent)); };
    return std::pair(grad<1>(total)(a, b), grad(by_base)(b));
  });
  const auto [by_exponent, mixed] = both(Points{4, inf}, Points{0, -1});
  expect_values(by_exponent, {std::log(4.0L), 0}, epsilons<double>(2));
  expect_values(mixed, {0.25, 0});
}

TEST(Extremes, ARateInATensorThatIsNoProbabilityShows) {
  const auto drop = compile(
      [](const Tensor<half, 2>& x, const Tensor<float>& rate, const Key& key) { return nn::dropout(x, rate, key); });
  for (const float rate : {-0.5f, 1.5f})
    expect_values(drop(Tensor<half, 2>{1, 2}, Tensor<float>(rate), Key{0}), {not_a_number, not_a_number});
  expect_values(drop(Tensor<half, 2>{1, 2}, Tensor<float>(1.f), Key{0}), {0, 0});
}

TEST(Extremes, AccuracyTellsApartClassesThatItsLabelsCannotCount) {
  metrics::Accuracy accuracy;
  accuracy.update(counting<float, 1, 257>(), Tensor<std::uint8_t, 1>{0});
  EXPECT_EQ(accuracy.result(), 0);
}

TEST(LongReductions, ShareTheirGradientEquallyAmongStages) {
  constexpr Index prime = 40009;
  const auto x = tabulate<float, prime>([](Index i) { return i < 3 || i == prime - 1; });
  const auto slopes = compile(grad([](const Tensor<float, prime>& v) { return sum(v) + max(v); }))(x);
  expect_flat(slopes, [&](Index i) { return 1 + x(i) / 4; });
}

}  // namespace
