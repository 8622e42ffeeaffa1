// How the recurrent layers are called. Their values and derivatives are in tensor/stored_cases_test.cpp.
#include <gtest/gtest.h>
#include <cmath>

#include <cstdint>
#include <tuple>
#include <weft/weft.hpp>

#include "support/elements.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

TEST(Lstm, StopsAtALengthAndGoesOnStepByStep) {
  using Layer = nn::Lstm<2, 3>;
  constexpr auto in_parts =
      compile([](const Layer& lstm, const Tensor<float, 3, 2>& xs, const Tensor<std::int32_t>& length) {
        const auto [state, outputs] = lstm(xs, {}, length);
        return std::tuple(outputs, lstm.step(state, unstack(xs)[2]).first);
      });
  const Layer lstm = nn::init<Layer>(Key{1});
  expect_each<12>(lstm.input.bias, [](Index i) { return i / 3 == 1; });

  const auto xs = reals<float, 3, 2>(1);
  const Tensor whole = std::get<0>(in_parts(lstm, xs, Tensor<std::int32_t>(3)));
  const auto [two, third] = in_parts(lstm, xs, Tensor<std::int32_t>(2));
  EXPECT_NE(whole(2, 0), 0);
  expect_each<3, 3>(two, [&](Index t, Index j) { return t < 2 ? whole(t, j) : 0; });
  expect_each<3>(third, [&](Index j) { return whole(2, j); }, epsilons<float>(4, 1));
}

TEST(Gru, KeepsItsPaddingOutOfTheGradient) {
  using Layer = nn::Gru<1, 1>;
  constexpr auto loss = [](const Layer& gru, const Tensor<float, 2, 1>& xs) { return sum(gru(xs, {}, 1).first); };
  const Layer gru = nn::init<Layer>(Key{1});
  const Layer slopes = compile(grad(loss))(gru, Tensor<float, 2, 1>{{1}, {NAN}});
  EXPECT_NE(slopes.input.weight(0, 2), 0);
  expect_same(slopes.input.weight, compile(grad(loss))(gru, Tensor<float, 2, 1>{{1}, {0}}).input.weight);
}

TEST(OneHot, MarksEachLabelAndRefusesOneOutOfRange) {
  expect_values(eval(one_hot<3>(Tensor<std::int32_t, 3>{2, 1, 0})), {0, 0, 1, 0, 1, 0, 1, 0, 0});
  expect_error([] { eval(one_hot<3>(Tensor<std::int32_t>(3))); }, {"label 3", "3 classes"});
}

}  // namespace
