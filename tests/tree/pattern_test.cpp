// Patterns for paths.
#include "weft/tree/pattern.hpp"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <string_view>

namespace {

using weft::detail::matches_pattern;
using Parts = std::array<std::string_view, 3>;

TEST(Pattern, AStarTakesOneCharacterOrMore) {
  EXPECT_TRUE(matches_pattern("head.*", "head.w"));
  EXPECT_TRUE(matches_pattern("**", "ab"));
  EXPECT_TRUE(matches_pattern("", ""));
  EXPECT_FALSE(matches_pattern("head.*", "head."));
  EXPECT_FALSE(matches_pattern("**", "a"));
  EXPECT_FALSE(matches_pattern("*.weight", "head.weights"));
  EXPECT_FALSE(matches_pattern("head", "head.weight"));
}

TEST(Pattern, EarlierStarsTakeAsFewAsTheyCan) {
  Parts parts;
  ASSERT_TRUE(matches_pattern("*.*.*.bias", "a.b.c.bias.d.bias", parts.data()));
  EXPECT_EQ(parts, (Parts{"a", "b", "c.bias.d"}));
  ASSERT_TRUE(matches_pattern("*ab**", "aaabxyz", parts.data()));
  EXPECT_EQ(parts, (Parts{"aa", "x", "yz"}));
}

// Trying every way to share the path among the stars would never end.
TEST(Pattern, ManyStarsFailPromptly) {
  EXPECT_FALSE(matches_pattern(std::string(50, '*') + "b", std::string(200, 'a')));
}

}  // namespace
