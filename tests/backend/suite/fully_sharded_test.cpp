// Fully sharded training against the mirrored kind: the weights, the memory, and checkpoints between the two.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <string>
#include <vector>
#include <weft/fully_sharded.hpp>
#include <weft/io.hpp>
#include <weft/train/checkpoints.hpp>

#include "support/backend.hpp"
#include "support/errors.hpp"

namespace {

using namespace weft;
using train::entry;

/// Counts what one replica allocates: tensors, shards and the workspace.
class Meter final : public detail::Memory {
 public:
  void reset(const Memory& real) {
    real_ = &real;
    peak = held;
  }
  void* allocate(std::size_t bytes) const override {
    ++allocations;
    peak = std::max(peak, held += bytes);
    return sizes_.emplace(real_->allocate(bytes), bytes).first->first;
  }
  void deallocate(void* data) const noexcept override {
    held -= sizes_.extract(data).mapped();
    real_->deallocate(data);
  }
  void copy(void* to, const void* from, std::size_t bytes) const override { real_->copy(to, from, bytes); }
  std::string name() const override { return "metered memory"; }

  mutable std::size_t held = 0;
  mutable std::size_t peak = 0;
  mutable int allocations = 0;

 private:
  const Memory* real_ = nullptr;
  mutable std::map<void*, std::size_t> sizes_;
};
std::array<Meter, 4> meters;

class Metered : public test::Backend {
 public:
  Metered() = default;
  explicit Metered(const Seat& seat) : test::Backend(seat), meter_(&meters.at(seat.local)) {
    meter_->reset(test::Backend::memory());
  }
  const detail::Memory& memory() const { return *meter_; }

  /// The real workspace is the back end's own, so a twin of it is counted.
  template <class Program>
  void execute(void* const* bindings) {
    twin_.reserve(detail::plan_of<Program>.main.workspace_bytes, *meter_);
    test::Backend::execute<Program>(bindings);
  }

