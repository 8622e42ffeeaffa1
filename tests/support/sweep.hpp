// Runs a table of functions, with their first and second derivatives, as one compiled program for each element type.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>
#include <weft/weft.hpp>

#include "support/inputs.hpp"

namespace test::sweep {

using weft::detail::Internals;
using weft::detail::Var;

/// A function of `x` and a second operand, on nodes: tensors would instantiate an eager kernel for each, and `grad`.
using Traced = Var (*)(const Var& x, const Var& other);

/// From a lambda on two `Block`s that captures nothing. Its result must broadcast to a block.
template <class Block, class F>
constexpr Traced traced(F /*f*/) {
  return [](const Var& x, const Var& other) {
    namespace build = weft::detail::build;
    const Var y = Internals::var(F{}(Internals::make<Block>(x), Internals::make<Block>(other)), *x.graph);
    return build::broadcast(build::cast(y, x.type()), x.shape());
  };
}

/// The gradient of the dot product of `y` and `weights` by the opaque node `x`.
constexpr Var gradient(const Var& y, const Var& x, const Var& weights) {
  const Var loss = weft::detail::build::reduce_to(y * weights, weft::Reduction::sum, {});
  return weft::detail::Backward(loss, x.id, x.id + 1).gradient(x);
}

/// For each of `Table::functions<Block>()`: its value, and two derivatives along `weights`.
template <class Table, class Block>
constexpr auto program = weft::compile([](const Block& x, const Block& other, const Block& weights) {
  weft::detail::Graph& graph = Internals::trace(x).graph();
  const Var at = Internals::var(x, graph), with = Internals::var(other, graph), along = Internals::var(weights, graph);
  constexpr auto functions = Table::template functions<Block>();
  std::array<Block, 3 * functions.size()> results;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const Var own = weft::detail::build::opaque(at);
    Var result = functions[i](own, with);
    for (std::size_t order = 0; order < 3; ++order) {
      if (order > 0) result = gradient(result, own, along);
      results[3 * i + order] = Internals::make<Block>(result);
    }
  }
  return results;
});

/// What a type can hold, and what its arithmetic can.
struct Format {
  const char* name;
  Exact epsilon, largest, least;
  Exact working_epsilon, working_normal;

  template <class T>
  static Format of() {
    using Limits = std::numeric_limits<T>;
    using Working = std::numeric_limits<weft::detail::Compute<T>>;
    return {weft::name_of(weft::dtype_of<T>).data(), test::epsilon<T>,   exact(Limits::max()),
            exact(Limits::min()) * test::epsilon<T>, Working::epsilon(), Working::min()};
  }

  /// Whether `actual` is `expected`, rounded to this type, within `slack`. One that is too large may be infinite.
  bool matches(Exact actual, Exact expected, Exact slack) const {
    if (std::isnan(expected) || std::isnan(actual)) return std::isnan(expected) && std::isnan(actual);
    if (std::isinf(expected)) return actual == expected;
    slack += epsilon * std::abs(expected) + least;
    if (std::isinf(actual)) return std::copysign(1.0L, actual) * expected + slack >= largest;
    return std::abs(actual - expected) <= slack;
  }

  /// Of either sign, and of any size that is finite.
  Exact anywhere(std::uint64_t bits) const {
    const Exact size = std::exp2(std::log2(least) + std::log2(largest / least) * fraction(bits));
    return (bits & 1) != 0 ? size : -size;
  }
  static Exact fraction(std::uint64_t bits) { return exact(bits) * 0x1p-64L; }
};

/// Reports only the first miss of each function and order, of which there could be thousands.
class Misses {
 public:
  bool is_first(std::size_t result) {
    if (seen_.size() <= result) seen_.resize(result + 1);
    return seen_[result]++ == 0;
  }

 private:
  std::vector<int> seen_;
};

}  // namespace test::sweep
