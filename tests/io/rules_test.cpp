// Rules that split an entry among leaves or join several into one, and the names that a failed load suggests.
#include <gmock/gmock.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include <weft/io.hpp>

#include "io/scratch.hpp"
#include "support/errors.hpp"
#include "support/inputs.hpp"

namespace {

using namespace weft;
using test::expect_error, test::expect_values;
using testing::ElementsAre;

/// In a file each is transposed, and `narrow` comes first.
struct Apart {
  Tensor<float, 2, 2> wide;
  Tensor<float, 2, 1> narrow;
};
struct Together {
  Tensor<float, 2, 3> all;
};

const io::Mapping splitting = {{.leaf = "narrow", .from = {"fused"}, .permute = {1, 0}, .split = 0},
                               {.leaf = "wide", .from = {"fused"}, .permute = {1, 0}, .split = 0}};
const io::Mapping joining = {{.leaf = "all", .from = {"a", "b"}, .permute = {1, 0}, .join = 0, .lengths = {1, 2}}};

struct Rules : testing::Test {
  std::vector<float> entry(const char* name) const {
    const Array<float> array = io::Safetensors(path).read<float>(name);
    return {array.span().begin(), array.span().end()};
  }

  test::Scratch scratch;
  std::filesystem::path path = scratch.path / "file.safetensors";
};

TEST_F(Rules, SplitAnEntryInTheOrderOfTheRules) {
  io::save_safetensors(path, Apart{{{1, 2}, {3, 4}}, {{5}, {6}}}, {}, splitting);
  EXPECT_EQ(to_string(io::Safetensors(path).shape("fused")), "[3, 2]");
  EXPECT_THAT(entry("fused"), ElementsAre(5, 6, 1, 3, 2, 4));
  const auto loaded = io::load_safetensors<Apart>(path, {splitting});
  expect_values(loaded.wide, {1, 2, 3, 4});
  expect_values(loaded.narrow, {5, 6});

  // Nothing of an entry may go unused.
  const auto part = [&] { io::load_safetensors<Apart>(path, {.rules = {splitting[1]}, .missing = io::Missing::keep}); };
  expect_error(part, {"wide (from 'fused') is f32[3, 2] in the file", "rule says [2, 2]"});
  const io::Mapping crosswise = {{.leaf = "*", .from = {"fused"}, .split = 0}};
  expect_error([&] { io::save_safetensors(path, Apart{}, {}, crosswise); },
               {"narrow", "does not fit the other leaves"});
  const io::Mapping beyond = {{.leaf = "*", .from = {"fused"}, .split = 2}};
  expect_error([&] { io::load_safetensors<Apart>(path, {beyond}); }, {"names axis 2"});
}

TEST_F(Rules, JoinEntriesOfAnyLengths) {
  io::save_safetensors(path, Together{{{1, 2, 3}, {4, 5, 6}}}, {}, joining);
  EXPECT_THAT(entry("a"), ElementsAre(1, 4));
  EXPECT_THAT(entry("b"), ElementsAre(2, 5, 3, 6));
  expect_values(io::load_safetensors<Together>(path, {joining}).all, {1, 2, 3, 4, 5, 6});

  io::Mapping other = joining;
  other[0].lengths = {};
  expect_error([&] { io::load_safetensors<Together>(path, {other}); }, {"do not add up to the 3 of all"});
  other[0] = {.leaf = "all", .from = {"a", "c"}, .permute = {1, 0}, .join = 0, .lengths = {1, 2}};
  const auto half_there = [&] { io::load_safetensors<Together>(path, {other, io::Unused::ignore, io::Missing::keep}); };
  expect_error(half_there, {"has 'a', but no entry 'c'"});
}

TEST_F(Rules, AFailedLoadShowsTheNearestNames) {
  std::map<std::string, float> entries{{"alpha", 0}, {"beta", 0}, {"gamma", 0}, {"layer.wider", 0}, {"omega", 0}};
  io::save_safetensors(path, entries);
  expect_error([&] { io::load_safetensors<Apart>(path); }, {"no entry 'wide'", "no leaf takes: 'layer.wider', "});
  expect_error([&] { io::load_safetensors<Apart>(path, {{{"arrow"}}}); },
               {"matches no leaf", "leaves: 'narrow', 'wide'"});
  entries.erase("gamma");
  entries["gammas"] = 0;
  expect_error([&] { io::load_safetensors(path, entries, {.missing = io::Missing::keep}); },
               {"no leaf takes its entry 'gamma'", "the model takes: 'gammas'"});
}

}  // namespace
