// Walking trees, and the paths of their leaves. Any type that is not a tree is a leaf, so these use numbers.
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "support/errors.hpp"
#include "weft/tree/path.hpp"

namespace {

class Sealed {
 public:
  Sealed(int low, int high) : low_(low), high_(high) {}

 private:
  friend weft::TreeTraits<Sealed>;
  int low_;
  int high_;
};

}  // namespace

template <>
struct weft::TreeTraits<Sealed> {
  static constexpr std::string_view names[] = {"low", "high"};
  static auto children(auto& tree) { return std::tie(tree.low_, tree.high_); }
};

namespace {

using namespace weft;
using test::expect_error;

struct Layer {
  int weight;
  None bias;
};

struct Single {
  Layer only;
};

struct Model {
  std::array<Layer, 2> blocks;
  std::pair<int, std::tuple<int, Single>> head;
};

struct Dynamic {
  std::vector<Layer> layers;
  std::optional<int> present;
  std::optional<int> absent;
  std::map<std::string, int> named;
  std::map<int, Sealed> numbered;
};

std::string listing(const auto& tree) {
  std::string text;
  for_each_leaf_with_path(
      [&](std::string_view path, int leaf) { text.append(path).append("=" + std::to_string(leaf) + " "); }, tree);
  return text;
}

const Model model{{{{1, {}}, {2, {}}}}, {3, {4, {{5, {}}}}}};
const Dynamic dynamic{{{1, {}}, {2, {}}}, 3, {}, {{"b", 5}, {"a", 4}}, {{-12, {6, 7}}}};

TEST(Tree, PathsFollowMembersAndPositions) {
  EXPECT_EQ(listing(model), "blocks.0.weight=1 blocks.1.weight=2 head.0=3 head.1.0=4 head.1.1.only.weight=5 ");
}

TEST(Tree, PathsFollowContainersAndTypesThatOptIn) {
  EXPECT_EQ(listing(dynamic),
            "layers.0.weight=1 layers.1.weight=2 present=3 named.a=4 named.b=5 numbered.-12.low=6 "
            "numbered.-12.high=7 ");
}

TEST(Tree, ALeafAloneHasAnEmptyPathAndNoneHasNoLeaf) {
  EXPECT_EQ(listing(7), "=7 ");
  EXPECT_EQ(listing(None{}), "");
}

TEST(Tree, SeveralTreesAreWalkedInStep) {
  Dynamic total = dynamic;
  for_each_leaf([](int& sum, int a, int b) { sum += a * b; }, total, dynamic, dynamic);
  EXPECT_EQ(listing(total),
            "layers.0.weight=2 layers.1.weight=6 present=12 named.a=20 named.b=30 numbered.-12.low=42 "
            "numbered.-12.high=56 ");
}

TEST(Tree, TreesThatDifferInStructureAreRefused) {
  const auto expect_refused = [](void (*change)(Dynamic&), std::string_view cause) {
    Dynamic other = dynamic;
    change(other);
    expect_error([&] { for_each_leaf([](int, int) {}, dynamic, other); }, {cause});
  };
  expect_refused([](Dynamic& tree) { tree.layers.pop_back(); }, "length of a vector");
  expect_refused([](Dynamic& tree) { tree.absent = 1; }, "optional");
  expect_refused([](Dynamic& tree) { tree.named["c"] = 1; }, "keys of a map");
  expect_refused([](Dynamic& tree) { tree.named = {{"a", 1}, {"c", 2}}; }, "keys of a map");
}

}  // namespace
