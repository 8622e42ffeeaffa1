// Compares the CPU's kernels with the decompositions that they stand for.
#pragma once

#include <cmath>
#include <tuple>
#include <utility>
#include <weft/weft.hpp>

#include "support/inputs.hpp"

namespace test {

/// Runs the plans of a GPU without cuDNN, in which attention, convolution and pooling are decomposed, and casts are
/// stored.
struct Decomposing : weft::Cpu {
  using Cpu::Cpu;
  static constexpr auto target = weft::detail::Target::gpu;
};

/// Each leaf may differ by so many `epsilons` of its type, of the size of its largest finite element.
void expect_same_trees(const auto& actual, const auto& expected, double epsilons, Here here = Here::current()) {
  int number = 0;
  const auto compare = [&]<class Leaf>(const Leaf& own, const Leaf& reference) {
    SCOPED_TRACE(number++);
    const Elements all = reference;
    const Exact size = max_over(all.size(), [&](Index i) { return std::isfinite(all[i]) ? std::abs(all[i]) : 0; });
    EXPECT_GT(size, 0) << "this result is flat, so it checks nothing";
    expect_same(own, all, {0, epsilons * epsilon<typename Leaf::value_type> * static_cast<double>(size)}, here);
  };
  weft::for_each_leaf(compare, actual, expected);
}

/// `f` of a tuple of `operands` and its gradient, along a cotangent of whole numbers.
template <class F, class Operands>
struct WithGradient {
  using Result = typename decltype(std::apply(F{}, std::declval<const Operands&>()))::Evaluated;

  constexpr auto operator()(const Operands& operands, const Result& cotangent) const {
    return weft::vjp([](const Operands& x) { return weft::eval(std::apply(F{}, x)); })(operands, cotangent);
  }

  template <class T, Index... Dims>
  static auto cotangent_for(const weft::Tensor<T, Dims...>& /*like*/) {
    return whole_numbers<T, Dims...>(99, -2, 2);
  }
  static auto cotangent() { return cotangent_for(Result{}); }
};

template <class F, class... Xs>
void expect_as_decomposed(F /*f*/, const std::tuple<Xs...>& operands, double epsilons = 0,
                          Here here = Here::current()) {
  using Both = WithGradient<F, std::tuple<Xs...>>;
  expect_same_trees(weft::compile(Both{})(operands, Both::cotangent()),
                    weft::compile<Decomposing>(Both{})(operands, Both::cotangent()), epsilons, here);
}

}  // namespace test
