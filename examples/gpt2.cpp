// Fine-tunes the published GPT-2 on a text: all its weights, or LoRA adapters.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <type_traits>
#include <vector>
#include <weft/pretrained.hpp>
#include <weft/train.hpp>

#include "support/backend.hpp"
#include "support/run_main.hpp"

using namespace weft;

// A precision and a rank are parts of types, so they are chosen when the program is built. `./dev run` sees to that.
using Precision = WEFT_EXAMPLE_PRECISION;
constexpr Index lora_rank = WEFT_EXAMPLE_LORA;
using Model = models::Gpt2<models::gpt2_small, float,
                           std::conditional_t<lora_rank == 0, nn::Unsplit, nn::LoraWeights<lora_rank>>>;

constexpr Index rows = 4;
constexpr Index length = 64;
using Text = TokenWindows<length>;

struct Batch {
  Tensor<std::int32_t, rows, length> tokens;
  Tensor<std::int32_t, rows, length> labels;
  Tensor<bool, rows> valid;
};

struct Optimizer {
  optim::AdamW<Model> adamw;
  optim::LossScale scaling;
};

/// The mean over each window.
constexpr auto losses_of = mixed_precision<Precision>([](const Model& model, const Batch& batch, const auto& mode) {
  return eval(mean<1>(nn::cross_entropy(model(batch.tokens, mode), batch.labels)));
});

constexpr auto train_step =
    compile([](Model& model, auto& optimizer, metrics::Mean& losses, const Key& key, const Batch& batch) {
      const nn::Training mode{random::fold_in(key, optimizer.adamw.step)};
      const auto loss_of = [&](const Model& own) { return global_mean(losses_of(own, batch, mode), batch.valid); };
      // Only half has so small a range that gradients need scaling.
      if constexpr (std::is_same_v<Precision, weft::half>) {
        const auto [loss, grads] = optimizer.scaling.value_and_grad(loss_of)(model);
        losses.update(loss, optimizer.scaling.update(optimizer.adamw, model, grads));
      } else {
        const auto [loss, grads] = value_and_grad(loss_of)(model);
        optimizer.adamw.update(model, grads);
        losses.update(loss);
      }
    });

constexpr auto test_step = compile([](const Model& model, metrics::Mean& losses, const Batch& batch) {
  losses.update(losses_of(model, batch, nn::Evaluation{}), batch.valid);
});

struct Config {
  int replicas = support::default_replicas;
  std::string backend = support::backend_name;
  std::string precision = WEFT_EXAMPLE_PRECISION_NAME;
  int lora = lora_rank;
  int batch = 0;
  float learning_rate = lora_rank == 0 ? 5e-5f : 1e-3f;
  int seed = 0;
  std::filesystem::path model;
  std::filesystem::path text;
  std::filesystem::path save;
  train::LoopOptions loop = {.steps = 20, .steps_per_loop = 1, .summary_interval = 5, .checkpoint_interval = 100};
};

void fine_tune(const Config& config) {
  const Text text(config.text, {.vocabulary = Model::vocabulary});
  if (!config.save.empty()) models::prepare_folder<Model>(config.save);
  Strategy<support::Backend, support::Transport> strategy(config.replicas);
  const auto [dropout_key, order_key] = random::split(Key{config.seed});
  auto model = strategy.replicate(models::load_pretrained<Model>(config.model));
  auto optimizer = strategy.replicate(Optimizer{{config.learning_rate}, {}});
  auto losses = strategy.replicate(metrics::Mean{});
  const auto key = strategy.replicate(dropout_key);

  // The same windows before and after, and without dropout, so that the two losses can be compared.
  std::vector<Text::Example> opening;
  for (Index i = 0; i < std::min<Index>(text.size(), 8); ++i) opening.push_back(text[i]);
  const auto loss_of_opening = [&] {
    auto mean = strategy.local_variable(metrics::Mean{});
    for (const auto& batch : strategy.distribute<Batch>(opening)) strategy.run(test_step, model, mean, batch);
    return strategy.read(mean).result();
  };
  const double first_loss = loss_of_opening();

  const auto batches = [&, order = order_key](std::int64_t epoch, const DataPosition& start) {
    return strategy.distribute<Batch>(
        text, {.batch_size = config.batch, .shuffle = random::fold_in(order, epoch), .start = start});
  };
  std::chrono::duration<double> spent{};
  double tokens = 0;
  const auto step = [&](const auto& batch) {
    const auto start = std::chrono::steady_clock::now();
    strategy.run(train_step, model, optimizer, losses, key, batch);
    const auto windows = strategy.run(compile([](const Batch& own) { return all_reduce<Sum>(sum(own.valid)); }), batch);
    tokens += static_cast<double>(windows->item() * length);
    spent += std::chrono::steady_clock::now() - start;
  };
  const auto summarize = [&] {
    const train::Scalars summary{{"loss", losses->result()}};
    strategy.reset(losses);
    return summary;
  };
  train::fit(strategy, config.loop, train::Task{batches, step, summarize}, train::entry("model", model),
             train::entry("optimizer", optimizer), train::entry("losses", losses), train::fixed("seed", config.seed));

  const double last_loss = loss_of_opening();
  if (!config.save.empty() && strategy.first_rank() == 0) models::save_pretrained(config.save, *model);
  std::printf("first_loss=%.4f last_loss=%.4f tokens_per_second=%.0f\n", first_loss, last_loss,
              tokens > 0 ? tokens / spent.count() : 0);
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    Config config;
    train::Help help{
        "Fine-tunes openai-community/gpt2 on a text.",
        {{"precision", "of the matrix products: float, half or bfloat16",
          train::fixed_when("built", "`./dev run gpt2 precision=NAME` builds the one that it is given.")},
         {"lora", "the rank of the adapters; 0 trains all the weights",
          train::fixed_when("built", "`./dev run gpt2 lora=RANK` builds the one that it is given.")},
         {"batch", "windows of 64 tokens in a step, at most 4 for each replica; 0 means that many",
          train::between(0, 1 << 10)},
         {"learning_rate", "AdamW's", train::between(0, 1)},
         {"seed", "of dropout and the order of the windows", train::between(0, 1 << 30)},
         {"model", "a folder with model.safetensors and tokenizer.json; by default `./dev run` downloads one"},
         {"text", "a .npy of tokens, or a text for `./dev run` to tokenize; by default the Apache License"},
         {"save", "a folder for the result, which the transformers package loads"}}};
    support::describe_job(help, config.replicas, "copies of the model, each with a thread, a process or a GPU");
    if (!train::configure(config, argc, argv, help)) return;
    if (config.model.empty() || config.text.empty())
      throw support::UsageError("weft: give model=FOLDER and text=FILE.npy, or let `./dev run gpt2` provide them.");
    fine_tune(config);
  });
}
