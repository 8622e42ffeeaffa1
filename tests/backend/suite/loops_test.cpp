// `scan`, slices at run-time positions, and layers that are called, alone and under each transform.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <weft/debug.hpp>

#include "support/backend.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using namespace test;

using Position = Tensor<std::int32_t>;

TEST(Scan, CarriesATreeAndStacksTheRestEagerlyAndCompiled) {
  using Pair = std::pair<Tensor<float, 3>, Position>;
  constexpr auto running_sums = [](const Tensor<float, 5, 3>& xs) {
    const auto step = [](const Pair& carry, const Tensor<float, 3>& x) {
      return std::pair(std::pair(carry.first + x, carry.second + 1), carry.first);
    };
    return scan(step, Pair{}, xs);
  };
  const auto xs = counting<float, 5, 3>();
  const Elements x = xs;
  for (const auto& [last, before] : {running_sums(xs), run(running_sums, xs)}) {
    expect_each<3>(last.first, [&](Index j) { return sum_over(5, [&](Index i) { return x(i, j); }); });
    EXPECT_EQ(last.second.item(), 5);
    expect_each<5, 3>(before, [&](Index t, Index j) { return sum_over(t, [&](Index i) { return x(i, j); }); });
  }
}

TEST(Scan, SwapsItsCarriesAndNests) {
  using Pair = std::pair<Position, Position>;
  constexpr auto fibonacci = [](const Position& one) {
    const auto next = [](const Pair& f, const Position&) {
      return std::pair(std::pair(f.second, f.first + f.second), None{});
    };
    const auto skip = [&](const Pair& f, const Position&) {
      return std::pair(scan(next, f, iota<std::int32_t, 3>()).first, f.first);
    };
    return scan(skip, Pair{0, one}, iota<std::int32_t, 4>()).second;
  };
  expect_values(run(fibonacci, Position(1)), {0, 2, 8, 34});
}

using State = Tensor<float, 2, 3>;
using Weights = Tensor<float, 3, 3>;
using Inputs = Tensor<float, 4, 2, 3>;

enum class Written { as_scan, checkpointed, unrolled };

/// A recurrent network, whose body captures its weights.
template <Written How>
constexpr auto recurrent_loss = [](const Weights& w, const Inputs& xs) -> Tensor<float> {
  const auto step = [&](const State& h, const State& x) {
    const State next = tanh(matmul(h, w) + x);
    return std::pair(next, sum(next * x));
  };
  const State first = full<float, 2, 3>(0.5f);
  if constexpr (How == Written::unrolled) {
    std::pair<State, Tensor<float>> last{first, 0.f};
    Tensor<float> total = 0.f;
    for (int t = 0; t < 4; ++t) {
      last = step(last.first, reshape<2, 3>(dynamic_slice<0, 1>(xs, t)));
      total += last.second;
    }
    return total + sum(last.first);
  } else if constexpr (How == Written::checkpointed) {
    const auto [last, terms] = scan(checkpoint(step), first, xs);
    return sum(terms) + sum(last);
  } else {
    const auto [last, terms] = scan(step, first, xs);
    return sum(terms) + sum(last);
  }
};

constexpr Tolerance rounding = epsilons<float>(16, 1);

TEST(Scan, HasTheGradientOfItsUnrolledBodyWithOrWithoutCheckpoints) {
  const auto w = reals<float, 3, 3>(1);
  const auto xs = reals<float, 4, 2, 3>(2);
  const auto [by_w, by_xs] = run(grad<0, 1>(recurrent_loss<Written::unrolled>), w, xs);
  for (const auto& [to_w, to_xs] : {run(grad<0, 1>(recurrent_loss<Written::as_scan>), w, xs),
                                    run(grad<0, 1>(recurrent_loss<Written::checkpointed>), w, xs)}) {
    expect_same(to_w, by_w, rounding);
    expect_same(to_xs, by_xs, rounding);
  }
}

