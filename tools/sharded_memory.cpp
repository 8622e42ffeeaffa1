// Trains a transformer of 24 layers with AdamW on every MPI rank, mirrored or fully sharded, and prints the largest
// peak resident memory of any rank, with nothing subtracted. With a folder, it also saves a checkpoint there and
// restores it. WEFT_DEPTH is 24, or less for a build that only checks this file.
#include <cstdint>
#include <cstdio>
#include <string>
#include <weft/models.hpp>
#include <weft/mpi.hpp>
#include <weft/sharding.hpp>
#include <weft/train.hpp>

#include "tests/support/process_memory.hpp"

using namespace weft;

using Model = models::Gpt2<models::gpt2_of(512, 8, WEFT_DEPTH, 1024, 32)>;
using Optimizer = optim::AdamW<Model>;
using Tokens = Tensor<std::int32_t, 1, 32>;
using Ranks = Strategy<Cpu, Mpi>;

constexpr LayoutMap layouts = fully_sharded("data");

constexpr auto train_step = compile([](Model& model, Optimizer& adam, const Tokens& text) {
  const auto loss_of = [&](const Model& m) { return global_mean(nn::cross_entropy(m(text), roll<1, -1>(text))); };
  const auto [loss, gradients] = value_and_grad(loss_of)(model);
  adam.update(model, optim::clip_by_global_norm(gradients, 1));
  return loss;
});

constexpr auto make_model = [](const Key& key) { return nn::init<Model>(key); };
constexpr auto make_optimizer = [] { return Optimizer{.learning_rate = 1e-4f}; };

constexpr Index weight_bytes() {
  Index bytes = 0;
  const Model model{};
  for_each_leaf([&]<class Leaf>(const Leaf& /*leaf*/) { bytes += Leaf::size() * Index{sizeof(float)}; }, model);
  return bytes;
}

struct Options {
  bool sharded = true;
  int steps = 4;
  std::string folder;
};

void train_and_report(Ranks& ranks, auto model, auto adam, const Options& options) {
  const auto text = ranks.distribute_values([](int rank) { return eval(iota<std::int32_t, 1, 32>() * 7 + rank); });
  const float first = ranks.run(train_step, model, adam, text)->item();
  if (!options.folder.empty()) {
    const train::Checkpoints checkpoints(options.folder);
    checkpoints.save(ranks, 1, train::entry("model", model), train::entry("optimizer", adam));
    checkpoints.restore(ranks, train::entry("model", model), train::entry("optimizer", adam));
  }
  float last = first;
  for (int i = 1; i < options.steps; ++i) last = ranks.run(train_step, model, adam, text)->item();

  const auto peaks =
      ranks.distribute_values([](int /*rank*/) { return Tensor<std::int64_t>(test::process_bytes("VmHWM:")); });
  const auto peak = static_cast<double>(ranks.reduce<Max>(peaks).item());
  constexpr auto weights = static_cast<double>(weight_bytes());
  if (ranks.first_rank() > 0) return;
  std::printf("ranks=%d sharded=%d first_loss=%.4f last_loss=%.4f weights_mb=%.0f peak_mb=%.0f\n", ranks.replicas(),
              int{options.sharded}, first, last, weights * 1e-6, peak * 1e-6);
}

int main(int argc, char** argv) {
  try {
    Options options;
    if (!train::parse_command_line(options, argc, argv)) return 0;
    Ranks ranks;
    if (options.sharded) {
      train_and_report(ranks, make_sharded<layouts>(ranks, make_model, Key{0}),
                       make_sharded<layouts>(ranks, make_optimizer), options);
    } else {
      auto model = ranks.replicate(make_model(Key{0}));
      train_and_report(ranks, std::move(model), ranks.replicate(make_optimizer()), options);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
