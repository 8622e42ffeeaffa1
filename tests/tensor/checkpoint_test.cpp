// `checkpoint`: the same gradients from less memory.
#include <gtest/gtest.h>

#include <array>
#include <cstddef>

#include "support/inputs.hpp"
#include "weft/weft.hpp"

namespace {

using namespace weft;
using namespace test;

using Rows = Tensor<float, 64, 4>;

struct Block {
  nn::Linear<4, 32> expand;
  nn::Linear<32, 4> contract;
  constexpr auto operator()(const auto& x) const { return eval(x + contract(relu(expand(x)))); }
};

template <bool Checkpoints>
constexpr auto deep_loss = [](const std::array<Block, 6>& blocks, const Rows& input) {
  Rows x = input;
  for (const Block& block : blocks) x = Checkpoints ? checkpoint(block)(x) : block(x);
  return sum(square(x));
};

TEST(Checkpointed, BlocksGiveTheSameGradientsFromLessThanHalfTheWorkspace) {
  std::array<Block, 6> blocks;
  int seed = 0;
  for (Block& block : blocks) block = {{reals<float, 4, 32>(++seed), {}}, {reals<float, 32, 4>(++seed), {}}};
  const Rows x = reals<float, 64, 4>(0);
  const auto plain = compile(grad(deep_loss<false>));
  const auto thrifty = compile(grad(deep_loss<true>));
  for_each_leaf([](const Elements& a, const Elements& b) { expect_same(a, b); }, thrifty(blocks, x), plain(blocks, x));
  EXPECT_LT(2 * explain(thrifty, blocks, x).workspace_bytes, explain(plain, blocks, x).workspace_bytes);
}

constexpr auto fourth_power = [](const auto& x) { return square(square(x)); };

TEST(Checkpointed, IsAPlainCallOutsideCompile) { expect_values(checkpoint(fourth_power)(Tensor<float>(3)), {81}); }

TEST(Checkpointed, NestsWithItselfAndWithGrad) {
  static constexpr auto slope = grad(checkpoint(checkpoint(fourth_power)));
  expect_values(compile(grad(checkpoint(slope)))(Tensor<float>(3)), {12 * 9});
}

TEST(Checkpointed, SurvivesVmap) {
  static constexpr auto each = [](const auto& f, const auto& x) { return sum(square(vmap(f)(x))); };
  const auto plain = compile(grad([](const Rows& x) { return each(fourth_power, x); }));
  const auto thrifty = compile(grad([](const Rows& x) { return each(checkpoint(fourth_power), x); }));
  const Rows x = whole_numbers<float, 64, 4>(1, -3, 3);
  expect_flat(thrifty(x), [&](Index i) { return 8 * std::pow(x.data()[i], 7); });
  EXPECT_GT(explain(thrifty, x).text().size(), explain(plain, x).text().size());
}

TEST(Checkpointed, DifferentiatesWhatItCapturesAndDoesNotRepeatACollective) {
  constexpr auto step = compile([](const Tensor<float>& weight, const Tensor<float>& x) {
    const auto loss = [&](const Tensor<float>& w) {
      return checkpoint([&](const auto& v) { return square(all_reduce<Sum>(eval(w * v))); })(x);
    };
    return grad(loss)(weight);
  });
  Strategy<Cpu, Threads> strategy(2);
  const auto weight = strategy.replicate(Tensor<float>(5));
  const auto x = strategy.distribute_values([](int rank) { return Tensor<float>(rank + 1); });
  expect_values(*strategy.run(step, weight, x), {2 * 5 * 9});
  EXPECT_EQ(strategy.explain(step, weight, x).collectives, 2);
}

}  // namespace
