// Checkpoints of values on replicas: one process writes, and all come to the same verdict.
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <weft/io.hpp>
#include <weft/train/checkpoints.hpp>

#include "support/contract.hpp"
#include "support/errors.hpp"

namespace checkpoint_contract {

using namespace weft;
using train::entry;
namespace fs = std::filesystem;

struct Model {
  Tensor<float, 2> weight;
};
using Seen = SyncOnRead<Tensor<std::int32_t>, Sum>;

Model model_of(float x) { return {{x, x + 1}}; }

struct Checkpoint : testing::Test {
  void TearDown() override {
    in_first_process([&] { fs::remove_all(folder); });
  }

  bool is_first() const { return strategy.first_rank() == 0; }

  void in_first_process(FunctionRef<void()> work) {
    const detail::ProcessGroup processes(strategy);
    processes.run([] {});
    processes.run([&] {
      if (is_first()) work();
    });
  }

  static void expect_weights(const Mirrored<Model>& model, float x) {
    for (const Model& copy : model) {
      const Model here = to(host, copy);
      EXPECT_EQ(here.weight(0), x);
      EXPECT_EQ(here.weight(1), x + 1);
    }
  }

  test::Strategy<> strategy;
  const fs::path folder =
      testing::TempDir() + "weft-checkpoint-" +
      detail::ProcessGroup(strategy).broadcast<std::string>([] { return std::to_string(::getpid()); });
  const train::Checkpoints checkpoints{folder};
  Mirrored<Model> model = strategy.replicate(model_of(0));
};

TEST_F(Checkpoint, RestoresEveryReplicaInItsOwnStorage) {
  EXPECT_EQ(checkpoints.restore(strategy, entry("model", model)), std::nullopt);
  checkpoints.save(strategy, 7, entry("model", strategy.replicate(model_of(5))), entry("position", std::int64_t{9}));

  const Device device = device_of(model->weight);
  const void* const address = detail::Internals::buffer(model->weight)->data();
  std::int64_t position = 0;
  EXPECT_EQ(checkpoints.restore(strategy, entry("model", model), entry("position", position)), 7);
  expect_weights(model, 5);
  EXPECT_EQ(position, 9);
  EXPECT_EQ(device_of(model->weight), device);
  EXPECT_EQ(detail::Internals::buffer(model->weight)->data(), address);
}

TEST_F(Checkpoint, MovesBetweenTheseReplicasAndNone) {
  in_first_process([&] { checkpoints.save(1, entry("model", model_of(3)), entry("seen", Seen{10})); });
  auto seen = strategy.local_variable(Seen{});
  checkpoints.restore_step(strategy, 1, entry("model", model), entry("seen", seen));
  expect_weights(model, 3);

  strategy.run([](Seen& own) { own.value = Tensor<std::int32_t>(own.value.item() + 1); }, seen);
  checkpoints.save(strategy, 2, entry("model", model), entry("seen", seen));
  Model plain;
  Seen total;
  EXPECT_EQ(checkpoints.restore(entry("model", plain), entry("seen", total)), 2);
  EXPECT_EQ(plain.weight(1), 4);
  EXPECT_EQ(total.value.item(), 10 + test::replicas());
}

TEST_F(Checkpoint, AllFallBackTogether) {
  checkpoints.save(strategy, 1, entry("model", model_of(1)));
  checkpoints.save(strategy, 2, entry("model", model_of(2)));
  in_first_process([&] { fs::resize_file(folder / "step-2/shard-0.safetensors", 20); });
  EXPECT_EQ(checkpoints.restore(strategy, entry("model", model)), 1);
  expect_weights(model, 1);
}

TEST_F(Checkpoint, AllHearOfAFailedSave) {
  checkpoints.save(strategy, 1, entry("model", model));
  const train::Checkpoints in_a_file(folder / "step-1/shard-0.safetensors");
  test::expect_error([&] { in_a_file.save(strategy, 2, entry("model", model)); }, {"shard-0.safetensors"});
  checkpoints.save(strategy, 2, entry("model", model));
  EXPECT_EQ(checkpoints.steps().size(), 2U);
}

TEST_F(Checkpoint, NoneLoadsWhatDoesNotFitOne) {
  checkpoints.save(strategy, 1, entry("model", model_of(1)), entry("position", std::int64_t{9}));
  const bool is_last = strategy.first_rank() + strategy.local_replicas() == strategy.replicas();
  std::int64_t position = 0;
  const auto other = entry(is_last ? "place" : "position", position);
  test::expect_error([&] { checkpoints.restore(strategy, entry("model", model), other); }, {"no entry 'place'"});
  expect_weights(model, 0);
  EXPECT_EQ(position, 0);
}

TEST_F(Checkpoint, AllHearOfAProcessThatCannotSeeTheFolder) {
  if (!test::spans_processes()) GTEST_SKIP() << "there is one process";
  const train::Checkpoints apart(is_first() ? folder : folder / "elsewhere");
  apart.save(strategy, 1, entry("model", model));
  test::expect_error([&] { apart.restore(strategy, entry("model", model)); },
                     {"sees step-1", "sees no checkpoints", "every process shares"});
}

TEST_F(Checkpoint, FilesTakeTensorsWhereTheyLive) {
  in_first_process([&] {
    fs::create_directories(folder);
    const io::Mapping rules = {{"weight", {"w"}, {1, 0}, {2, 1}}};
    io::save_npy(folder / "w.npy", model->weight);
    io::save_safetensors(folder / "w.safetensors", *model, {}, rules);
    EXPECT_EQ(io::load_npy<Array<float>>(folder / "w.npy")(1), 1);

    const Device device = device_of(model->weight);
    Model loaded = to(device, model_of(8));
    io::load_safetensors(folder / "w.safetensors", loaded, {rules});
    EXPECT_EQ(device_of(loaded.weight), device);
    EXPECT_EQ(to(host, loaded).weight(1), 1);
  });
}

}  // namespace checkpoint_contract
