// Tensors as C++ values: assignment of views, containers and temporaries, and random programs against a plain model.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/elements.hpp"
#include "weft/gather/named_arrays.hpp"
#include "weft/replicas/varying.hpp"
#include "weft/tensor/elementwise.hpp"
#include "weft/tensor/frozen.hpp"

namespace {

using namespace weft;
using namespace test;

using V = Tensor<float, 2>;
using Row = std::array<float, 2>;

Row values_of(const V& x) { return {x(0), x(1)}; }

TEST(Assignment, ToATemporaryDoesNotCompile) {
  EXPECT_FALSE((std::is_assignable_v<V, V>));
  EXPECT_FALSE((std::is_assignable_v<V, decltype(V{} + V{})>));
  EXPECT_FALSE((std::is_assignable_v<decltype(V{}(0)), float>));
  EXPECT_FALSE((std::is_assignable_v<weft::Array<float>, weft::Array<float>>));
  EXPECT_FALSE((std::is_assignable_v<NamedArrays, NamedArrays>));
  EXPECT_FALSE((std::is_assignable_v<Mirrored<V>, Mirrored<V>>));
  EXPECT_FALSE((std::is_assignable_v<decltype(*std::declval<const Frozen<std::array<V, 1>>&>()), std::array<V, 1>>));
  EXPECT_TRUE((std::is_assignable_v<V&, V>));
}

TEST(Assignment, ThroughFrozenReachesItsTree) {
  Frozen<std::array<V, 1>> frozen;
  *frozen = std::array{V{1, 2}};
  (*frozen)[0](1) = 5;
  expect_values(frozen.value[0], {1, 5});
}

TEST(Assignment, OfASecondViewLeavesTheFirstAlone) {
  Row a{1, 2};
  Row b{3, 4};
  for (const bool starts_as_view : {false, true}) {
    V v = starts_as_view ? V::view(a.data()) : V{};
    v = V::view(a.data());
    v = V::view(b.data());
    EXPECT_EQ(a, (Row{1, 2}));
    expect_values(v, {3, 4});
  }
}

TEST(Assignment, DoesNotDependOnAnEarlierRead) {
  for (const bool reads : {false, true}) {
    Row a{1, 2};
    V w;
    if (reads) static_cast<void>(w(0));
    w = V::view(a.data());
    w *= 2;
    EXPECT_EQ(a, (Row{1, 2}));
    expect_values(w, {2, 4});
  }
}

TEST(Views, AreErasedSwappedAndSortedWithNoChangeToMemory) {
  std::array<Row, 4> rows{{{0, 0}, {1, 1}, {2, 2}, {3, 3}}};
  const auto before = rows;
  std::vector<V> views;
  views.reserve(rows.size());
  for (Row& row : rows) views.push_back(V::view(row.data()));
  views.erase(views.begin());
  std::swap(views[0], views[1]);
  std::ranges::sort(views, [](const V& x, const V& y) { return x(0) > y(0); });
  EXPECT_EQ(rows, before);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(std::as_const(views[i]).data(), rows[3 - i].data());
}

/// Random operations on a vector of tensors, and on a model in which each is its own numbers or a row of memory.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {}

  void step() {
    if (tensors_.size() < 3 || pick(8) == 0) return add();
    const int i = pick(tensors_.size());
    const int j = pick(tensors_.size());
    if (pick(2) == 0) return write(i, j);
    pick(2) == 0 ? rearrange(i, j) : read(i);
  }

  void check() const {
    ASSERT_EQ(memory_, expected_memory_);
    ASSERT_EQ(tensors_.size(), models_.size());
    for (std::size_t i = 0; i < models_.size(); ++i) {
      ASSERT_EQ(values_of(tensors_[i]), value(models_[i]));
      if (models_[i].is_view()) {
        ASSERT_EQ(tensors_[i].data(), memory_[models_[i].row].data());
      }
    }
    for (const auto& [expression, expected] : pending_) ASSERT_EQ(values_of(expression), expected);
  }

 private:
  struct Model {
    Row own{};
    int row = -1;

    bool is_view() const { return row >= 0; }
  };

  int pick(std::size_t count) { return static_cast<int>(random_() % count); }
  float number() { return static_cast<float>(pick(100)); }
  Row value(const Model& model) const { return model.is_view() ? expected_memory_[model.row] : model.own; }
  void store(Model& model, const Row& row) { (model.is_view() ? expected_memory_[model.row] : model.own) = row; }
  void move(Model& to, const Model& from) {
    if (to.is_view() && from.is_view()) {
      to = from;
    } else {
      store(to, value(from));
    }
  }

  /// No row has two views, since an expression is not shielded from writes through another.
  std::pair<V, Model> make() {
    if (pick(2) == 0 && rows_used_ < std::ssize(memory_)) {
      const int row = rows_used_++;
      memory_[row] = expected_memory_[row] = {number(), number()};
      return {V::view(memory_[row].data()), Model{{}, row}};
    }
    const Row own{number(), number()};
    return {V{own[0], own[1]}, Model{own}};
  }

  void add() {
    auto [tensor, model] = make();
    tensors_.push_back(std::move(tensor));
    models_.push_back(model);
  }

  void write(int i, int j) {
    const Row source = value(models_[j]);
    switch (pick(4)) {
      case 0:
        tensors_[i] = tensors_[j];
        return store(models_[i], source);
      case 1:
        tensors_[i] = tensors_[j] + 1.f;
        return store(models_[i], {source[0] + 1, source[1] + 1});
      case 2:
        tensors_[j](1) = 7;
        return store(models_[j], {source[0], 7});
      default:
        auto [tensor, model] = make();
        tensors_[i] = std::move(tensor);
        move(models_[i], model);
    }
  }

  void rearrange(int i, int j) {
    switch (pick(4)) {
      case 0:
        std::swap(tensors_[i], tensors_[j]);
        return std::swap(models_[i], models_[j]);
      case 1:
        std::ranges::rotate(tensors_, tensors_.begin() + i);
        std::ranges::rotate(models_, models_.begin() + i);
        return;
      case 2:
        std::ranges::sort(models_, {}, [&](const Model& model) { return value(model); });
        std::ranges::sort(tensors_, {}, values_of);
        return;
      default:
        tensors_.erase(tensors_.begin() + i);
        if (i + 1 <
            std::ssize(models_)) {  // The first move is an assignment, and the rest fill the gap that it leaves.
          move(models_[i], models_[i + 1]);
          ++i;
        }
        models_.erase(models_.begin() + i);
    }
  }

  /// None of these has a counterpart in the model.
  void read(int i) {
    switch (pick(4)) {
      case 0:
        static_cast<void>(tensors_[i](0));
        return;
      case 1:
        static_cast<void>(tensors_[i].data());
        return;
      case 2:
        models_.push_back({value(models_[i])});
        return tensors_.push_back(tensors_[i]);
      default:
        if (pending_.size() == 4) pending_.clear();
        pending_.emplace_back(tensors_[i] * 1.f, value(models_[i]));
    }
  }

  std::mt19937 random_;
  std::array<Row, 40> memory_{};
  std::array<Row, 40> expected_memory_{};
  int rows_used_ = 0;
  std::vector<V> tensors_;
  std::vector<Model> models_;
  std::vector<std::pair<decltype(V{} * 1.f), Row>> pending_;
};

TEST(Values, FollowAPlainModelThroughRandomPrograms) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    RandomProgram program(seed);
    for (int step = 0; step < 150; ++step) {
      program.step();
      ASSERT_NO_FATAL_FAILURE(program.check()) << "seed " << seed << ", step " << step;
    }
  }
}

}  // namespace
