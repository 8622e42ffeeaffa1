// Checks `grad` against finite differences, in double.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>
#include <weft/tensor/compile.hpp>
#include <weft/tensor/grad.hpp>
#include <weft/tensor/reductions.hpp>

#include "support/inputs.hpp"

namespace test {

/// The leaves of a tree that hold doubles.
using Leaves = std::vector<std::span<double>>;

template <class Tree>
Leaves doubles_of(Tree& tree) {
  Leaves leaves;
  const auto add = [&]<class Leaf>(Leaf& leaf) {
    if constexpr (std::is_same_v<typename Leaf::value_type, double>) leaves.emplace_back(leaf.data(), leaf.size());
  };
  weft::for_each_leaf(add, tree);
  return leaves;
}

/// `evaluate` sets `outputs` from `inputs`, and `gradients` to those of the outputs' dot product with `weights`.
struct Differentiated {
  Leaves inputs, weights, outputs, gradients;
  weft::FunctionRef<void()> evaluate;

  /// One output at a time has weights, so that a failure names it.
  [[gnu::noinline]] void check(Here here) const {
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      for (int i = 0; double& weight : weights[output]) weight = static_cast<double>(scramble(0, i++) % 64) / 32 - 0.99;
      for (std::size_t input = 0; input < inputs.size(); ++input) check(output, input, here);
      const auto flows = [](std::span<double> leaf) { return std::ranges::count(leaf, 0.0) < std::ssize(leaf); };
      EXPECT_TRUE(std::ranges::any_of(gradients, flows)) << "output " << output << " is flat, so it checks nothing";
      for (double& weight : weights[output]) weight = 0;
    }
  }

 private:
  void check(std::size_t output, std::size_t input, Here here) const {
    // The step's fourth power, and an epsilon divided by it, are both near 1e-12; high derivatives take the rest.
    constexpr double step = 0x1p-12;
    constexpr Tolerance tolerance{1e-9, 1e-9};
    for (std::size_t i = 0; i < inputs[input].size(); ++i) {
      double& x = inputs[input][i];
      const auto at = [&, centre = x](int steps) {
        x = centre + steps * step;
        evaluate();
        return sum_over(std::ssize(outputs[output]), [&](Index j) { return outputs[output][j] * weights[output][j]; });
      };
      const Exact slope = (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step);
      at(0);
      if (std::isfinite(slope) && tolerance.allows(gradients[input][i], slope)) continue;
      ADD_FAILURE_AT(here.file_name(), static_cast<int>(here.line()))
          << "output " << output << " by element " << i << " of input " << input << ": grad gives "
          << gradients[input][i] << ", and finite differences give " << static_cast<double>(slope);
      return;
    }
  }
};

/// Adds nodes directly, because a running total in a `Tensor` would instantiate an eager plan for each term.
template <class Outputs, class Weights>
constexpr weft::Tensor<double> weighted_total(const Outputs& outputs, const Weights& weights) {
  using weft::detail::Internals;
  weft::detail::Var total;
  const auto add = [&](const auto& output, const auto& weight) {
    const weft::detail::Var term = Internals::var(sum(output * weight), Internals::trace(weight).graph());
    total = total.exists() ? total + term : term;
  };
  weft::for_each_leaf(add, outputs, weights);
  return Internals::make<weft::Tensor<double>>(total);
}

/// `f` maps the tree `inputs` to a tree of expressions. Each is checked against each element of each input.
template <class F, class Inputs>
void expect_derivatives(F /*f*/, Inputs inputs, Here here = Here::current()) {
  using Outputs = weft::detail::Evaluated<std::invoke_result_t<F, const Inputs&>>;
  const auto both = weft::compile([](const Inputs& x, const Outputs& w) {
    const auto total = [&](const Inputs& at) { return weighted_total(F{}(at), w); };
    return std::pair(F{}(x), weft::grad(total)(x));
  });
  Outputs weights{};
  std::pair<Outputs, Inputs> results{};
  const auto evaluate = [&] { results = both(std::as_const(inputs), std::as_const(weights)); };
  Differentiated{doubles_of(inputs), doubles_of(weights), doubles_of(results.first), doubles_of(results.second),
                 evaluate}
      .check(here);
}

}  // namespace test
