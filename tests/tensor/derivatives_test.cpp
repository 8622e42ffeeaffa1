// `jvp`, `vjp`, `jacobian` and `hessian`, and control flow under every transform.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>
#include <weft/weft.hpp>

#include "support/derivatives.hpp"
#include "support/errors.hpp"

namespace {

using namespace weft;
using namespace test;

using Count = Tensor<std::int32_t>;
using Real = Tensor<double>;
using Row = Tensor<double, 3>;
using Square = Tensor<double, 3, 3>;

constexpr Tolerance rounding = epsilons<double>(64, 1);

struct Block {
  nn::Linear<3, 3, double> layer;

  constexpr Square operator()(const Square& x, const auto&...) const { return tanh(layer(x)); }
};

struct Model {
  std::array<Block, 3> blocks;
  Square x;
};

TEST(Jvp, IsTheTransposeOfVjpThroughEveryKindOfNode) {
  static constexpr auto f = [](const Model& m) {
    const Square y = checkpoint([&](const Square& x) { return nn::through(m.blocks, x); })(m.x);
    const Count at = argmax(sum<1>(y));
    const Square moved =
        dynamic_update_slice<0>(softmax(y) / max<0>(y), pad<1, 1, 0>(slice<1, 0, 2>(dynamic_slice<0, 1>(m.x, at))), at);
    const auto step = [&](const Row& h, const Row& x) { return std::pair(sin(h) * x + take(y, at), h); };
    return std::pair(scan(step, Row(), where(moved > 0.1, moved, exp(m.x))),
                     nn::cross_entropy(y, iota<std::int32_t, 3>()));
  };
  constexpr auto both = compile([](const Model& m, const Model& dm, const Square& w) {
    const auto [y, dy] = jvp(f)(m, dm);
    const auto weights = std::pair(std::pair(sum<0>(w), w), sum<1>(w));
    const auto [same, slopes] = vjp(f)(m, weights);
    return std::tuple(weighted_total(dy, weights), weighted_total(slopes, dm), y.first.second, same.first.second);
  });
  Model model, direction;
  for (int seed = 0; const auto& leaves : {doubles_of(model), doubles_of(direction)}) {
    for (const auto& leaf : leaves) {
      for (double& x : leaf) x = static_cast<double>(scramble(1, seed++) % 1000) / 500 - 0.9;
    }
  }
  const auto [forward, reverse, y, same] = both(model, direction, reals<double, 3, 3>(1));
  EXPECT_GT(std::abs(reverse.item()), 0.1);
  expect_same(forward, reverse, rounding);
  expect_same(y, same, rounding);
}

TEST(Jacobian, HasTheResultsAxesFirstInEitherDirection) {
  constexpr auto all = compile([](const Row& x, const Tensor<double, 2, 3>& a) {
    const auto narrow = [](const Row& v, const auto& matrix) { return matmul(matrix, square(v)); };
    const auto broad = [&](const Row& v) { return a * square(v); };
    const auto cubic = [&](const Row& v) { return sum(matmul(a, v) * matmul(a, square(v))); };
    return std::tuple(jacobian(narrow)(x, a), jacobian(broad)(x), hessian(cubic)(x));
  });
  const auto x = whole_numbers<double, 3>(1);
  const auto a = whole_numbers<double, 2, 3>(2);
  const auto [narrow, broad, second] = all(x, a);
  expect_each<2, 3>(narrow, [&](Index i, Index j) { return 2 * a(i, j) * x(j); });
  expect_each<2, 3, 3>(broad, [&](Index i, Index j, Index k) { return j == k ? 2 * a(i, j) * x(j) : 0; });
  const auto gram = [&](Index j, Index k) { return a(0, j) * a(0, k) + a(1, j) * a(1, k); };
  expect_each<3, 3>(second, [&](Index j, Index k) {
    return 2 * gram(j, k) * (x(j) + x(k)) + (j == k ? 2 * sum_over(3, [&](Index i) { return gram(i, j) * x(i); }) : 0);
  });
}

/// By Newton's method, in as many steps as `x` needs.
template <Index... Most>
constexpr auto root = [](const Real& x) {
  return while_loop<Most...>([&](const Real& r) { return abs(r * r - x) > 1e-15 * x; },
                             [&](const Real& r) { return (r + x / r) / 2; }, Real(1));
};

TEST(WhileLoop, HasForwardDerivativesAndWithABoundReverseOnesForEachMember) {
  constexpr auto all = compile([](const Row& xs) {
    const auto total = [](const Row& v) { return sum(vmap(root<20>)(v)); };
    return std::tuple(vmap(hessian(root<>))(xs), vmap(grad(root<20>))(xs), grad(total)(xs),
                      vmap(grad(grad(checkpoint(root<20>))))(xs));
  });
  const Row xs{2, 400, 0.3};
  const auto [curved, inside, outside, twice] = all(xs);
  for (const Row& slopes : {inside, outside})
    expect_each<3>(slopes, [&](Index i) { return 0.5 / std::sqrt(xs(i)); }, {1e-12});
  for (const Row& second : {curved, twice})
    expect_each<3>(second, [&](Index i) { return -0.25 * std::pow(xs(i), -1.5); }, {1e-10});
  EXPECT_DOUBLE_EQ(root<>(Real(400)).item(), 20);
  expect_error([] { root<3>(Real(400)); }, {"while_loop has run its most iterations, 3"});
}

TEST(Control, MembersWithTheirOwnCountsAndBranchesTouchOnlyWhatTheyReach) {
  using Labels = Tensor<std::int32_t, 3, 3>;
  static constexpr auto member = [](const Row& w, const Tensor<std::int32_t, 3>& labels, const Count& length) {
    const auto step = [&](const Real& h, const Count& label) { return std::pair(h * take(w, label), h); };
    const auto [product, before] = scan(step, Real(1), labels, length);
    return product + sum(before) + cond(length < 3, [&] { return log(take(w, length)); }, [] { return Real(10); });
  };
  constexpr auto all = compile([](const Row& w, const Labels& labels, const Tensor<std::int32_t, 3>& lengths) {
    const auto total = [&](const Row& at) { return sum(vmap(member)(shared(at), labels, lengths)); };
    return std::tuple(value_and_grad(total)(w), sum<0>(vmap(grad(member))(shared(w), labels, lengths)),
                      jvp(total)(w, Row{1, 0, 0}).second);
  });
  const Row w{2, 3, 5};
  const Labels labels{{-7, 9, 9}, {1, 0, -100}, {2, 2, 0}};
  const auto [both, by_members, first] = all(w, labels, Tensor<std::int32_t, 3>{0, 2, 3});
  const double total = (1 + std::log(2)) + (6 + 4 + std::log(5)) + (50 + 31 + 10);
  expect_values(both.first, {total}, rounding);
  for (const Row& slopes : {both.second, by_members})
    expect_values(slopes, {0.5 + 3 + 25, 2 + 1, 0.2 + 20 + 11}, rounding);
  expect_values(first, {0.5 + 3 + 25}, rounding);
  expect_values(eval(member(w, member_of(labels, 1), Count(2))), {6 + 4 + std::log(5)}, rounding);
  expect_error([&] { eval(member(w, member_of(labels, 1), Count(4))); }, {"count 4 is out of range"});
}

TEST(Control, WhatDoesNotRunCannotFailOrGiveANan) {
  constexpr auto all = compile([](const Row& x, const Count& index, const Count& count) {
    const auto read = [&] { return take(x, index); };
    const auto nothing = [] { return Real(0); };
    // The loop starts from constants, and its branch reads nothing of its own.
    const Real in_loop =
        fori_loop<2>([&](const Count& i, const Real& c) { return c + cond(i > 5, read, nothing); }, Real(1));
    const Real never = fori_loop<2>(count, [&](const Count&, const Real& c) { return c + read(); }, Real(2));
    const auto guarded = [&](const Row& v) {
      const Row roots = sqrt(v);
      return cond(min(v) > 0, [&] { return sum(roots); }, [&] { return sum(v); });
    };
    return std::pair(in_loop + never + cond(index < 3, read, nothing) + cond(index < 2, read, nothing),
                     grad(guarded)(x));
  });
  const auto [value, slopes] = all(Row{-1, 0, 4}, Count(3), Count(0));
  EXPECT_EQ(value.item(), 3);
  expect_values(slopes, {1, 1, 1});
  expect_error([&] { all(Row(), Count(3), Count(1)); }, {"index 3"});
}

}  // namespace
