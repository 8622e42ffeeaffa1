// The planner as ordinary run-time code: thousands of random graphs must mean the same before and after it.
#include "weft/plan/planner.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "plan/interpreters.hpp"
#include "weft/transforms/backward.hpp"

namespace {

using namespace weft;
using namespace weft::detail;
using test::Array;

/// Three tensors and a list of indices go in. Two results come out, and some of the tensors are updated.
class RandomProgram {
 public:
  explicit RandomProgram(int seed) : random_(seed) {
    const Shape shape{3, {1 + below(3), 2 + below(3), 2 + below(3)}};
    for (int i = 0; i < tensors; ++i) pool_.push_back(argument(DType::f64, i < 2 ? shape : reshaped(shape), 9));
    indices_ = argument(DType::i32, {1, {3}}, 2);
    const int first = traced.graph.size();
    for (Var& x : pool_) x = build::opaque(x);
    for (Index count = 2 + below(24); count > 0; --count) {
      if (const Var next = operation(); next.shape().size() <= 200) pool_.push_back(next);
    }
    if (below(3) == 0) differentiate(first);

    deliver(pool_.back());
    deliver(pick());
    for (int i = 0; i < tensors; ++i) {
      const Var target = traced.graph.var(i);
      if (below(2) == 0) traced.outputs.push({build::broadcast(pick_to_meet(target), target.shape()).id, i});
    }
  }

  Traced traced{Graph(127), {}, tensors + 1, 2};
  std::vector<Array> bindings;

 private:
  static constexpr int tensors = 3;

  Index below(Index bound) { return static_cast<Index>(random_() % bound); }

  Var argument(DType type, const Shape& shape, Index bound) {
    for (double& element : bindings.emplace_back(shape.size())) element = static_cast<double>(below(bound));
    return traced.graph.argument(static_cast<int>(bindings.size()) - 1, type, shape);
  }

  void deliver(const Var& x) {
    traced.outputs.push({x.id, static_cast<int>(bindings.size())});
    bindings.emplace_back(x.shape().size(), NAN);
  }

  void differentiate(int first) {
    Backward backward(build::reduce_to(pool_.back(), Reduction::sum, {}), first, first + tensors);
    for (int i = 0; i < tensors; ++i) pool_.push_back(backward.gradient(pool_[i]));
  }

  Shape reshaped(const Shape& shape) {
    const Index outer = std::gcd(shape.size(), 1 + below(6));
    const Index middle = std::gcd(shape.size() / outer, 1 + below(6));
    return {3, {outer, middle, shape.size() / outer / middle}};
  }

  /// Favours recent values, which makes long chains.
  Var pick() { return pool_[std::ssize(pool_) - 1 - below(1 + below(std::ssize(pool_)))]; }

  /// A value that broadcasts to the shape of `x`.
  Var pick_to_meet(const Var& x) {
    for (int attempt = 0; attempt < 10; ++attempt) {
      const Var y = pick();
      if (broadcasts_to(y.shape(), x.shape())) return y;
      if (y.shape().size() == x.shape().size()) return build::reshape(y, x.shape());
    }
    return -x;
  }

  Var operation() {
    Graph& graph = traced.graph;
    const Var x = pick();
    const Var y = pick_to_meet(x);
    const Shape shape = x.shape();
    const auto axis = static_cast<int>(below(3));
    const Index offset = below(shape[axis]);
    const Reduction reduction = below(2) == 0 ? Reduction::sum : Reduction::max;
    switch (below(16)) {
      case 0:
        return build::transpose(x, Permutation::swapping(3, axis, (axis + 1) % 3));
      case 1:
        return build::reshape(x, reshaped(shape));
      case 2:
        return build::slice(x, axis, offset, offset + 1 + below(shape[axis] - offset));
      case 3:
        return build::pad(x, axis, offset, 1);
      case 4:
        return build::concatenate(x, build::broadcast(y, shape), axis);
      case 5:
        return build::reduce(x, reduction, static_cast<AxisSet>(1 + below(7)));
      case 6:
        return x - build::reduce(x, reduction, 1U << axis);
      case 7:
        return y - build::reduce(x, reduction, 4);
      case 8:
        return build::matmul(x, build::transpose_matrices(build::broadcast(y, shape)));
      case 9:
        return shape[axis] > 1 ? build::take(x, build::check(indices_, shape[axis], Checked::index), axis)
                               : build::broadcast(x, shape.with(axis, 2));
      case 10:
        return where(x < y, x, y + 1);
      case 11:
        return x + (offset == 0 ? build::iota(graph, DType::f64, shape) : build::full(graph, DType::f64, shape, 2));
      case 12:
        return build::cast(build::cast(x, DType::f32) + 1, DType::f64);
      case 13:
        return y * 2;
      default:
        return x - y;
    }
  }

  std::mt19937 random_;
  std::vector<Var> pool_;
  Var indices_;
};

TEST(Planner, RandomGraphsKeepTheirMeaning) {
  for (int seed = 0; seed < 10000; ++seed) {
    SCOPED_TRACE(seed);
    const RandomProgram program(seed);
    const test::GraphInterpreter graph(program.traced.graph, program.bindings);
    std::vector<Array> expected = program.bindings;
    for (const Output& output : program.traced.outputs) expected[output.binding] = graph.values[output.node];

    std::vector<Array> actual = program.bindings;
    ASSERT_NO_THROW(test::PlanInterpreter(make_plan(program.traced), actual, seed % 2 == 0));
    for (std::size_t binding = 0; binding < actual.size(); ++binding) {
      for (std::size_t i = 0; i < actual[binding].size(); ++i) {
        // A compiler may fuse a multiplication with an addition in only one of the interpreters.
        ASSERT_NEAR(actual[binding][i], expected[binding][i], 1e-9 * (1 + std::abs(expected[binding][i])));
      }
    }
  }
}

}  // namespace
