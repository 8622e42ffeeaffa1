// Checkpoints of values on replicas: one process writes, and all come to the same verdict.
#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <weft/io.hpp>
#include <weft/train/checkpoints.hpp>

#include "checkpoint/as_process.hpp"
#include "checkpoint/faults.hpp"
#include "checkpoint/rows.hpp"
#include "support/contract.hpp"
#include "support/errors.hpp"

namespace checkpoint_contract {

using namespace weft;
using test::Rows;
using testing::ElementsAre;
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

  bool is_last() const { return strategy.first_rank() + strategy.local_replicas() == strategy.replicas(); }

  /// A `shift` of 1 gives each replica other portions than it saved.
  Rows rows(float x, int shift = 0) const {
    const detail::Memory& memory = detail::Internals::buffer(model->weight)->memory();
    return Rows::uneven(strategy.first_rank(), strategy.local_replicas(), strategy.replicas(), shift, memory).fill(x);
  }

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
  std::int64_t position = 0;
  const auto other = entry(is_last() ? "place" : "position", position);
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

TEST_F(Checkpoint, ABackgroundSaveIsCommittedWithNoFurtherCall) {
  Rows parts = rows(1);
  checkpoints.save_in_background(strategy, 1, entry("model", model), entry("parts", parts));
  parts.fill(2);
  strategy.assign(model, model_of(2));
  EXPECT_TRUE(test::eventually([&] { return fs::exists(checkpoints.path_of(1)); }));
  EXPECT_EQ(train::Checkpoints(folder).restore(strategy, entry("model", model), entry("parts", parts)), 1);
  expect_weights(model, 0);
  parts.expect(1);
}

TEST_F(Checkpoint, BackgroundSavesReplaceAndPruneAndOutlastTheirOwner) {
  {
    const train::Checkpoints two(folder, {.keep = 2});
    for (int save = 0; save < 8; ++save)
      two.save_in_background(strategy, save / 2, entry("parts", rows(static_cast<float>(save))));
  }
  Rows parts = rows(0);
  EXPECT_EQ(checkpoints.restore(strategy, entry("parts", parts)), 3);
  parts.expect(7);
  EXPECT_THAT(checkpoints.steps(), ElementsAre(2, 3));
}

TEST_F(Checkpoint, AllHearOnceOfABackgroundWriteThatFailsInOne) {
  checkpoints.save(strategy, 1, entry("parts", rows(1)));
  {
    std::optional<test::FileSizeLimit> full;
    if (is_last()) full.emplace(10);
    checkpoints.save_in_background(strategy, 2, entry("parts", rows(2)));
    test::expect_error([&] { checkpoints.wait(strategy); }, {"background save of step 2", "File too large"});
  }
  EXPECT_FALSE(fs::exists(folder / ".step-2.partial"));
  Rows parts = rows(0);
  EXPECT_EQ(checkpoints.restore(strategy, entry("parts", parts)), 1);
  parts.expect(1);
}

TEST_F(Checkpoint, EachReplicaMayBeAProcessThatEndsWithoutWaiting) {
  strategy.run([&] {
    test::AsProcess process;
    const auto own = [&](int shift) { return Rows::uneven(process.first_rank(), 1, process.replicas(), shift); };
    {
      const train::Checkpoints two(folder, {.keep = 2});
      for (int step = 1; step <= 4; ++step)
        two.save_in_background(process, step, entry("parts", own(0).fill(static_cast<float>(step))));
    }
    EXPECT_TRUE(fs::exists(checkpoints.path_of(4)));
    Rows moved = own(1).fill(0);
    EXPECT_EQ(train::Checkpoints(folder).restore(process, entry("parts", moved)), 4);
    moved.expect(4);
  });
  EXPECT_THAT(checkpoints.steps(), ElementsAre(3, 4));
}

TEST_F(Checkpoint, OneProcessMayRestoreAloneDuringABackgroundSave) {
  checkpoints.save_in_background(strategy, 1, entry("model", model_of(4)), entry("parts", rows(1)));
  if (is_last()) {
    Model plain;
    EXPECT_EQ(checkpoints.restore(entry("model", plain)), 1);
    EXPECT_EQ(plain.weight(0), 4);
  }
  checkpoints.wait(strategy);
}

TEST_F(Checkpoint, UnevenAndEmptyPortionsMoveBetweenReplicas) {
  checkpoints.save(strategy, 1, entry("parts", rows(1)));
  Rows moved = rows(0, 1);
  checkpoints.restore_step(strategy, 1, entry("parts", moved));
  moved.expect(1);
  Rows whole = Rows::uneven(0, 1, 1).fill(0);
  checkpoints.restore_step(1, entry("parts", whole));
  whole.expect(1);
}

TEST_F(Checkpoint, AllRefuseANanThatOneReplicaHolds) {
  const float none = std::numeric_limits<float>::quiet_NaN();
  checkpoints.save_in_background(strategy, 1, entry("parts", rows(1)));
  for (const char* path : {"scale", "stage"}) {
    Rows parts = rows(2);
    parts.fill(none, path);
    test::expect_error([&] { checkpoints.save_in_background(strategy, 2, entry("parts", parts)); },
                       {detail::text("parts.", path, " holds NaN at step 2")});
  }
  checkpoints.wait(strategy);
  EXPECT_THAT(checkpoints.steps(), ElementsAre(1));
}

TEST_F(Checkpoint, DamageThatOneProcessFindsIsPassedOverAndNotKeptInPlaceOfAGoodOne) {
  const train::Checkpoints two(folder, {.keep = 2});
  const auto damage_last_shard = [&](int step) {
    in_first_process([&] { test::flip_last_bit(two.path_of(step) / detail::shard_name(test::replicas() - 1)); });
  };
  for (const int step : {1, 2})
    two.save(strategy, step, entry("model", model), entry("parts", rows(static_cast<float>(step))));
  damage_last_shard(2);
  Rows parts = rows(0);
  test::expect_error([&] { two.restore_step(strategy, 2, entry("parts", parts)); }, {"fails its checksum"});
  parts.expect(0);
  EXPECT_EQ(two.restore(strategy, entry("model", model)), 1) << "the damage is in an entry that none takes";

  two.save_in_background(strategy, 3, entry("parts", rows(3)));
  two.wait(strategy);
  EXPECT_THAT(two.steps(), ElementsAre(1, 2, 3));
  EXPECT_FALSE(fs::exists(two.path_of(3) / "damaged"));
  damage_last_shard(3);
  two.save(strategy, 4, entry("parts", rows(4)));
  EXPECT_THAT(two.steps(), ElementsAre(1, 2, 3, 4));
  strategy.wait_for_processes();
  two.save(strategy, 5, entry("parts", rows(5)));
  EXPECT_THAT(two.steps(), ElementsAre(4, 5));
}

TEST_F(Checkpoint, AProcessOpensOnlyItsOwnShardsAndTheFirst) {
  checkpoints.save(strategy, 1, entry("parts", rows(1)));
  const Rows parts = rows(0);
  const detail::CheckpointReader reader(detail::ProcessGroup(strategy), checkpoints.path_of(1), 1,
                                        detail::state_dict_of(strategy, entry("parts", parts)).leaves,
                                        detail::CheckpointReader::Verify::all);
  const std::string mapped = test::read_file("/proc/self/maps");
  for (int shard = 0; shard < test::replicas(); ++shard) {
    EXPECT_EQ(mapped.find("step-1/" + detail::shard_name(shard)) != std::string::npos,
              shard == 0 || detail::ProcessGroup(strategy).has_replica(shard));
  }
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
