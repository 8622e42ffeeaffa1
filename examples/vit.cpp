// Trains a small Vision Transformer on Fashion-MNIST, in mixed precision if asked, and resumes where it was stopped.
#include <cstdint>
#include <cstdio>
#include <string>
#include <type_traits>
#include <weft/models.hpp>
#include <weft/train.hpp>

#include "support/backend.hpp"
#include "support/fashion_mnist_files.hpp"
#include "support/run_main.hpp"

using namespace weft;

// A precision is a type, so it is chosen when the program is built. `./dev run vit precision=half` sees to that.
using Precision = WEFT_EXAMPLE_PRECISION;

// `models::vit_tiny`, `vit_small` and `vit_base` are options of the same template.
constexpr models::VitOptions sizes{{64, 4, 256, nn::Activation::gelu_tanh}, 4, 28, 4, 1, 10, models::Readout::mean};
using Model = models::Vit<sizes>;
constexpr Index rows = 32;

struct Example {
  Tensor<std::uint8_t, 28, 28, 1> image;
  std::int32_t label;
};

struct Batch {
  Tensor<std::uint8_t, rows, 28, 28, 1> image;
  Tensor<std::int32_t, rows> label;
  Tensor<bool, rows> valid;
};

struct Optimizer {
  optim::AdamW<Model> adamw;
  optim::LossScale scaling;
};

constexpr auto logits_of = mixed_precision<Precision>([](const Model& model, const Batch& batch) {
  constexpr float mean = 73;  // Of the training set's pixels.
  constexpr float deviation = 90;
  return model((cast<float>(batch.image) - mean) / deviation);
});

constexpr auto loss_of = [](const Model& model, const Batch& batch) {
  return global_mean(nn::cross_entropy(logits_of(model, batch), batch.label), batch.valid);
};

constexpr auto train_step = compile(
    [](Model& model, auto& optimizer, const optim::Cosine& schedule, metrics::Mean& losses, const Batch& batch) {
      optimizer.adamw.learning_rate = schedule(optimizer.adamw.step);
      // Only half has so small a range that gradients need scaling.
      if constexpr (std::is_same_v<Precision, weft::half>) {
        const auto [loss, grads] = optimizer.scaling.value_and_grad(loss_of)(model, batch);
        losses.update(loss, optimizer.scaling.update(optimizer.adamw, model, grads));
      } else {
        const auto [loss, grads] = value_and_grad(loss_of)(model, batch);
        optimizer.adamw.update(model, grads);
        losses.update(loss);
      }
    });

constexpr auto test_step = compile([](const Model& model, metrics::Accuracy& accuracy, const Batch& batch) {
  accuracy.update(logits_of(model, batch), batch.label, batch.valid);
});

/// A split of the files as a dataset, which copies no image.
struct Examples {
  static constexpr bool concurrent_reads = true;

  const support::fashion_mnist::Split& split;

  Index size() const { return static_cast<Index>(split.size()); }
  Example operator[](Index i) const { return {decltype(Example::image)::view(split.image(i)), split.labels[i]}; }
};

struct Config {
  int replicas = support::default_replicas;
  std::string backend = support::backend_name;
  std::string precision = WEFT_EXAMPLE_PRECISION_NAME;
  int batch = 0;
  float learning_rate = 2e-3f;
  float weight_decay = 1e-2f;
  int warmup_steps = 100;
  int seed = 0;
  std::string data = support::fashion_mnist::default_folder();
  train::LoopOptions loop = {.epochs = 2};
};

void train_and_test(const Config& config) {
  const auto files = support::fashion_mnist::read(config.data);
  const Examples training{files.train};
  Strategy<support::Backend, support::Transport> strategy(config.replicas);

  const auto [weights_key, order_key] = random::split(Key{config.seed});
  const auto batches = [&, key = order_key](std::int64_t epoch, const DataPosition& start) {
    return strategy.distribute<Batch>(
        training, {.batch_size = config.batch, .shuffle = random::fold_in(key, epoch), .start = start});
  };
  const std::int64_t steps = config.loop.target(batches(0, {}).size());
  const auto schedule = strategy.replicate(optim::Cosine{config.learning_rate, steps, config.warmup_steps});
  auto model = strategy.replicate(nn::init<Model>(weights_key));
  auto optimizer = strategy.replicate(Optimizer{{config.learning_rate, config.weight_decay}, {}});
  auto losses = strategy.replicate(metrics::Mean{});

  const auto step = [&](const auto& batch) { strategy.run(train_step, model, optimizer, schedule, losses, batch); };
  const auto summarize = [&] {
    const train::Scalars summary{{"loss", losses->result()}, {"learning_rate", optimizer->adamw.learning_rate.item()}};
    strategy.reset(losses);
    return summary;
  };
  const auto evaluate = [&] {
    auto accuracy = strategy.local_variable(metrics::Accuracy{});
    for (const auto& batch : strategy.distribute<Batch>(Examples{files.test})) {
      strategy.run(test_step, model, accuracy, batch);
    }
    return train::Scalars{{"accuracy", strategy.read(accuracy).result()}};
  };

  const train::LoopResult result = train::fit(
      strategy, config.loop, train::Task{batches, step, summarize, evaluate}, train::entry("model", model),
      train::entry("optimizer", optimizer), train::entry("losses", losses), train::fixed("seed", config.seed),
      train::fixed("learning_rate", config.learning_rate), train::fixed("warmup_steps", config.warmup_steps));
  std::printf("steps=%jd skipped_steps=%jd ", std::intmax_t{result.step},
              std::intmax_t{optimizer->scaling.skipped_steps.item()});
  result.interrupted ? std::puts("interrupted=1")
                     : std::printf("test_accuracy=%.4f\n", result.evaluation.at("accuracy"));
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    Config config;
    train::Help help{
        "Trains a Vision Transformer on Fashion-MNIST.",
        {{"precision", "of the matrix products: float, half or bfloat16",
          train::fixed_when("built", "`./dev run vit precision=NAME` builds the one that it is given.")},
         {"batch", "examples in a step, at most 32 for each replica; 0 means that many", train::between(0, 1 << 13)},
         {"learning_rate", "at its peak, from which it falls along a cosine", train::between(0, 1)},
         {"weight_decay", "AdamW's, for the matrices", train::between(0, 10)},
         {"warmup_steps", "over which the learning rate rises", train::at_least(0)},
         {"seed", "of the weights and the order of examples", train::between(0, 1 << 30)},
         {"data", "the folder with the four IDX files", train::not_empty()}}};
    support::describe_job(help, config.replicas, "copies of the model, each with a thread, a process or a GPU");
    if (train::configure(config, argc, argv, help)) train_and_test(config);
  });
}
