// Seeded random programs give the same values eagerly, compiled, and in plain loops.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "support/inputs.hpp"
#include "weft/tensor/compile.hpp"
#include "weft/tensor/creation.hpp"
#include "weft/tensor/indexing.hpp"
#include "weft/tensor/matmul.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/scan.hpp"
#include "weft/tensor/views.hpp"

namespace {

using namespace weft;
using namespace test;

/// Every value has one type, so the eager kernels are compiled once for all programs. Rows have a vector and a tail.
constexpr Index n = 10;
using Matrix = Tensor<double, n, n>;

/// None has a jump, and none lets its values grow much, so rounding errors stay small.
enum class Op {
  average,
  squash,
  select,
  turn,
  centre_rows,
  scale_columns,
  multiply,
  roll,
  shuffle,
  splice,
  ramp,
  count
};

struct Statement {
  Op op;
  int x;
  int y;
};

constexpr int inputs = 3;
constexpr int values = inputs + 12;

/// Value `number` reads one of the two before it, which keeps most statements live, and any earlier one.
constexpr Statement statement(int seed, int number) {
  const auto below = [&](int bound, int draw) { return static_cast<int>(scramble(seed, 3 * number + draw) % bound); };
  return {static_cast<Op>(below(static_cast<int>(Op::count), 0)), number - 1 - below(2, 1), below(number, 2)};
}

constexpr Matrix apply(Op op, const Matrix& x, const Matrix& y) {
  switch (op) {
    case Op::average:
      return (x - y) * 0.5;
    case Op::squash:
      return tanh(x * y + x);
    case Op::select:
      return where(x < y, x, y);
    case Op::turn:
      return transpose(x);
    case Op::centre_rows:
      return y - mean<1>(x, keep_dims);
    case Op::scale_columns:
      return y * max<0>(x);
    case Op::multiply:
      return matmul(x, y) * 0.25;
    case Op::roll:
      return concatenate<1>(slice<1, 3, n>(x), slice<1, 0, 3>(y));
    case Op::shuffle:
      return reshape<n, n>(transpose(reshape<4, 25>(x)));
    case Op::splice:  // In place, if nothing else reads `x` afterwards.
      return dynamic_update_slice<0>(x, dynamic_slice<0, 4>(y, 5), 2);
    default:
      return x + iota<double, n>() * 0.125;
  }
}

Exact apply(Op op, const Elements& x, const Elements& y, Index i, Index j) {
  switch (op) {
    case Op::average:
      return (x(i, j) - y(i, j)) / 2;
    case Op::squash:
      return std::tanh(x(i, j) * y(i, j) + x(i, j));
    case Op::select:
      return std::min(x(i, j), y(i, j));
    case Op::turn:
      return x(j, i);
    case Op::centre_rows:
      return y(i, j) - sum_over(n, [&](Index k) { return x(i, k); }) / n;
    case Op::scale_columns:
      return y(i, j) * max_over(n, [&](Index k) { return x(k, j); });
    case Op::multiply:
      return sum_over(n, [&](Index k) { return x(i, k) * y(k, j); }) / 4;
    case Op::roll:
      return j + 3 < n ? x(i, j + 3) : y(i, j + 3 - n);
    case Op::shuffle:
      return x[(i * n + j) % 4 * 25 + (i * n + j) / 4];
    case Op::splice:
      return i >= 2 && i < 6 ? y(i + 3, j) : x(i, j);
    default:
      return x(i, j) + exact(j) / 8;
  }
}

struct WithTensors {
  constexpr Matrix operator()(Op op, const Matrix& x, const Matrix& y) const { return apply(op, x, y); }
};

struct WithLoops {
  Matrix operator()(Op op, const Matrix& x, const Matrix& y) const {
    return tabulate<double, n, n>([&](Index position) { return apply(op, x, y, position / n, position % n); });
  }
};

using State = std::array<Matrix, inputs>;

/// Updates two of its arguments, and returns a third value.
template <class How>
constexpr Matrix run_program(int seed, State& state) {
  std::array<Matrix, values> v{state[0], state[1], state[2]};
  for (int number = inputs; number < values; ++number) {
    const auto [op, x, y] = statement(seed, number);
    v[number] = How{}(op, v[x], v[y]);
  }
  state[0] = v[values - 2];
  state[1] = v[values / 2];
  return v[values - 1];
}

template <int Seed>
Matrix run_compiled(State& state) {
  return compile([](State& traced) { return run_program<WithTensors>(Seed, traced); })(state);
}

constexpr int iterations = 3;

/// The program as the body of a loop, whose carry is its arguments. It returns the sum of the third values.
template <int Seed>
Matrix run_in_a_scan(State& state) {
  return compile([](State& traced) {
    const auto step = [](State carry, const Tensor<std::int32_t>& /*iteration*/) {
      const Matrix third = run_program<WithTensors>(Seed, carry);
      return std::pair(carry, third);
    };
    const auto [last, thirds] = scan(step, traced, iota<std::int32_t, iterations>());
    traced = last;
    return sum<0>(thirds);
  })(state);
}

void expect_agreement_with_loops(int seed, FunctionRef<Matrix(State&)> program, int runs = 1) {
  SCOPED_TRACE(seed);
  State actual{reals<double, n, n>(1), reals<double, n, n>(2), reals<double, n, n>(3)};
  State expected = actual;
  Matrix total;
  for (int run = 0; run < runs; ++run) total += run_program<WithLoops>(seed, expected);
  const Tolerance one_rounding_for_each_value = epsilons<double>(runs * values, 1);
  expect_same(program(actual), total, one_rounding_for_each_value);
  for (int i = 0; i < inputs; ++i) expect_same(actual[i], expected[i], one_rounding_for_each_value);
}

constexpr int seeds = 12;

TEST(RandomPrograms, AgreeWithPlainLoopsWhenEager) {
  for (int seed = 0; seed < seeds; ++seed) {
    expect_agreement_with_loops(seed, [&](State& state) { return run_program<WithTensors>(seed, state); });
  }
}

TEST(RandomPrograms, AgreeWithPlainLoopsWhenCompiled) {
  []<int... Seeds>(std::integer_sequence<int, Seeds...>) {
    (expect_agreement_with_loops(Seeds, &run_compiled<Seeds>), ...);
  }(std::make_integer_sequence<int, seeds>{});
}

TEST(RandomPrograms, AgreeWithPlainLoopsAsTheBodyOfAScan) {
  []<int... Seeds>(std::integer_sequence<int, Seeds...>) {
    (expect_agreement_with_loops(Seeds, &run_in_a_scan<Seeds>, iterations), ...);
  }(std::make_integer_sequence<int, seeds / 2>{});
}

}  // namespace
