// Operations that are defined outside the library, with their own rules and kernels.
#include <gtest/gtest.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "support/backend.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;
using graph::TensorTypes;
using graph::Vars;

#ifdef WEFT_TEST_CUDA
template <class F>
__global__ void for_each_thread(F f) {
  f(static_cast<Index>(threadIdx.x));
}

template <class F>
void launch(cudaStream_t stream, Index threads, F f) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(1);
  config.blockDim = dim3(static_cast<unsigned>(threads));
  config.stream = stream;
  cudaLaunchKernelEx(&config, for_each_thread<F>, f);
}
#endif

/// Along the last axis, y[i] = x[i] + rate * y[i - 1]. Its second result is the sum of each row of `x`.
struct Smooth {
  static constexpr std::string_view name = "smooth";

  float rate = 0;
  bool backwards = false;

  constexpr TensorTypes results(const TensorTypes& x) const {
    return {x[0], {x[0].type, x[0].shape.with(x[0].shape.rank - 1, 1)}};
  }

  constexpr Vars derivative(const Vars& g, const Vars& /*y*/, const Vars& /*x*/) const {
    return {graph::apply(Smooth{rate, !backwards}, {g[0]})[0] + g[1]};
  }

  constexpr Vars batched(const graph::Stacks& x) const { return graph::apply(*this, {x[0]}); }

  struct Row {
    const float* x;
    float* y;
    float* totals;
    Index length;
    float rate;
    bool backwards;

    WEFT_HOST_DEVICE void operator()(Index row) const {
      float state = 0;
      totals[row] = 0;
      for (Index step = 0; step < length; ++step) {
        const Index i = row * length + (backwards ? length - 1 - step : step);
        y[i] = state = x[i] + rate * state;
        totals[row] += x[i];
      }
    }
  };

  void run_on_cpu(auto x, auto y, auto totals) const {
    const Row smooth{x.data(), y.data(), totals.data(), x.size() / totals.size(), rate, backwards};
    for (Index row = 0; row < totals.size(); ++row) smooth(row);
  }

#ifdef WEFT_TEST_CUDA
  void launch_on_gpu(cudaStream_t stream, auto x, auto y, auto totals) const {
    launch(stream, totals.size(), Row{x.data(), y.data(), totals.data(), x.size() / totals.size(), rate, backwards});
  }
#endif
};

/// The same from simpler nodes, for rows of 3 and a rate of one half. It has no other rule, and no kernel.
struct SmoothByParts {
  static constexpr std::string_view name = "smooth by parts";

  static constexpr TensorTypes results(const TensorTypes& x) { return Smooth{}.results(x); }

  static constexpr Vars decompose(const Vars& x) {
    const int axis = x[0].shape().rank - 1;
    const auto delayed = [&](Index by) { return graph::pad(graph::slice(x[0], axis, 0, 3 - by), axis, by, 0); };
    return {x[0] + delayed(1) / 2 + delayed(2) / 4, graph::reduce(x[0], Reduction::sum, axis)};
  }
};

using Row = Tensor<float, 3>;

TEST(Operation, GivesSeveralResultsEagerlyAndCompiled) {
  const Row x{4, 2, 6};
  const auto [y, total] = operation<Smooth{.rate = 0.5f}>(x);
  expect_values(y, {4, 4, 8});
  expect_values(total, {12});

  const auto [back, sum] = run([](const Row& v) { return operation<Smooth{0.5f, true}>(v * 2); }, x);
  expect_values(back, {13, 10, 12});
  expect_values(sum, {24});
}

/// The gradient of a recurrence through `Op`, for each of two members that share their inputs.
template <auto Op>
constexpr auto slopes_through = [](const Tensor<float, 2, 3>& firsts, const Tensor<float, 4, 3>& xs) {
  const auto loss = [](const Row& first, const Tensor<float, 4, 3>& inputs) {
    const auto step = [](const Row& state, const Row& x) {
      return std::make_from_tuple<std::pair<Row, Tensor<float, 1>>>(operation<Op>(state * x));
    };
    const auto [last, totals] = scan(step, first, inputs);
    return sum(square(last)) + sum(totals);
  };
  return vmap([&](const Row& first) { return value_and_grad<0, 1>(loss)(first, xs); })(firsts);
};

