// Full sharding on every transport, with models so small that some replicas hold only padding.
#include <unistd.h>

#include <filesystem>
#include <string>
#include <weft/fully_sharded.hpp>
#include <weft/train/checkpoints.hpp>

#include "support/contract.hpp"

namespace {

using namespace weft;
using train::entry;

TEST(FullSharding, NormalizesOverAllReplicasAndSavesFromEveryProcess) {
  using Model = nn::BatchNorm<1>;
  using Rows = Tensor<float, 2, 1>;
  static constexpr auto loss_of = [](Model& model, const Rows& x) { return global_mean(model(x, nn::Training{}) * x); };
  test::Strategy<> strategy;
  const auto rows = strategy.distribute_values([](int rank) { return Rows{{float(rank)}, {float(3 * rank + 1)}}; });
  const optim::Sgd<Model> initial{0.1f, 0.5f};
  auto model = strategy.replicate(Model{});
  auto sgd = strategy.replicate(initial);
  FullySharded sharded(strategy, Model{}, initial);
  const auto mirrored_step =
      compile([](Model& m, optim::Sgd<Model>& o, const Rows& x) { o.update(m, grad(loss_of)(m, x)); });
  for (int step = 0; step < 3; ++step) {
    strategy.run(mirrored_step, model, sgd, rows);
    sharded.step(loss_of, rows);
  }
  const auto expect_near = [](const auto& a, const auto& b) { EXPECT_NEAR(a.item(), b.item(), 1e-5); };
  for_each_leaf(expect_near, sharded.unshard(), *model);

  const detail::ProcessGroup processes(strategy);
  const std::string job = processes.broadcast<std::string>([] { return std::to_string(::getpid()); });
  const std::filesystem::path folder = testing::TempDir() + "weft-fully-sharded-contract-" + job;
  const train::Checkpoints checkpoints(folder);
  checkpoints.save(strategy, 3, entry("model", sharded.model()), entry("optimizer", sharded.optimizer()));
  optim::Sgd<Model> whole;
  checkpoints.restore(strategy, entry("optimizer", whole));
  for_each_leaf(expect_near, whole, *sgd);
  FullySharded restored(strategy, Model{}, optim::Sgd<Model>{});
  checkpoints.restore(strategy, entry("model", restored.model()), entry("optimizer", restored.optimizer()));
  restored.step(loss_of, rows);
  strategy.run(mirrored_step, model, sgd, rows);
  for_each_leaf(expect_near, restored.unshard(), *model);
  processes.run_in_first([&] { std::filesystem::remove_all(folder); });
}

TEST(FullSharding, AnotherNumberOfReplicasRefusesTheShards) {
  test::Strategy<> strategy;
  FullySharded sharded(strategy, Tensor<double, 100>{}, optim::Nadam<Tensor<double, 100>>{});
  Strategy<Cpu, Threads> alone(1);
  constexpr auto read = compile([](const Tensor<double, 100>& w) { return w; });
  EXPECT_THROW(alone.run(read, sharded.model()), Error);
}

TEST(FullSharding, FollowsTheMeanOfLocalLossesAlongTheDataAxisOnly) {
  if (test::replicas() % 2 != 0) GTEST_SKIP() << "the mesh needs an even number of replicas";
  using Model = Tensor<double, 100>;
  static constexpr auto loss_of = [](const Model& w) {
    return sum(square(w - cast<double>(replica_index<"data">(w) + 1)));
  };
  test::Strategy<Mesh<Axis<"data">, Axis<"model", 2>>> strategy;
  auto model = strategy.replicate(Model{});
  auto nadam = strategy.replicate(optim::Nadam<Model>{});
  FullySharded sharded(strategy, Model{}, optim::Nadam<Model>{});
  const auto mirrored_step =
      compile([](Model& w, optim::Nadam<Model>& o) { o.update(w, all_reduce<Mean>(grad(loss_of)(w))); });
  for (int step = 0; step < 3; ++step) {
    strategy.run(mirrored_step, model, nadam);
    sharded.backward(loss_of);
    if (step == 0) {
      // Each of the 100 gradients is -2 times the mean of 1 to n.
      const int along_data = test::replicas() / 2;
      EXPECT_FLOAT_EQ(sharded.clip_by_global_norm(1e3f)->item(), float(10 * (along_data + 1)));
    }
    sharded.update();
  }
  const Model expected = to(host, *model);
  const Model weights = sharded.unshard();
  for (int i = 0; i < 100; ++i) EXPECT_NEAR(weights(i), expected(i), 1e-12);
}

}  // namespace