TEST(Scan, GivesEachMemberOrReplicaItsOwnTermOfTheGradient) {
  static constexpr auto loss = recurrent_loss<Written::as_scan>;
  const auto w = reals<float, 3, 3>(1);
  const Inputs xs[] = {reals<float, 4, 2, 3>(2), reals<float, 4, 2, 3>(3)};
  const Weights alone[] = {std::get<0>(run(grad<0, 1>(loss), w, xs[0])), std::get<0>(run(grad<0, 1>(loss), w, xs[1]))};
  const Elements slopes[] = {alone[0], alone[1]};

  const auto for_each_member = [](const Weights& shared, const Tensor<float, 2, 4, 2, 3>& stack) {
    return vmap([&](const Inputs& own) { return grad(loss)(shared, own); })(stack);
  };
  const auto both = tabulate<float, 2, 4, 2, 3>([&](Index i) { return xs[i / 24].data()[i % 24]; });
  expect_flat(run(for_each_member, w, both), [&](Index i) { return slopes[i / 9][i % 9]; }, rounding);

  Strategy<test::Backend, test::Transport> strategy(2);
  const auto total =
      compile(grad([](const Weights& shared, const Inputs& own) { return all_reduce<Sum>(loss(shared, own)); }));
  const auto shares = strategy.distribute_values([&](int rank) { return xs[rank]; });
  const auto weights = strategy.replicate(w);
  expect_flat(
      fetch(*strategy.run(total, weights, shares)), [&](Index i) { return slopes[0][i] + slopes[1][i]; }, rounding);
  EXPECT_EQ(strategy.explain(total, weights, shares).collectives, 1)
      << "the sum over replicas must wait for the loop's end";
}

TEST(Scan, IsProfiledWithItsLoopAndItsWeights) {
  // A tiny loop would be one kernel. The odd width leaves most slices unaligned.
  using Layer = nn::Linear<131, 131, float, nn::Bias::no>;
  using Rows = Tensor<float, 4, 131>;
  constexpr auto recur = compile<test::Backend>([](const Layer& layer, const Rows& xs) {
    return scan([&](None, const auto& x) { return std::pair(None{}, layer(x)); }, None{}, xs).second;
  });
  const Layer layer = place(Layer{});
  const Rows xs = place(Rows{});
  const Profile timed = profile([&] { recur(layer, xs); });
  ASSERT_EQ(timed.kernels.size(), 1) << timed;
  EXPECT_EQ(timed.kernels[0].launches, 4);
  EXPECT_EQ(timed.kernels[0].loop, "0");
  EXPECT_EQ(timed.kernels[0].owner, "weight");
}

TEST(Scan, RunsACollectiveInEachIteration) {
  const auto step = compile([](const Tensor<float, 3>& xs) {
    const auto add = [](const Tensor<float>& total, const Tensor<float>& x) {
      return std::pair(all_reduce<Sum>(total + x), total);
    };
    return scan(add, Tensor<float>(0.f), xs).first;
  });
  Strategy<test::Backend, test::Transport> strategy(2);
  const auto xs = strategy.distribute_values([](int rank) { return full<float, 3>(static_cast<float>(rank + 1)); });
  EXPECT_EQ(strategy.run(step, xs)->item(), 21);
}

TEST(DynamicSlice, ReadsWritesAndDifferentiatesAlongAnyAxis) {
  using Table = Tensor<float, 3, 7, 5>;
  const auto table = counting<float, 3, 7, 5>();
  const auto update = whole_numbers<float, 3, 2, 5>(1);
  const Elements t = table, u = update;
  constexpr auto all = [](const Table& x, const Tensor<float, 3, 2, 5>& part, const Position& start) {
    const auto loss = [&](const Table& a, const auto& b) {
      return sum(square(dynamic_slice<1, 3>(dynamic_update_slice<1>(a, b, start), start - 1)));
    };
    return std::tuple(dynamic_slice<-1, 2>(x, start), dynamic_update_slice<1>(x, part, start),
                      grad<0, 1>(loss)(x, part));
  };
  const auto [read, written, slopes] = run(all, table, update, Position(3));
  const auto updated = [&](Index i, Index j, Index k) { return j == 3 || j == 4 ? u(i, j - 3, k) : t(i, j, k); };
  expect_each<3, 7, 2>(read, [&](Index i, Index j, Index k) { return t(i, j, k + 3); });
  expect_each<3, 7, 5>(written, updated);
  expect_each<3, 7, 5>(std::get<0>(slopes), [&](Index i, Index j, Index k) { return j == 2 ? 2 * t(i, j, k) : 0; });
  expect_each<3, 2, 5>(std::get<1>(slopes), [&](Index i, Index j, Index k) { return 2 * u(i, j, k); });
  expect_each<3, 7, 5>(eval(dynamic_update_slice<1>(table, update, 3)), updated);
}

