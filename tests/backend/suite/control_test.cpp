// Loops whose length is decided as they run, and `cond`: as one serial kernel, and as launches that the host steps.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>

#include "support/backend.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

using Count = Tensor<std::int32_t>;

/// Too wide for a serial kernel on either back end, and its slices are not aligned.
constexpr Index wide = 4099;

/// The powers of `x`, summed over the first `count` rows, and the gradient of that sum.
template <Index Width>
constexpr auto products = [](Tensor<float, 5, Width>& xs, const Count& count) {
  using Row = Tensor<float, Width>;
  const auto total = [&](const auto& rows) {
    const auto step = [](const Row& product, const Row& x) { return std::pair(product * x, product * x); };
    const Tensor running = scan(step, ones<float, Width>(), rows, count).second;
    return std::pair(sum(running), running);
  };
  const auto [value, slopes] = value_and_grad(total)(xs);
  xs = slopes;
  return value.second;
};

template <Index Width>
void expect_counted_products() {
  static constexpr auto step = compile<test::Backend>(products<Width>);
  // The last calls replay a GPU's graphs.
  for (const int count : {0, 5, 2, 3, 3}) {
    const auto given = tabulate<float, 5, Width>([&](Index i) { return i / Width < count ? 2 : not_a_number; });
    auto xs = place(given);
    expect_each<5, Width>(fetch(step(xs, place(Count(count)))), [&](Index t, Index) { return t < count ? 2 << t : 0; });
    expect_each<5, Width>(fetch(xs), [&](Index t, Index) { return t < count ? (1 << count) - (1 << t) : 0; });
  }
  auto xs = place(counting<float, 5, Width>());
  for (const int count : {6, -1})
    expect_error([&] { step(xs, place(Count(count))); }, {"count", "out of range for a loop of at most 5 iterations"});
  expect_same(fetch(xs), counting<float, 5, Width>());
}

TEST(Control, ACountedScanAndItsGradientReadOnlyTheFirstSlices) {
  expect_counted_products<2>();
  expect_counted_products<wide>();
}

/// The steps of Collatz's sequence, each also added to every element of `tally`.
template <Index Width>
constexpr auto collatz = [](Tensor<float, Width>& tally, const Count& start, const Tensor<float, 32>& weights) {
  using State = std::pair<Count, Tensor<float, Width>>;
  const auto step = [&](const State& state) {
    const auto halve = [&](const State& s) {
      return State{floor_divide(s.first, 2), s.second + take(weights, s.first)};
    };
    const auto triple = [](const State& s) { return State{3 * s.first + 1, s.second}; };
    return cond(state.first % 2 == 0, halve, triple, state);
  };
  tally = while_loop<8>([](const State& state) { return state.first > 1; }, step, State{start, tally}).second;
};

template <Index Width>
void expect_collatz() {
  static constexpr auto step = compile<test::Backend>(collatz<Width>);
  const auto weights = place(counting<float, 32>());
  auto tally = place(Tensor<float, Width>());
  for (const int start : {1, 6, 6}) step(tally, place(Count(start)), weights);  // 6, 3, 10, 5, 16, 8, 4, 2, 1
  expect_error([&] { step(tally, place(Count(12)), weights); }, {"while_loop has run its most iterations, 8"});
  expect_error([&] { step(tally, place(Count(11)), weights); }, {"index 34 at position 0 is out of range"});
  expect_each<Width>(fetch(tally), [](Index) { return 2 * (7 + 11 + 17 + 9 + 5 + 3); });
}

TEST(Control, LoopsAndBranchesNestAndAFailureInsideChangesNoArgument) {
  expect_collatz<2>();
  expect_collatz<wide>();
}

TEST(Control, ATinyLoopIsOneKernel) {
  constexpr auto pendulum = [](const Tensor<double, 2>& first, const Tensor<double, 2, 2>& coupling) {
    const auto step = [&](const Count& i, const Tensor<double, 2>& y) {
      return y + matmul(coupling, concatenate<0>(slice<0, 1, 2>(y), -sin(slice<0, 0, 1>(y)))) /
                     (sum(y * y) + cast<double>(i));
    };
    return fori_loop<100>(step, first);
  };
  const Tensor<double, 2> first{1, 0};
  const Tensor<double, 2, 2> coupling{{0.5, 0}, {0.25, 0.5}};
  double y[2] = {1, 0};
  for (int i = 0; i < 100; ++i) {
    const double rates[] = {y[1], -std::sin(y[0])};
    const double scale = y[0] * y[0] + y[1] * y[1] + i;
    y[0] += 0.5 * rates[0] / scale;
    y[1] += (0.25 * rates[0] + 0.5 * rates[1]) / scale;
  }
  expect_values(run(pendulum, first, coupling), {y[0], y[1]}, epsilons<double>(100, 1));
  EXPECT_LE(explain(compile<test::Backend>(pendulum)).kernels, 3);  // The others set its first carries.
}

TEST(Control, ReplicasLoopApartOrTogetherAndAllStopWhenOneFails) {
  Strategy<test::Backend, test::Transport> strategy(2);
  using Row = Tensor<float, wide>;
  constexpr auto step = [](Row& w, const Tensor<std::int32_t, 1>& counts) {
    const Count own = reshape<>(counts);
    const auto loss = [&](const Row& at) {
      const Row apart = fori_loop<3>(own, [&](const Count&, const Row& x) { return x + square(at); }, Row());
      const auto share = [](const Count&, const Row& x) { return all_reduce<Sum>(x); };
      return all_reduce<Sum>(sum(fori_loop<3>(all_reduce<Min>(own), share, apart)));
    };
    w = grad(loss)(w);
  };
  auto w = strategy.replicate(Row(ones<float, wide>()));
  const auto counts = [&](int first, int second) {
    return strategy.distribute_values(
        [=](int replica) { return Tensor<std::int32_t, 1>{replica == 0 ? first : second}; });
  };
  strategy.run(compile(step), w, counts(1, 3));
  expect_error([&] { strategy.run(compile(step), w, counts(0, 4)); }, {"count 4 is out of range"});
  for (int replica = 0; replica < 2; ++replica)
    expect_each<wide>(fetch(w[replica]), [](Index) { return 2 * (1 + 3) * 2; });
}

}  // namespace
