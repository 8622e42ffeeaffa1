// Trains a small language model with its layers split over a mesh of data x model, and compares it with the same
// model on one replica.
#include <array>
#include <cstdio>
#include <string>
#include <vector>
#include <weft/sharding.hpp>
#include <weft/train/command_line.hpp>

#include "support/backend.hpp"
#include "support/run_main.hpp"
#include "support/sentence.hpp"

using namespace weft;
using namespace support::sentence;

constexpr Index width = 32;
using ModelAxis = Axis<"model", 2>;

/// Predicts each next character. The output layer is tied to the embedding.
template <class Words, class Projections>
struct Transformer {
  Words words;
  nn::Embedding<length, width> positions;
  std::array<nn::TransformerBlock<nn::BlockOptions{width, 4}, float, Projections>, 2> blocks;
  nn::LayerNorm<width> norm;

  constexpr auto operator()(const auto& text) const {
    return words.attend(norm(nn::through(blocks, words(text) + positions.weight, nn::causal_mask<length>())));
  }
};

using Whole = Transformer<nn::Embedding<characters, width>, nn::Unsplit>;
using Split = Transformer<nn::ParallelEmbedding<characters, width, ModelAxis>, nn::TensorParallel<ModelAxis>>;
constexpr LayoutMap layouts = nn::block_layouts("model") + LayoutMap{{"words.weight", {"model"}}};

constexpr auto losses_of(const Whole& model, const Batch& batch) {
  return nn::cross_entropy(model(batch.text), batch.next);
}
constexpr auto losses_of(const Split& model, const Batch& batch) {
  return nn::parallel_cross_entropy<ModelAxis>(model(batch.text), batch.next);
}

constexpr auto train_step = compile([]<class Model>(Model& model, optim::Sgd<Model>& sgd, const Batch& batch) {
  const auto [loss, grads] =
      value_and_grad([&](const Model& m) { return global_mean(losses_of(m, batch), batch.valid); })(model);
  sgd.update(model, optim::clip_by_global_norm(grads, 1));
  return loss;
});

constexpr auto make_model = [](const Key& key) { return nn::init<Split>(key); };

template <class Model>
constexpr auto make_optimizer = [] { return optim::Sgd<Model>{0.05f, 0.5f}; };

struct Options {
  int replicas = 4;
  std::string backend = support::backend_name;
  int steps = 20;
  int seed = 0;
};

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    train::Help help{
        "Trains a transformer that is split over a mesh, and compares it with an unsharded run.",
        {{"steps", "of SGD", train::between(1, 10'000)}, {"seed", "of the weights", train::between(0, 1 << 30)}}};
    support::describe_job(help, options.replicas, "a multiple of 2, which is the size of the model axis");
    if (!train::parse_command_line(options, argc, argv, help)) return;
    const std::vector<Example> examples = examples_for(options.steps);

    Strategy<support::Backend, support::Transport, Mesh<Axis<"data">, ModelAxis>> strategy(options.replicas);
    auto model = make_sharded<layouts>(strategy, make_model, Key{options.seed});
    auto sgd = make_sharded<layouts>(strategy, make_optimizer<Split>);
    std::vector<float> losses;
    for (const auto& batch : strategy.distribute<Batch>(examples, {.batch_size = batch_rows})) {
      losses.push_back(strategy.run(train_step, model, sgd, batch)->item());
    }

    const Whole initial = nn::init<Whole>(Key{options.seed});
    Whole reference = initial;
    auto reference_sgd = make_optimizer<Whole>();
    for (int step = 0; step < options.steps; ++step) train_step(reference, reference_sgd, whole_batch(examples, step));

    const Split trained = unshard(strategy, model);
    std::printf(
        "first_loss=%.4f last_loss=%.4f weight_bytes_per_replica=%td max_weight_change=%.3g max_weight_error=%.3g\n",
        losses.front(), losses.back(), model.bytes_per_replica(), largest_difference(trained, initial),
        largest_difference(trained, reference));
  });
}
