// Trains the published bert-base-cased on masked text across replicas if asked, evaluates it, and gathers every logit.
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <numeric>
#include <string>
#include <utility>
#include <vector>
#include <weft/fully_sharded.hpp>
#include <weft/io.hpp>
#include <weft/models.hpp>
#include <weft/train/command_line.hpp>
#include <weft/train/progress.hpp>

#include "support/backend.hpp"
#include "support/masked_text.hpp"
#include "support/run_main.hpp"

using namespace weft;

using Model = models::Bert<models::bert_base_cased>;
using support::masked_text::length;

constexpr Index batch_rows = 2;
constexpr Index vocabulary = models::bert_base_cased.vocabulary;

struct Batch {
  Tensor<std::int32_t, batch_rows, length> tokens;
  Tensor<bool, batch_rows, length> real;
  Tensor<std::int32_t, batch_rows, length> labels;
  Tensor<bool, batch_rows> valid;
};

/// A sequence's scores are summed over its hidden tokens.
struct Outputs {
  Tensor<float, batch_rows, length, vocabulary> logits;
  Tensor<float, batch_rows> loss;
  Tensor<std::int32_t, batch_rows> correct;
  Tensor<std::int32_t, batch_rows> hidden;
};

constexpr auto evaluate = compile([](const Model& model, const Batch& batch) {
  const Tensor logits = model(batch.tokens, batch.real);
  const Tensor hidden = batch.labels >= 0;
  const Tensor losses = nn::cross_entropy(logits, maximum(batch.labels, 0));
  return Outputs{logits, sum<1>(where(hidden, losses, 0)), sum<1>(argmax<2>(logits) == batch.labels), sum<1>(hidden)};
});

constexpr std::int32_t mask_token = 103;
constexpr std::int32_t first_word = 106;  // The tokens before it are special, or unused.

/// As in BERT's pretraining, it picks 15% of the words. Of those it hides 80%, and swaps 10% for others.
constexpr auto loss_with_fresh_masks = [](const Model& model, const Batch& batch, const Key& step_key) {
  const Tensor words = where(batch.labels >= 0, batch.labels, batch.tokens);
  const auto keys = random::split<3>(random::fold_in(step_key, replica_index(words)));
  const Tensor lot = random::uniform<float, batch_rows, length>(keys[0]) / 0.15;
  const Tensor picked = (lot < 1) & (words >= first_word) & expand_dims<1>(batch.valid);
  const Tensor others = random::randint<std::int32_t, batch_rows, length>(keys[1], first_word, vocabulary);
  const Tensor tokens = where(picked & (lot < 0.9), where(lot < 0.8, mask_token, others), words);
  return global_mean(nn::cross_entropy(model(tokens, batch.real, nn::Training{keys[2]}), words), picked);
};

/// Adds in the order of the text, so the result does not depend on how it was shared among replicas.
template <class T>
double total(const Array<T>& values) {
  return std::accumulate(values.span().begin(), values.span().end(), 0.0);
}

struct Options {
  int replicas = support::default_replicas;
  std::string backend = support::backend_name;
  std::filesystem::path model;
  std::filesystem::path text;
  int sequences = 64;
  int train_steps = 0;
  float learning_rate = 2e-5f;
  std::filesystem::path logits;
};

/// The weights and AdamW's moments are sharded, since eight whole copies of them would take 10 GB.
Model trained(auto& strategy, Model model, const auto& sequences, const Options& options) {
  if (options.train_steps == 0) return model;
  FullySharded sharded(strategy, Model(std::move(model)), optim::AdamW<Model>{options.learning_rate});
  for (int epoch = 0, step = 0; step < options.train_steps; ++epoch) {
    for (const auto& batch : strategy.template distribute<Batch>(sequences, {.shuffle = Key{epoch}})) {
      const auto loss = sharded.step(loss_with_fresh_masks, batch, random::fold_in(Key{0}, ++step));
      std::printf("step %d: training loss %.4f\n", step, loss->item());
      std::fflush(stdout);
      if (step == options.train_steps) break;
    }
  }
  return sharded.unshard();
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    train::Help help{
        "Evaluates google-bert/bert-base-cased on text in which 15% of the tokens are masked.",
        {{"model", "a folder with model.safetensors and tokenizer.json; by default `./dev run` downloads one"},
         {"text",
          "a .npy from tools/mask_text.py, or UTF-8 for `./dev run` to tokenize; by default the Apache License"},
         {"sequences", "the most to evaluate; each has 15 MB of logits", train::at_least(1)},
         {"train_steps", "of AdamW on the same text with fresh masks, before the evaluation", train::at_least(0)},
         {"learning_rate", "of those steps", train::between(0, 1)},
         {"logits", "a .npy file to save them in"}}};
    support::describe_job(help, options.replicas, "copies of the model, each with a thread, a process or a GPU");
    if (!train::parse_command_line(options, argc, argv, help)) return;
    if (options.model.empty() || options.text.empty())
      throw support::UsageError("weft: give model=FOLDER and text=FILE.npy, or let `./dev run bert_mlm` provide them.");

    auto sequences = support::masked_text::read(options.text, vocabulary);
    if (std::ssize(sequences) > options.sequences) {
      std::printf("Taking the first %d of %zu sequences; sequences= sets that.\n", options.sequences, sequences.size());
      sequences.resize(options.sequences);
    }

    Strategy<support::Backend, support::Transport> strategy(options.replicas);
    const bool leads = strategy.first_rank() == 0;
    auto published = io::load_safetensors<Model>(options.model / "model.safetensors", models::bert_for_masked_lm());
    const auto model = strategy.replicate(trained(strategy, std::move(published), sequences, options));

    auto batches = strategy.distribute<Batch>(sequences);
    const NamedArrays all = [&] {
      train::Progress bar("evaluating", batches.size(), leads);
      const auto step = [&](const auto& batch) {
        auto outputs = strategy.run(evaluate, model, batch);
        bar.advance();
        return outputs;
      };
      return strategy.gather_for_metrics(batches, step, {.receiver = 0});
    }();
    if (!leads) return;

    const Array<float> logits = all.at<float>("logits");
    if (!options.logits.empty()) io::save_npy(options.logits, logits);
    const double hidden = total(all.at<std::int32_t>("hidden"));
    std::printf("Gathered logits of shape %s, with %.0f masked tokens.\n", to_string(logits.shape()).c_str(), hidden);
    std::printf("loss=%.6f accuracy=%.4f\n", total(all.at<float>("loss")) / hidden,
                total(all.at<std::int32_t>("correct")) / hidden);
  });
}