TEST(DynamicSlice, StartsWhereEachMemberSays) {
  constexpr auto shift = [](const Tensor<float, 5>& x, const Position& start) {
    return dynamic_update_slice<0>(x, dynamic_slice<0, 2>(x, start), start + 1);
  };
  expect_values(run(vmap(shift), Tensor<float, 2, 5>{{1, 2, 3, 4, 5}, {6, 7, 8, 9, 10}}, Tensor<std::int32_t, 2>{2, 0}),
                {1, 2, 3, 3, 4, 6, 6, 7, 9, 10});
}

TEST(DynamicSlice, WritingOneRowOfATableCostsOneRow) {
  using Cache = Tensor<float, 512, 64>;
  using Line = Tensor<float, 1, 64>;
  constexpr auto append = compile<test::Backend>([](Cache& cache, const Line& line, Position& length) {
    cache = dynamic_update_slice<0>(cache, line, length);
    length += 1;
  });
  static_assert(explain(append).workspace_bytes <= 1024);
  Cache cache = place(Cache{});
  Position length = place(Position(510));
  const Line line = place(counting<float, 1, 64>());
  double bytes = 0;
  for (const KernelProfile& kernel : profile([&] { append(cache, line, length); }).kernels) bytes += kernel.bytes;
  EXPECT_LT(bytes, 4 * 64 * sizeof(float));

  append(cache, line, length);
  expect_error([&] { append(cache, line, length); }, {"start 512", "slice of 1", "size 512", "from 0 to 511"});
  const Line on_host = fetch(line);
  const Elements added = on_host;
  expect_each<512, 64>(fetch(cache), [&](Index i, Index j) { return i >= 510 ? added[j] : 0; });
  EXPECT_EQ(length.item(), 512);
}

TEST(DynamicSlice, OutOfRangeInALaterIterationChangesNoArgument) {
  using Table = Tensor<float, 4>;
  constexpr auto mark = compile<test::Backend>([](Table& table, const Tensor<std::int32_t, 3>& starts) {
    const auto step = [](const Table& x, const Position& start) {
      return std::pair(dynamic_update_slice<0>(x, dynamic_slice<0, 1>(x, start) + 1, start), None{});
    };
    table = scan(step, table, starts).first;
  });
  Table table = place(Table{});
  mark(table, place(Tensor<std::int32_t, 3>{3, 0, 3}));
  expect_error([&] { mark(table, place(Tensor<std::int32_t, 3>{1, -1, 9})); }, {"start -1"});
  expect_values(fetch(table), {1, 0, 0, 2});
}

struct Block {
  nn::Linear<3, 3> inner;
  nn::Dropout<0.25> dropout;

  constexpr State operator()(const State& x, None /*mask*/, const auto& mode) const {
    return x + dropout(tanh(inner(x)), mode);
  }
};
using Blocks = std::array<Block, 3>;

template <bool Called>
constexpr auto train_blocks =
    compile<test::Backend>([](Blocks& blocks, optim::AdamW<Blocks>& adam, const State& x, const Key& key) {
      const nn::Training mode{key};
      const auto loss = [&](const Blocks& layers) {
        State y = x;
        if constexpr (Called) y = nn::through(layers, x, None{}, mode);
        for (std::size_t i = 0; !Called && i < layers.size(); ++i) y = layers[i](y, None{}, mode.part(i));
        return sum(square(y));
      };
      const auto [value, slopes] = value_and_grad(loss)(blocks);
      adam.update(blocks, slopes);
      return value;
    });

