// Transforms that are given only constants, and what `Frozen` does under them.
#include <gtest/gtest.h>

#include <utility>

#include "support/elements.hpp"
#include "weft/tensor/checkpoint.hpp"
#include "weft/tensor/compile.hpp"
#include "weft/tensor/creation.hpp"
#include "weft/tensor/frozen.hpp"
#include "weft/tensor/grad.hpp"
#include "weft/tensor/reductions.hpp"
#include "weft/tensor/vmap.hpp"

namespace {

using namespace weft;
using namespace test;

using V = Tensor<double, 3>;

TEST(ConstantArguments, AreDifferentiatedThroughWhatTheFunctionCaptures) {
  constexpr auto step = compile([](const V& x, Tensor<double>& calls) {
    const auto f = [&](const V& v) {
      calls += 1.;
      return sum(exp(v) * x) + sum(v);
    };
    const auto alone = [](const V& v) { return sum(v * v); };
    const auto unrelated = [&](const V& /*v*/) { return sum(x); };
    return std::pair(grad(f)(V{}) + grad(unrelated)(V{}), grad(alone)(V{1, 2, 3}) + x);
  });
  Tensor<double> calls;
  const auto [captured, plain] = step(V{1, 2, 3}, calls);
  expect_values(captured, {2, 3, 4});
  expect_values(plain, {3, 6, 9});
  expect_values(calls, {1});
}

TEST(ConstantArguments, AreMappedToGiveAJacobian) {
  constexpr auto step = compile([](const V& x) {
    const auto f = [](const V& y) { return y * sum(y); };
    const auto row = [&](const V& v) { return grad([&](const V& y) { return sum(f(y) * v); })(x); };
    const auto of_constants =
        grad([&](const V& v) { return sum(checkpoint([&](const V& u) { return u * u * x; })(v)); });
    return std::pair(vmap(row)(eye<double, 3>()), vmap(of_constants)(eye<double, 3>()));
  });
  const auto [jacobian, nested] = step(V{1, 2, 3});
  expect_values(jacobian, {7, 1, 1, 2, 8, 2, 3, 3, 9});
  expect_values(nested, {2, 0, 0, 0, 4, 0, 0, 0, 6});
}

TEST(ConstantArguments, OfTwoTransformsMeetBeforeTheyMeetACapture) {
  constexpr auto step = compile([](const V& x) {
    const auto outer = [&](const V& a) { return sum(grad([&](const V& b) { return sum(a * a * b * x); })(V{})); };
    return grad(outer)(V{1, 1, 2});
  });
  expect_values(step(V{1, 2, 3}), {2, 4, 12});
}

TEST(ConstantArguments, OfAnOuterTransformOutlastAnInnerOneThatTheyJoined) {
  constexpr auto step = compile([](const V& x) {
    const auto f = [&](const V& w) {
      return sum(vmap([&](const V& row) { return sum(row * w); })(eye<double, 3>()) * x);
    };
    return grad(f)(V{});
  });
  expect_values(step(V{1, 2, 3}), {1, 2, 3});
}

TEST(Frozen, GivesNoGradientAndIsNotUpdatedByBeingRead) {
  using Model = std::pair<Frozen<V>, V>;
  constexpr auto gradient =
      compile([](Model& model) { return grad([](Model& own) { return sum(*own.first * own.second); })(model); });
  Model model{{V{1, 2, 3}}, V{4, 5, 6}};
  const Model shared = model;
  const Model found = gradient(model);
  expect_values(found.first.value, {0, 0, 0});
  expect_values(found.second, {1, 2, 3});
  EXPECT_EQ(std::as_const(model.first.value).data(), shared.first.value.data());

  compile([](Model& own) { *own.first = *own.first + own.second; })(model);
  expect_values(model.first.value, {5, 7, 9});
}

}  // namespace
