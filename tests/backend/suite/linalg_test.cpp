// The kernels of linear algebra: plain loops for small matrices, and Eigen or cuSOLVER for large ones. Their
// derivatives are in tensor/stored_cases_test.cpp.
#include <gtest/gtest.h>

#include <cmath>
#include <tuple>
#include <weft/linalg.hpp>
#ifdef WEFT_TEST_CUDA
#include <weft/cusolver.hpp>
#endif

#include "support/backend.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

/// Each matrix of `expected` must be the product of those of `a` and `b`, of which the second may be `transposed`.
[[gnu::noinline]] void expect_product(const Elements& expected, const Elements& a, const Elements& b,
                                      bool transposed = false, Here here = Here::current()) {
  const Shape& shape = expected.shape;
  const auto product = [&](Index i) {
    const Index n = i / (shape[1] * shape[2]);
    return sum_over(a.shape[2], [&](Index k) {
      return a(n, i / shape[2] % shape[1], k) * (transposed ? b(n, i % shape[2], k) : b(n, k, i % shape[2]));
    });
  };
  expect_flat(expected, product, epsilons<double>(4000, 1), here);
}

/// Two members, of which the second is spoiled for a second call.
template <Index Size>
void expect_factorizations() {
  using Square = Tensor<double, Size, Size>;
  constexpr auto factor = [](const Square& a, const Square& definite) {
    return std::tuple(linalg::cholesky(definite), linalg::solve(a, definite), linalg::qr(slice<1, 1, Size>(a)),
                      linalg::eigh(definite));
  };
  auto a = reals<double, 2, Size, Size>(1);
  const Elements x = a;
  auto definite = tabulate<double, 2, Size, Size>([&](Index i) {
    return sum_over(Size, [&](Index k) { return x[i / Size * Size + k] * x(i / (Size * Size), i % Size, k); }) / Size +
           (i / Size % Size == i % Size);
  });
  const auto [lower, solution, qr, eigen] = run(vmap(factor), a, definite);
  expect_product(definite, lower, lower, true);
  EXPECT_EQ(lower(1, 0, Size - 1), 0);
  expect_product(definite, a, solution);
  expect_product(
      tabulate<double, 2, Size, Size - 1>([&](Index i) { return x[i / (Size - 1) * Size + i % (Size - 1) + 1]; }),
      qr.first, qr.second);
  EXPECT_EQ(qr.second(1, Size - 2, 0), 0);
  const Elements vectors = eigen.second;
  const Elements values = eigen.first;
  expect_product(definite, tabulate<double, 2, Size, Size>([&](Index i) {
                   return vectors[i] * values(i / (Size * Size), i % Size);
                 }),
                 vectors, true);
  EXPECT_LT(values[Size - 2], values[Size - 1]);

  definite(1, 1, 1) = -1;
  for (Index j = 0; j < Size; ++j) a(1, 2, j) = 0.1 * a(1, 0, j) + 0.3 * a(1, 1, j);
  const auto [bad_lower, bad_solution, same_qr, other_eigen] = run(vmap(factor), a, definite);
  const Elements good = lower;
  expect_flat(bad_lower, [&](Index i) { return i < Size * Size ? good[i] : not_a_number; });
  expect_same(member_of(bad_solution, 0), member_of(solution, 0));
  EXPECT_FALSE(std::isfinite(bad_solution(1, 0, 0)));
}

TEST(Linalg, FactorsEachMemberAndABadOneHarmsNoOther) {
  expect_factorizations<4>();
  expect_factorizations<37>();
}

template <Index Size>
void expect_refusals() {
  using Batch = Tensor<float, 2, Size, Size>;
  using Row = Tensor<float, Size>;
  constexpr auto step = compile<test::Backend>([](Row& x, const Batch& general, const Batch& definite) {
    x = sum<0>(linalg::solve(general, x) + linalg::cholesky_solve(linalg::cholesky(definite), x));
  });
  const auto fours = tabulate<float, 2, Size, Size>([](Index i) { return i / Size % Size == i % Size ? 4 : 0; });
  const auto singular =
      tabulate<float, 2, Size, Size>([&](Index i) { return i < Size * Size ? Elements(fours)[i] : 0.1L * i; });
  auto x = place(counting<float, Size>());
  step(x, place(fours), place(fours));
  expect_error([&] { step(x, place(singular), place(fours)); }, {"matrix 1 of the batch is singular"});
  expect_error([&] { step(x, place(fours), place(singular)); }, {"matrix 1 of the batch is not positive definite"});
  expect_same(fetch(x), counting<float, Size>());
}

TEST(Linalg, ABadMatrixThrowsAndChangesNoArgument) {
  expect_refusals<3>();
  expect_refusals<17>();
}

TEST(Linalg, ASingularMatrixHasNoSignAndAnInfiniteLogarithm) {
  const auto [signs, logs] =
      run([](const auto& a) { return linalg::slogdet(a); }, Tensor<float, 2, 2, 2>{{{0, 1}, {1, 0}}, {{1, 2}, {2, 4}}});
  expect_values(signs, {-1, 0});
  expect_values(logs, {0, -inf});
}

TEST(Linalg, TinyMatricesFuseIntoTheirNeighbours) {
  using Square = Tensor<float, 2, 2>;
  constexpr auto step = compile<test::Backend>([](const Square& a, const Tensor<float, 2>& b) {
    return sum(square(linalg::solve_triangular(linalg::cholesky(matmul(a, transpose(a))), b + 1)));
  });
  EXPECT_EQ(explain(step).kernels, 1);
  EXPECT_EQ(step(place(Square{{2, 0}, {1, 4}}), place(Tensor<float, 2>{3, 13})).item(), 13);
  expect_error([&] { step(place(Square()), place(Tensor<float, 2>())); }, {"the matrix is not positive definite"});
}

}  // namespace