TEST(Through, TrainsAsALoopOverTheBlocksDoes) {
  const auto train = [](const auto& step) {
    auto blocks = place(nn::init<Blocks>(Key{0}));
    auto adam = place(optim::AdamW<Blocks>{.learning_rate = 0.125f, .weight_decay = 0.5f});
    for (int i = 0; i < 3; ++i) step(blocks, adam, place(reals<float, 2, 3>(i)), place(Key{7}));
    return fetch(blocks);
  };
  for_each_leaf([](const auto& a, const auto& b) { expect_same(a, b, epsilons<float>(64, 1)); },
                train(train_blocks<true>), train(train_blocks<false>));
  EXPECT_NE(explain(train_blocks<true>).text().find("call, as in"), std::string::npos);
}

/// Multiplies by its weight, and by a number that is no leaf.
class Scaled {
 public:
  constexpr Scaled() = default;
  constexpr Scaled(const Tensor<float>& weight, int factor) : weight_(weight), factor_(factor) {}

  constexpr Tensor<float> operator()(const Tensor<float>& x, None /*mask*/ = {}, nn::Evaluation /*mode*/ = {}) const {
    return x * weight_ * factor_;
  }

 private:
  friend TreeTraits<Scaled>;
  Tensor<float> weight_;
  int factor_ = 1;
};

}  // namespace

template <>
struct weft::TreeTraits<Scaled> {
  static constexpr std::array<const char*, 1> names{"weight"};
  static constexpr auto children(auto& tree) { return std::tie(tree.weight_); }
};

namespace {

TEST(Through, KeepsWhatEachBlockHoldsBesideItsLeaves) {
  constexpr auto apply = [](const Tensor<float>& x) {
    return nn::through(std::array{Scaled(x, 3), Scaled(x, 5), Scaled(x, 7)}, x);
  };
  EXPECT_EQ(run(apply, Tensor<float>(2.f)).item(), 16 * 3 * 5 * 7);
}

TEST(Scan, KeepsWhatItsCarryHoldsBesideItsLeaves) {
  constexpr auto apply = [](const Tensor<float, 2>& xs) {
    const auto step = [](const Scaled& scaled, const Tensor<float>& x) { return std::pair(scaled, scaled(x)); };
    return scan(step, Scaled(sum(xs), 5), xs).second;
  };
  expect_values(run(apply, Tensor<float, 2>{1, 2}), {15, 30});
}

/// Adds its output to a total that its mask points to.
struct Tallying {
  Tensor<float> weight;

  constexpr Tensor<float> operator()(const Tensor<float>& x, Tensor<float>* total, nn::Evaluation /*mode*/) const {
    *total += x * weight;
    return x * weight;
  }
};

TEST(Through, LetsABlockWriteThroughItsMask) {
  constexpr auto tally = [](const Tensor<float>& x) {
    Tensor<float> total = 0.f;
    const Tensor<float> y = nn::through(std::array{Tallying{x}, Tallying{x}}, x, &total);
    return total - y;
  };
  EXPECT_EQ(run(tally, Tensor<float>(3.f)).item(), 9);
}

struct Gain {
  Tensor<float> weight;

  constexpr Tensor<float> operator()(const Tensor<float>& x, None /*mask*/, nn::Evaluation /*mode*/) const {
    return x * weight;
  }
};

TEST(Scan, OfCalledLayersHasASecondDerivativeAcrossReplicas) {
  // Each replica's term is x w^4.
  static constexpr auto loss = [](const Tensor<float>& w, const Tensor<float>& x) {
    const std::array layers{Gain{w}, Gain{w}};
    const auto step = [&](const Tensor<float>& h, const Position&) {
      return std::pair(nn::through(layers, h), None{});
    };
    return all_reduce<Sum>(scan(step, x, iota<std::int32_t, 2>()).first);
  };
  Strategy<test::Backend, test::Transport> strategy(2);
  const auto xs = strategy.distribute_values([](int rank) { return Tensor<float>(static_cast<float>(rank + 1)); });
  EXPECT_EQ(strategy.run(compile(grad(grad(loss))), strategy.replicate(Tensor<float>(2.f)), xs)->item(), 3 * 12 * 4);
}

}  // namespace
