// Generation against the transformers package's greedy tokens, on a GPU.
#include <gtest/gtest.h>

#include "language.hpp"
#include "support/backend.hpp"

namespace {

using namespace weft;
using models::Tokens;

Tokens first_of(const auto& tensor, Index count) { return {tensor.data(), tensor.data() + count}; }

TEST(Generation, OnADeviceGivesThePackagesTokens) {
  const auto c = test::load_reference<test::LanguageCase>("llama_case");
  Strategy<test::Backend, test::Transport> strategy(1);
  const auto model = strategy.replicate(test::load_stored<test::Llama>("llama"));
  const auto answers = models::generate<12, 2>(strategy, model, {{1}, first_of(c.tokens, 5)}, {.max_tokens = 7});
  EXPECT_EQ(answers.at(1), first_of(c.greedy, 7));
}

}  // namespace
