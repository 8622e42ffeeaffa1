// Windows over files of tokens.
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <weft/io.hpp>

#include "io/scratch.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using test::expect_error, test::expect_values;
using Windows = TokenWindows<2>;

TEST(TokenWindows, ReadNpyAndRawFilesOfEitherWidth) {
  const test::Scratch scratch;
  io::save_npy(scratch.path / "wide.npy", Tensor<std::uint32_t, 6>{1, 2, 3, 4, 70000, 6});
  const Windows wide(scratch.path / "wide.npy", {.vocabulary = 70001});
  ASSERT_EQ(wide.size(), 2);
  expect_values(wide[1].tokens, {3, 4});
  expect_values(wide[1].labels, {4, 70000});
  expect_error([&] { wide[2]; }, {"window 2 is out of range"});

  const auto raw = test::write_file(scratch.path / "raw.bin", std::string("h\1\0\2\0\xFF\xFF\4\0", 9));
  const Windows narrow(raw, {.stride = 1, .bits = 16, .offset = 1});
  ASSERT_EQ(narrow.size(), 2);
  expect_values(narrow[1].tokens, {2, 65535});
  expect_values(narrow[1].labels, {65535, 4});
}

TEST(TokenWindows, RefuseWhatTheyCannotReadWhenTheyOpen) {
  const test::Scratch scratch;
  const auto npy = scratch.path / "tokens.npy";
  const auto open = [&](const auto& tokens, const TokenOptions& options = {}) {
    io::save_npy(npy, tokens);
    return Windows(npy, options);
  };
  const Tensor<std::int32_t, 4> four{1, 2, 3, 9};
  expect_error([&] { open(four, {.vocabulary = 9}); }, {"tokens.npy has the token 9 at position 3", "vocabulary of 9"});
  expect_error([&] { open(Tensor<std::int32_t, 3>{1, -2, 3})[0]; }, {"token -2 at position 1"});
  expect_error([&] { open(four, {.bits = 16}); }, {"Leave out bits"});
  expect_error([&] { open(Tensor<std::int32_t, 2>{}); }, {"it has 2 tokens", "takes 3"});
  expect_error([&] { open(Tensor<float, 4>{}); }, {"holds f32[4]"});

  const auto raw = [&](const char* bytes, int bits) {
    Windows(test::write_file(scratch.path / "raw", bytes), {.bits = bits});
  };
  expect_error([&] { raw("", 16); }, {"it is empty"});
  expect_error([&] { raw("abcdefgh", 0); }, {"16 or 32 bits"});
  expect_error([&] { raw("abcdefghijklmn", 32); }, {"truncated"});
}

}  // namespace
