// Host trees on threads: arrays, taking varying values apart, concatenation, and metrics at any replica count.
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include <weft/weft.hpp>

#include "support/classified.hpp"
#include "support/errors.hpp"

namespace trees_test {

class Sealed {
 public:
  explicit Sealed(int number) : number_(number) {}
  int number() const { return number_; }

 private:
  friend weft::TreeTraits<Sealed>;
  int number_;
};

}  // namespace trees_test

template <>
struct weft::TreeTraits<trees_test::Sealed> {
  static constexpr const char* names[] = {"number"};
  static auto children(auto& tree) { return std::tie(tree.number_); }
};

namespace trees_test {

using namespace weft;
using test::expect_error;
using Replicas = Strategy<Cpu, Threads>;
using Ints = std::vector<int>;

struct Result {
  Tensor<int, 2> numbers;
  bool first;
};

Ints ints(const Array<int>& array) { return {array.span().begin(), array.span().end()}; }

TEST(Array, IsAValue) {
  const Array<int> original({2, 2}, {1, 2, 3, 4});
  Array<int> copy = original;
  EXPECT_EQ(std::as_const(copy).data(), original.data());
  int& corner = copy(1, 1);
  const Array<int> before = copy;
  corner = 9;
  EXPECT_EQ(ints(copy), (Ints{1, 2, 3, 9}));
  EXPECT_EQ(ints(original), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(ints(before), (Ints{1, 2, 3, 4}));
}

TEST(Array, SharesStorageWithTensors) {
  const Tensor<int, 2> tensor{5, 6};
  const Array<int> array(tensor);
  EXPECT_EQ(array.data(), tensor.data());
  const auto back = array.tensor<2>();
  EXPECT_EQ(back.data(), tensor.data());
}

TEST(Array, RefusesWhatDoesNotFit) {
  const Array<int> array = Array<int>::zeros({2, 3});
  expect_error([&] { array.tensor<3, 2>(); }, {"[2, 3] cannot become a tensor of shape [3, 2]"});
  expect_error([&] { array(0, 3); }, {"index 3 is out of range for axis 1"});
  expect_error([&] { array(0); }, {"needs 2 indices, not 1"});
  expect_error([&] { array.item(); }, {"one element"});
  expect_error([&] { array.as<float>(); }, {"i32 was read as f32"});
  expect_error([] { Array<int>({2}, {1, 2, 3}); }, {"needs 2 elements, not 3"});
  expect_error([] { Array<int>::zeros({-1}); }, {"cannot have the shape [-1]"});
  expect_error([] { Array<int>::zeros({Index{1} << 40, Index{1} << 40}); }, {"cannot have the shape"});
}

TEST(HostFunctions, TakeAndReturnAnyTree) {
  Replicas strategy(2);
  const auto function = [](None none, const std::optional<int>& empty, const Ints& list, const std::string& word,
                           const Sealed& sealed) {
    const int rank = replica_index();
    return std::tuple(none, empty, word + std::to_string(list[rank]), Sealed(sealed.number() + rank),
                      std::make_unique<int>(rank));
  };
  auto [none, empty, words, sealed, owned] =
      strategy.run(function, None{}, std::optional<int>(), Ints{4, 5}, strategy.replicate(std::string("n")), Sealed(7));
  EXPECT_EQ(none.size(), 2);
  EXPECT_FALSE(empty[1].has_value());
  EXPECT_EQ(words[1], "n5");
  EXPECT_EQ(*owned[1], 1);
  EXPECT_EQ(get<0>(sealed)[1], 8);
  EXPECT_EQ(ints(strategy.gather(sealed).at<int>("number")), (Ints{7, 8}));
}

TEST(HostFunctions, ReturnAndUpdateBool) {
  Replicas strategy(2);
  PerReplica<bool> flags = strategy.run([] { return replica_index() == 0; });
  strategy.run([](bool& flag) { flag = !flag; }, flags);
  EXPECT_FALSE(flags[0]);
  EXPECT_TRUE(flags[1]);
  EXPECT_TRUE(strategy.reduce<Any>(flags));
}

TEST(Varying, TakesOverStorageThatNothingElseHolds) {
  Replicas strategy(1);
  const int* address = nullptr;
  const auto fresh = strategy.distribute_values([&](int /*rank*/) {
    Tensor<int, 2> made;
    address = made.data();
    return made;
  });
  EXPECT_EQ(fresh[0].data(), address);

  int elements[] = {1, 2};
  const auto viewed = strategy.distribute_values([&](int /*rank*/) { return Tensor<int, 2>::view(&elements[0]); });
  EXPECT_NE(viewed[0].data(), elements);
}

TEST(Varying, ComesApartWithoutCopyingStorage) {
  Replicas strategy(2);
  const auto shared = strategy.run([] { return Result{{replica_index(), 5}, replica_index() == 0}; });
  const PerReplica<Tensor<int, 2>> member = shared[&Result::numbers];
  EXPECT_EQ(member[1].data(), shared[1].numbers.data());
  EXPECT_TRUE(get<1>(shared)[0]);

  Mirrored<Result> pinned = strategy.replicate(shared[1]);
  const int* const address = pinned->numbers.data();
  auto [numbers, first] = std::move(pinned);
  static_assert(std::is_same_v<decltype(numbers), Mirrored<Tensor<int, 2>>>);
  EXPECT_EQ(numbers->data(), address);
  EXPECT_FALSE(*first);
}

TEST(Varying, GivesAKeyThatEveryReplicaHas) {
  Replicas strategy(2);
  const auto maps = strategy.run([] {
    return std::map<std::string, int>{{"rank", replica_index()}, {replica_index() == 0 ? "early" : "late", 0}};
  });
  EXPECT_EQ(maps.at("rank")[1], 1);
  expect_error([&] { maps.at("early"); }, {"local replica 1 has no key 'early'"});
}

NamedArrays step_of(const Array<int>& rows) {
  Replicas strategy(1);
  return strategy.gather(strategy.replicate(rows));
}

TEST(Concatenation, PadsSequencesOfUnequalLength) {
  Concatenation steps({.pad = -100});
  steps.append(step_of({{1, 1}, {1}}));
  steps.append(step_of({{2, 2}, {2, 3, 4, 5}}));
  const Array<int> all = steps.finish().at<int>();
  EXPECT_EQ(all.shape(), (Shape{2, {3, 2}}));
  EXPECT_EQ(ints(all), (Ints{1, -100, 2, 3, 4, 5}));
  EXPECT_TRUE(steps.finish().empty());
}

TEST(Concatenation, KeepsNothingOfAStepThatDoesNotFit) {
  Concatenation steps;
  steps.append(step_of({{1, 1}, {1}}));
  expect_error([&] { steps.append(step_of({{1, 2}, {2, 3}})); }, {"i32[1, 1] in step 0 and i32[1, 2] in step 1"});
  expect_error([&] { steps.append({}); }, {"is in step 0 but not in step 1"});
  expect_error([&] { steps.append(step_of({{1, 1}, {2}}), {{1}, {0}}); }, {"every step", "positions"});
  EXPECT_EQ(ints(steps.finish().at<int>()), Ints{1});
}

TEST(Concatenation, OrdersRowsByPositionAndDropsRepeats) {
  Concatenation steps;
  steps.append(step_of({{3}, {70, 0, 20}}), {{3}, {7, -1, 2}});
  steps.append(step_of({{3}, {21, 30, 40}}), {{3}, {2, 3, 4}});
  expect_error([&] { steps.append(step_of({{1}, {0}}), {{2}, {8, 9}}); }, {"positions have 2"});
  EXPECT_EQ(ints(steps.finish().at<int>()), (Ints{20, 30, 40, 70}));
}

TEST(Metrics, DoNotDependOnTheNumberOfReplicas) {
  for (const int replicas : {1, 2, 3, 8}) {
    SCOPED_TRACE(replicas);
    Replicas strategy(replicas);
    test::classified::expect_exact_metrics(strategy, {});
    test::classified::expect_exact_metrics(strategy, {.shuffle = Key{replicas}});
  }
}

}  // namespace trees_test
