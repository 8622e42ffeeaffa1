// Trains a small GPT-2 on a mesh of data x model x stage, and compares it with the same model on one replica. The model
// is made of ordinary layers: a layout map says where its weights are, and the compiler places the collectives.
#include <cstdio>
#include <string>
#include <tuple>
#include <vector>
#include <weft/models.hpp>
#include <weft/sharding.hpp>
#include <weft/train/command_line.hpp>

#include "support/backend.hpp"
#include "support/run_main.hpp"
#include "support/sentence.hpp"

using namespace weft;
using namespace support::sentence;

using Model = models::Gpt2<models::gpt2_of(32, 4, 4, characters, length)>;
using Optimizer = optim::AdamW<Model>;

using Stages = Axis<"stage", 2>;
using Grid = Mesh<Axis<"data">, Axis<"model", 2>, Stages>;
constexpr Index micro_batches = 4;

constexpr LayoutMap layouts = nn::block_layouts("model") + LayoutMap{{"words.weight", {"model"}}} +
                              pipeline_stages("blocks", "stage") + fully_sharded("data");

/// The losses of a batch's rows, averaged as if its spare rows had losses of 0.
constexpr auto padded_loss(const Model& model, const auto& text, const auto& next, const auto& valid) {
  return global_mean(where(expand_dims<-1>(valid), nn::cross_entropy(model(text), next), 0));
}

struct OnOneReplica {
  constexpr auto operator()(const Model& model, const Batch& batch) const {
    return padded_loss(model, batch.text, batch.next, batch.valid);
  }
};

struct InStages {
  constexpr auto operator()(const Model& model, const Batch& batch) const {
    const std::tuple parts(reshape<micro_batches, -1, length>(batch.text),
                           reshape<micro_batches, -1, length>(batch.next), reshape<micro_batches, -1>(batch.valid));
    const auto loss_of = [&](const auto& part) {
      return padded_loss(model, std::get<0>(part), std::get<1>(part), std::get<2>(part));
    };
    return pipelined<Stages>(loss_of, parts);
  }
};

template <class Loss>
constexpr auto train_step = compile([](Model& model, Optimizer& adam, const Batch& batch) {
  const auto mean_loss = [&](const Model& m) { return Loss{}(m, batch) / global_mean(cast<float>(batch.valid)); };
  const auto [loss, gradients] = value_and_grad(mean_loss)(model);
  adam.update(model, optim::clip_by_global_norm(gradients, 1));
  return loss;
});

constexpr auto make_model = [](const Key& key) { return nn::init<Model>(key); };
// The keys' biases have a gradient of 0 but for rounding, which a smaller epsilon would turn into whole steps.
constexpr auto make_optimizer = [] { return Optimizer{.learning_rate = 3e-3f, .epsilon = 1e-5f}; };

struct Options {
  int replicas = 8;
  std::string backend = support::backend_name;
  int steps = 20;
  int seed = 0;
  bool explain = false;
};

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    train::Help help{"Trains a GPT-2 that is split over data, model and stages, and compares it with an unsharded run.",
                     {{"steps", "of AdamW", train::between(1, 10'000)},
                      {"seed", "of the weights", train::between(0, 1 << 30)},
                      {"explain", "prints the plan of the step"}}};
    support::describe_job(help, options.replicas, "a multiple of 4: the model axis times the stages");
    if (!train::parse_command_line(options, argc, argv, help)) return;
    const std::vector<Example> examples = examples_for(options.steps);

    Strategy<support::Backend, support::Transport, Grid> strategy(options.replicas);
    auto model = make_sharded<layouts>(strategy, make_model, Key{options.seed});
    auto adam = make_sharded<layouts>(strategy, make_optimizer);
    std::vector<float> losses;
    for (const auto& batch : strategy.distribute<Batch>(examples, {.batch_size = batch_rows})) {
      if (options.explain && losses.empty())
        std::puts(strategy.explain(train_step<InStages>, model, adam, batch).text().c_str());
      losses.push_back(strategy.run(train_step<InStages>, model, adam, batch)->item());
    }

    const Model initial = make_model(Key{options.seed});
    Model reference = initial;
    Optimizer reference_adam = make_optimizer();
    for (int step = 0; step < options.steps; ++step)
      train_step<OnOneReplica>(reference, reference_adam, whole_batch(examples, step));

    const Model trained = unshard(strategy, model);
    std::printf(
        "first_loss=%.4f last_loss=%.4f weight_bytes_per_replica=%td max_weight_change=%.3g max_weight_error=%.3g\n",
        losses.front(), losses.back(), model.bytes_per_replica(), largest_difference(trained, initial),
        largest_difference(trained, reference));
  });
}