TEST(Operation, DifferentiatesAndBatchesInsideAScanAsItsDecompositionDoes) {
  const auto firsts = whole_numbers<float, 2, 3>(1, 1, 3);
  const auto xs = whole_numbers<float, 4, 3>(2, 1, 2);
  const auto [loss, slopes] = run(slopes_through<Smooth{.rate = 0.5f}>, firsts, xs);
  const auto [expected_loss, expected] = run(slopes_through<SmoothByParts{}>, firsts, xs);
  expect_same(loss, expected_loss, epsilons<float>(4));
  expect_same(std::get<0>(slopes), std::get<0>(expected), epsilons<float>(4));
  expect_same(std::get<1>(slopes), std::get<1>(expected), epsilons<float>(4));

  const Elements first = firsts, x = xs;
  const auto by_hand = [&](Index member) {
    Exact state[] = {first(member, 0), first(member, 1), first(member, 2)};
    Exact total = 0;
    for (Index t = 0; t < 4; ++t) {
      for (Index i = 0; i < 3; ++i) {
        total += state[i] * x(t, i);
        state[i] = state[i] * x(t, i) + (i > 0 ? state[i - 1] / 2 : 0);
      }
    }
    return total + sum_over(3, [&](Index i) { return state[i] * state[i]; });
  };
  expect_each<2>(loss, by_hand, epsilons<float>(4));
}

/// Doubles each of two operands.
struct DoubleBoth {
  static constexpr std::string_view name = "double both";

  static constexpr TensorTypes results(const TensorTypes& x) { return x; }
  static constexpr Vars decompose(const Vars& x) { return {x[0] * 2, x[1] * 2}; }
};

TEST(Operation, SumsTheGradientOfItsDecompositionOverReplicas) {
  constexpr auto loss = [](const Tensor<float>& shared, const Tensor<float>& own) {
    const auto [a, b] = operation<DoubleBoth{}>(shared, own);
    return all_reduce<Sum>(a * b);
  };
  Strategy<test::Backend, test::Transport> strategy(2);
  const auto xs = strategy.distribute_values([](int rank) { return Tensor<float>(static_cast<float>(rank + 1)); });
  EXPECT_EQ(strategy.run(compile(grad(loss)), strategy.replicate(Tensor<float>(5.f)), xs)->item(), 4 * (1 + 2));
}

/// Turns a vector left by one place, in place and by way of scratch memory. It refuses a negative element.
struct Turn {
  static constexpr std::string_view name = "turn";

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  static constexpr graph::Traits traits(const TensorTypes& x) {
    return {.in_place = 1, .scratch_bytes = x[0].shape.size() * Index{sizeof(std::int32_t)}};
  }

  [[noreturn]] void fail_at(auto position, auto value) const {
    throw std::domain_error(std::to_string(value) + " at " + std::to_string(position));
  }

  struct Work {
    std::int32_t* x;
    std::int32_t* old;
    Index size;

    /// Returns the position of the first negative element, or -1.
    WEFT_HOST_DEVICE Index operator()() const {
      for (Index i = 0; i < size; ++i) old[i] = x[i];
      for (Index i = 0; i < size; ++i) {
        if (old[i] < 0) return i;
        x[i] = old[(i + 1) % size];
      }
      return -1;
    }
  };

  static Work work(auto x, auto scratch) {
    return {x.data(), reinterpret_cast<std::int32_t*>(scratch.data()), x.size()};
  }

  void run_on_cpu(auto x, auto scratch) const {
    const Work turn = work(x, scratch);
    if (const Index bad = turn(); bad >= 0) fail_at(bad, turn.old[bad]);
  }

#ifdef WEFT_TEST_CUDA
  struct Reporting {
    Work turn;
    GpuFault fault;

    __device__ void operator()(Index /*thread*/) const {
      if (const Index bad = turn(); bad >= 0) fault.report(bad, turn.old[bad]);
    }
  };

  void launch_on_gpu(cudaStream_t stream, GpuFault fault, auto x, auto scratch) const {
    launch(stream, 1, Reporting{work(x, scratch), fault});
  }
#endif
};

using Integers = Tensor<std::int32_t, 4>;

constexpr auto turn_twice = compile<test::Backend>([](Integers& x) {
  const Integers once = operation<Turn{}>(x);
  const Integers difference = once - x;
  x = operation<Turn{}>(once);
  return difference;
});

TEST(Operation, WorksInPlaceWithoutHarmingOtherReadersOfItsOperand) {
  Integers x = place(Integers{1, 2, 4, 8});
  expect_values(fetch(turn_twice(x)), {1, 2, 4, -7});
  expect_values(fetch(x), {4, 8, 1, 2});
}

TEST(Operation, ThatFailsThrowsItsOwnErrorAndChangesNoArgument) {
  Integers x = place(Integers{1, 2, -4, 8});
  try {
    turn_twice(x);
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::domain_error& error) {
    EXPECT_STREQ(error.what(), "-4 at 2");
  }
  expect_values(fetch(x), {1, 2, -4, 8});
}

}  // namespace