 private:
  Meter* meter_ = nullptr;
  detail::Workspace twin_;
};
using Replicas = Strategy<Metered, test::Transport>;

/// No size divides by 3, by 4 or into rows.
struct Model {
  Frozen<Tensor<float, 97>> offset;
  nn::Linear<97, 101> hidden;
  nn::Linear<101, 97> head;
  Tensor<float> gain;
  Tensor<std::int32_t> calls;
};
using Adam = optim::AdamW<Model>;

struct Example {
  Tensor<float, 97> input;
};
struct Batch {
  Tensor<float, 8, 97> input;
  Tensor<bool, 8> valid;
};

constexpr auto error_of = [](const Model& model, const Batch& batch) {
  const Tensor output = model.head(tanh(model.hidden(batch.input + *model.offset))) * model.gain;
  return global_mean(square(output - batch.input), batch.valid);
};
/// Its penalty reads no batch, and must count once on any number of replicas.
constexpr auto loss_of = [](Model& model, const Batch& batch) {
  model.calls += 1;
  return error_of(model, batch) + 0.1f * square(model.gain);
};

constexpr float limit = 0.2f;
constexpr auto mirrored_step = compile([](Model& model, Adam& adam, const optim::Warmup& rate, const Batch& batch) {
  auto [loss, gradients] = value_and_grad(loss_of)(model, batch);
  adam.learning_rate = rate(adam.step);
  adam.update(model, optim::clip_by_global_norm(gradients, limit));
  return std::pair(loss, optim::global_norm(gradients));
});

template <class Tree>
Tree wavy(float phase, float amplitude) {
  Tree tree{};
  const auto fill = [&]<class Leaf>(Leaf& leaf) {
    for (Index i = 0; i < Leaf::size(); ++i) {
      leaf.data()[i] = static_cast<typename Leaf::value_type>(amplitude * std::sin(phase += 1 + float(i % 7)));
    }
  };
  for_each_leaf(fill, tree);
  return tree;
}

Model initial_model() {
  auto model = wavy<Model>(0, 0.1f);
  model.gain = 1.f;
  return model;
}

Adam initial_adam() {
  Adam adam;
  adam.weight_decay = 0.5f;
  adam.epsilon = 1e-5f;
  adam.decay_only([](std::string_view path, const Shape&) { return path == "hidden.weight" || path == "head.bias"; });
  return adam;
}

template <class Tree>
double distance(const Tree& a, const Tree& b) {
  double largest = 0;
  const auto compare = [&]<class Leaf>(const Leaf& x, const Leaf& y) {
    for (Index i = 0; i < Leaf::size(); ++i) {
      const double gap = std::abs(double(x.data()[i]) - double(y.data()[i]));
      largest = std::isnan(gap) ? std::numeric_limits<double>::infinity() : std::max(largest, gap);
    }
  };
  for_each_leaf(compare, a, b);
  return largest;
}

struct FullSharding : testing::Test {
  FullSharding() {
    for (int i = 0; i < 7; ++i) examples.push_back(wavy<Example>(float(i), 1));
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  auto batch_on(Replicas& strategy) const { return strategy.distribute<Batch>(examples)[0]; }

  /// Returns the last loss and norm.
  std::pair<float, float> train(auto& sharded, const auto& batch, int steps) const {
    std::pair<float, float> last;
    for (int step = 0; step < steps; ++step) {
      last.first = sharded.backward(loss_of, batch)->item();
      last.second = sharded.clip_by_global_norm(limit)->item();
      sharded.set_learning_rate(rate);
      sharded.update();
    }
    return last;
  }

  struct Outcome {
    Model model;
    Adam adam;
    float loss = 0;
    float norm = 0;
    std::size_t state_bytes = 0;
    std::size_t peak_bytes = 0;
  };

  Outcome mirrored(int replicas, int steps) const {
    Replicas strategy(replicas);
    auto model = strategy.replicate(initial_model());
    auto adam = strategy.replicate(initial_adam());
    Outcome outcome;
    outcome.state_bytes = meters[0].held;
    const auto batch = batch_on(strategy);
    for (int step = 0; step < steps; ++step) {
      const auto [loss, norm] = strategy.run(mirrored_step, model, adam, rate, batch);
      outcome.loss = loss->item();
      outcome.norm = norm->item();
    }
    outcome.peak_bytes = meters[0].peak;
    outcome.model = to(host, *model);
    outcome.adam = to(host, *adam);
    return outcome;
  }

  std::vector<Example> examples;
  const optim::Warmup rate{0.01f, 3};
  const std::filesystem::path folder = testing::TempDir() + "weft-fully-sharded-" + std::to_string(::getpid());
};

TEST_F(FullSharding, ReachesTheWeightsOfTheMirroredRun) {
  const Outcome expected = mirrored(4, 5);
  ASSERT_GT(distance(expected.model.hidden, initial_model().hidden), 1e-2);
  ASSERT_GT(expected.norm, limit);
  for (const int replicas : {1, 3, 4}) {
    Replicas strategy(replicas);
    FullySharded sharded(strategy, initial_model(), initial_adam());
    const auto [loss, norm] = train(sharded, batch_on(strategy), 5);
    EXPECT_NEAR(loss, expected.loss, 1e-5);
    EXPECT_NEAR(norm, expected.norm, 1e-5);
    const Model model = sharded.unshard();
    EXPECT_LT(distance(model, expected.model), 1e-5) << replicas;
    EXPECT_EQ(distance(model.offset, initial_model().offset), 0);
    EXPECT_EQ(model.calls.item(), 5);
    EXPECT_EQ(sharded.settings()->step.item(), 5);
    RecordProperty("weight_error_on_" + std::to_string(replicas),
                   testing::PrintToString(distance(model, expected.model)));
  }
}

TEST_F(FullSharding, HoldsUnderAThirdOfTheStateAndPeaksLowerAndAllocatesOnce) {
  const Outcome expected = mirrored(4, 2);
  Replicas strategy(4);
  FullySharded sharded(strategy, initial_model(), initial_adam());
  std::size_t state_bytes = 0;
  for (const Meter& meter : meters) state_bytes = std::max(state_bytes, meter.held);
  EXPECT_LE(state_bytes, expected.state_bytes * 3 / 10);

  const auto batch = batch_on(strategy);
  train(sharded, batch, 1);
  const int allocations = meters[0].allocations;
  train(sharded, batch, 3);
  EXPECT_EQ(meters[0].allocations, allocations);
  std::size_t peak_bytes = 0;
  for (const Meter& meter : meters) peak_bytes = std::max(peak_bytes, meter.peak);
  EXPECT_LT(peak_bytes, expected.peak_bytes);
  RecordProperty("state_bytes", detail::text(state_bytes, " of ", expected.state_bytes));
  RecordProperty("peak_bytes", detail::text(peak_bytes, " of ", expected.peak_bytes));
}

TEST_F(FullSharding, EvaluatesBetweenBackwardAndUpdate) {
  Replicas strategy(3);
  FullySharded sharded(strategy, initial_model(), initial_adam());
  const auto batch = batch_on(strategy);
  const float loss = sharded.backward(loss_of, batch)->item();
  EXPECT_NEAR(sharded.run(compile(error_of), batch)->item(), loss - 0.1f, 1e-6);
  sharded.clip_by_global_norm(limit);
  sharded.set_learning_rate(0.01 / 3);
  sharded.update();
  EXPECT_LT(distance(sharded.unshard(), mirrored(1, 1).model), 1e-5);
}

TEST_F(FullSharding, AccumulatesGradientsAndStartsFromShardedValues) {
  static constexpr LayoutMap layouts = fully_sharded("data");
  Replicas strategy(3);
  const auto batch = batch_on(strategy);
  FullySharded sharded(strategy, initial_model(), initial_adam());
  sharded.backward(loss_of, batch);
  const float once = sharded.clip_by_global_norm(1e9f)->item();
  sharded.accumulate(loss_of, batch);
  EXPECT_FLOAT_EQ(sharded.clip_by_global_norm(1e9f)->item(), 2 * once);
  sharded.discard_gradient();
  sharded.accumulate(loss_of, batch);
  EXPECT_FLOAT_EQ(sharded.clip_by_global_norm(1e9f)->item(), once);

  FullySharded taken(strategy, shard<layouts>(strategy, initial_model()), shard<layouts>(strategy, initial_adam()));
  EXPECT_EQ(distance(taken.unshard(), initial_model()), 0);
}

TEST_F(FullSharding, SkipsAStepThatOverflowsInHalfPrecision) {
  static constexpr auto in_half = mixed_precision<half>(error_of);
  Replicas strategy(3);
  FullySharded sharded(strategy, initial_model(), initial_adam());
  const auto batch = batch_on(strategy);
  optim::LossScale too_large;
  too_large.scale = optim::LossScale::largest;
  auto scaling = strategy.replicate(too_large);

  int skipped = 0;
  for (; skipped < 24; ++skipped) {
    EXPECT_EQ(distance(sharded.unshard(), initial_model()), 0);
    sharded.backward(scaling, in_half, batch);
    if (sharded.update(scaling)->item()) break;
  }
  EXPECT_GT(skipped, 0);
  EXPECT_EQ(scaling->skipped_steps.item(), skipped);
  EXPECT_EQ(scaling->scale.item(), std::ldexp(optim::LossScale::largest, -skipped));
  EXPECT_EQ(sharded.settings()->step.item(), 1);
  EXPECT_LT(sharded.step(scaling, in_half, batch)->item(), mirrored(1, 1).loss - 0.1f);
}

TEST_F(FullSharding, RestoresOnOtherReplicasAndToAndFromUnshardedTrees) {
  const Outcome early = mirrored(1, 2);
  const Outcome late = mirrored(1, 4);
  const train::Checkpoints checkpoints(folder);
  checkpoints.save(2, entry("model", early.model), entry("optimizer", early.adam));
  for (const int replicas : {4, 3}) {
    Replicas strategy(replicas);
    FullySharded sharded(strategy, Model{}, Adam{});
    const auto step =
        checkpoints.restore(strategy, entry("model", sharded.model()), entry("optimizer", sharded.optimizer()));
    train(sharded, batch_on(strategy), 1);
    checkpoints.save(strategy, step.value_or(0) + 1, entry("model", sharded.model()),
                     entry("optimizer", sharded.optimizer()));
  }
  EXPECT_TRUE(std::filesystem::exists(checkpoints.path_of(4) / "shard-2.safetensors"));

  Model model;
  Adam adam;
  EXPECT_EQ(checkpoints.restore(entry("model", model), entry("optimizer", adam)), 4);
  EXPECT_LT(distance(model, late.model), 1e-5);
  EXPECT_LT(distance(adam, late.adam), 1e-6);
}

TEST_F(FullSharding, LoadsAFileOverWeightsThatHaveDiverged) {
  std::filesystem::create_directories(folder);
  io::save_safetensors(folder / "model.safetensors", initial_model());
  Replicas strategy(4);
  FullySharded sharded(strategy, initial_model(), initial_adam());
  const auto batch = batch_on(strategy);
  const float norm = train(sharded, batch, 1).second;
  sharded.set_learning_rate(std::numeric_limits<float>::quiet_NaN());
  sharded.step(loss_of, batch);

  io::load_safetensors(folder / "model.safetensors", sharded.model());
  EXPECT_EQ(distance(sharded.unshard(), initial_model()), 0);
  EXPECT_EQ(train(sharded, batch, 1).second, norm) << "the padding, which is still NaN, must not count";
}

TEST_F(FullSharding, RefusesCallsOutOfOrder) {
  Replicas strategy(2);
  FullySharded sharded(strategy, initial_model(), initial_adam());
  test::expect_error([&] { sharded.clip_by_global_norm(1); }, {"clip_by_global_norm needs a gradient"});
  sharded.backward(loss_of, batch_on(strategy));
  test::expect_error([&] { sharded.clip_by_global_norm(0); }, {"must be above 0"});
  test::expect_error([&] { sharded.backward(loss_of, batch_on(strategy)); }, {"would replace a gradient"});
  sharded.discard_gradient();
  sharded.backward(loss_of, batch_on(strategy));
  sharded.update();
  test::expect_error([&] { sharded.update(); }, {"update needs a gradient"});
}

}  // namespace
