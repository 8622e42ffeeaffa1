// Prints the answer of the published SmolLM2-135M-Instruct to a prompt, as it comes.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>
#include <weft/pretrained.hpp>
#include <weft/train/command_line.hpp>

#include "support/backend.hpp"
#include "support/run_main.hpp"
#include "support/vocabulary.hpp"

using namespace weft;

// How the weights are stored is a type, so it is chosen when the program is built. `./dev run` sees to that.
using Model = models::Llama<models::smollm2_135m, float, nn::FrozenWeights<WEFT_EXAMPLE_WEIGHTS>>;

constexpr Index capacity = 2048;
constexpr std::int32_t end_of_turn = 2;

struct Options {
  int replicas = 1;
  std::string backend = support::backend_name;
  std::string weights = WEFT_EXAMPLE_WEIGHTS_NAME;
  std::string prompt = "What is the capital of France?";
  int max_tokens = 256;
  float temperature = 0;
  int top_k = 0;
  float top_p = 1;
  int seed = 0;
  std::filesystem::path model;
  std::filesystem::path tokens;
};

void answer(const Options& options) {
  const auto read = io::load_npy<Array<std::int32_t>>(options.tokens);
  const std::vector prompts(options.replicas, models::Tokens(read.span().begin(), read.span().end()));
  models::GenerateOptions how{.max_tokens = options.max_tokens,
                              .stop = {end_of_turn},
                              .sampling = {options.temperature, options.top_k, options.top_p},
                              .key = Key{options.seed}};
  models::check_prompts<Model, capacity>(prompts, how);
  support::Vocabulary vocabulary(options.model / "tokenizer.json");
  Strategy<support::Backend, support::Transport> strategy(options.replicas);
  const auto model = strategy.replicate(models::load_pretrained<Model>(options.model));

  // The first token of each answer waits for the prompt, and so is not timed.
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now(), end;
  int made = 0;
  how.on_token = [&](std::size_t prompt, std::int32_t token) {
    if (prompt == 0) vocabulary.print(token);
    if (made == options.replicas) start = end;
    end = Clock::now();
    ++made;
  };
  const std::vector<models::Tokens> answers = models::generate<capacity>(strategy, model, prompts, how);
  vocabulary.end_line();
  for (std::size_t replica = 1; replica < answers.size(); ++replica) {
    std::printf("\nReplica %zu:\n", replica);
    for (const std::int32_t token : answers[replica]) vocabulary.print(token);
    vocabulary.end_line();
  }
  const int timed = made > options.replicas ? made - options.replicas : made;
  std::printf("prompt_tokens=%zu new_tokens=%d tokens_per_second=%.1f\n", prompts[0].size(), made,
              timed / std::chrono::duration<double>(end - start).count());
}

int main(int argc, char** argv) {
  return support::run_main([&] {
    Options options;
    train::Help help{
        "Prints the answer of HuggingFaceTB/SmolLM2-135M-Instruct to a prompt.",
        {{"weights", "how they are stored: float, bfloat16 or int8",
          train::fixed_when("built", "`./dev run generate weights=NAME` builds the one that it is given.")},
         {"prompt", "what to ask, which `./dev run` tokenizes", train::not_empty()},
         {"max_tokens", "the most in an answer; with the prompt there is room for 2,048", train::at_least(1)},
         {"temperature", "0 takes the most likely token, and 1 draws from the model's own odds",
          train::between(0, 100)},
         {"top_k", "draws among so many of the most likely tokens; 0 means all", train::at_least(0)},
         {"top_p", "draws among the fewest tokens that have this much probability", train::between(1e-6, 1)},
         {"seed", "of the draws", train::between(0, 1 << 30)},
         {"model", "a folder with model.safetensors and tokenizer.json; by default `./dev run` downloads one"},
         {"tokens", "a .npy from tools/tokenize_text.py, in place of the prompt"}}};
    support::describe_job(help, options.replicas, "copies of the model, each of which gives an answer of its own");
    if (!train::parse_command_line(options, argc, argv, help)) return;
    if (options.model.empty() || options.tokens.empty())
      throw support::UsageError(
          "weft: give model=FOLDER and tokens=FILE.npy, or let `./dev run generate` provide them.");
    answer(options);
  });
}
