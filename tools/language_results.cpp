// Writes what a published language model computes, which parity.py compares with the transformers package.
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <weft/pretrained.hpp>

#include "examples/support/run_main.hpp"

using namespace weft;

// WEFT_MODEL names one of these.
template <class Projections>
using Gpt2 = models::Gpt2<models::gpt2_small, float, Projections>;
template <class Projections>
using SmolLm2 = models::Llama<models::smollm2_135m, float, Projections>;

using Model = WEFT_MODEL<nn::Unsplit>;
using Path = std::filesystem::path;

constexpr Index steps = 5;
constexpr Index prompt_length = 45;
constexpr Index greedy_tokens = 32;
using Window = Tensor<std::int32_t, 1, 256>;

struct Results {
  Tensor<float, 1, Window::size(), Model::vocabulary> logits;
  Tensor<std::int32_t, greedy_tokens> greedy;
  Tensor<float, steps> losses;
  double float_loss = 0;  ///< This and the next two are means over the whole text.
  double bfloat16_loss = 0;
  double int8_loss = 0;
};

/// The loss and the logits of a window.
constexpr auto score = [](const auto& model, const auto& window) {
  const Tensor logits = model(expand_dims<0>(window.tokens));
  return std::pair(eval(mean(nn::cross_entropy(logits, expand_dims<0>(window.labels)))), logits);
};

constexpr auto train_step = compile([](Model& model, optim::AdamW<Model>& adamw, const auto& window) {
  const auto [scores, gradients] = value_and_grad(score)(model, window);
  adamw.update(model, gradients);
  return scores.first;
});

double mean_loss(const auto& model, const auto& text) {
  double total = 0;
  for (Index i = 0; i < text.size(); ++i) total += compile(score)(model, text[i]).first.item();
  return total / static_cast<double>(text.size());
}

void write_results(const Path& folder, const Path& tokens, const Path& out) {
  const TokenWindows<Window::size()> text(tokens);
  Results results;
  results.int8_loss = mean_loss(models::load_pretrained<WEFT_MODEL<nn::FrozenWeights<std::int8_t>>>(folder), text);
  results.bfloat16_loss = mean_loss(models::load_pretrained<WEFT_MODEL<nn::FrozenWeights<bfloat16>>>(folder), text);
  auto model = models::load_pretrained<Model>(folder);
  results.float_loss = mean_loss(model, text);

  const auto first = text[0];
  results.logits = compile(score)(model, first).second;
  const models::Tokens prompt(first.tokens.data(), first.tokens.data() + prompt_length);
  const auto answers = models::generate<128>(model, {prompt}, {.max_tokens = greedy_tokens});
  results.greedy = decltype(results.greedy)::view(answers[0].data());

  optim::AdamW<Model> adamw{.learning_rate = 1e-4f};
  for (Index step = 0; step < steps; ++step) results.losses(step) = train_step(model, adamw, text[step % 2]).item();
  models::save_pretrained(out, model);
  io::save_safetensors(out / "results.safetensors", results);
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    if (argc != 4) throw std::runtime_error(std::string("usage: ") + argv[0] + " MODEL_FOLDER TOKENS.npy OUT_FOLDER");
    write_results(argv[1], argv[2], argv[3]);
  });
}
