// Generation: the transformers package's greedy tokens, sequences that end apart, and bad prompts.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "language.hpp"
#include "support/errors.hpp"

namespace {

using namespace weft;
using models::Tokens;
using test::expect_error, test::load_stored;

Tokens first_of(const auto& tensor, Index count) { return {tensor.data(), tensor.data() + count}; }

TEST(Generation, GivesThePackagesGreedyTokensUntilTheCacheIsFull) {
  const auto c = test::load_reference<test::LanguageCase>("gpt2_case");
  const auto model = load_stored<test::Gpt2>("gpt2");
  const auto generate = [&](const std::vector<Tokens>& prompts) { return models::generate<11>(model, prompts); };
  Tokens full = first_of(c.tokens, 5);
  full.insert(full.end(), c.greedy.data(), c.greedy.data() + 6);
  EXPECT_EQ(generate({first_of(c.tokens, 5), full}), (std::vector{first_of(c.greedy, 7), Tokens{c.greedy(6)}}));

  expect_error([&] { generate({{1}, Tokens(12)}); }, {"prompt 1 has 12 tokens", "room for 11"});
  expect_error([&] { generate({{1, 23}}); }, {"token 23 at position 1", "vocabulary of 23"});
  expect_error([&] { generate({{-1}}); }, {"token -1"});
  expect_error([&] { generate({{}}); }, {"prompt 0 is empty"});
}

struct Batched : testing::Test {
  std::vector<Tokens> generate(int replicas, const std::vector<Tokens>& given, const models::GenerateOptions& options) {
    Strategy<Cpu, Threads> strategy(replicas);
    return models::generate<40, 2>(strategy, strategy.replicate(model), given, options);
  }

  test::LanguageCase c = test::load_reference<test::LanguageCase>("llama_case");
  test::Llama model = load_stored<test::Llama>("llama");
  /// The third is longer than what one step reads.
  std::vector<Tokens> prompts{first_of(c.tokens, 5), {3}, Tokens(36, 9), first_of(c.labels, 21), {4, 4}};
};

TEST_F(Batched, SequencesEndApartAndDoNotDisturbEachOther) {
  std::vector<Tokens> streamed(prompts.size());
  const auto note = [&](std::size_t prompt, std::int32_t token) { streamed.at(prompt).push_back(token); };
  const auto answers = generate(2, prompts, {.max_tokens = 7, .on_token = note});
  EXPECT_EQ(answers, streamed);
  EXPECT_EQ(answers[0], first_of(c.greedy, 7));
  EXPECT_EQ(answers[2].size(), 5);

  const auto stopped = generate(1, prompts, {.max_tokens = 7, .stop = {answers[0][2]}});
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    const auto stop = std::find(answers[i].begin(), answers[i].end() - 1, answers[0][2]);
    EXPECT_EQ(stopped[i], Tokens(answers[i].begin(), stop + 1)) << i;
    // What was generated a token at a time is now read as a prompt.
    Tokens longer = prompts[i];
    longer.insert(longer.end(), answers[i].begin(), answers[i].end() - 1);
    EXPECT_EQ(generate(1, {longer}, {.max_tokens = 1})[0], Tokens{answers[i].back()}) << i;
  }
}

TEST_F(Batched, DrawsDependOnTheKeyAndThePromptsNumberAlone) {
  prompts.assign(5, {3});
  const auto draw = [&](int replicas, int seed) {
    return generate(replicas, prompts, {.max_tokens = 12, .sampling = {.temperature = 2.f}, .key = Key{seed}});
  };
  const auto answers = draw(1, 1);
  EXPECT_EQ(draw(3, 1), answers);
  EXPECT_NE(draw(1, 2), answers);
  EXPECT_NE(answers[0], answers[1]);
}

}  // namespace
