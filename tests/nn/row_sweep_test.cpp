// The layers and losses that reduce, with their first two derivatives, in every float type and over its whole range,
// against closed forms in long double. Derivatives are those of a row's first result, and then by its first element.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <vector>

#include "support/sweep.hpp"

namespace {

using namespace weft;
using namespace test;
using sweep::Format;

constexpr Index rows = 1024;
constexpr int width = 3;
using Row = std::array<Exact, width>;

/// A result, and the size of which its error is a few epsilons: larger than itself where terms must cancel.
struct Expected {
  Exact value = 0;
  Exact size = 0;
};
using Orders = std::array<Expected, 3>;

class Distribution {
 public:
  explicit Distribution(const Row& x) : top_(std::ranges::max(x)) {
    for (int j = 0; j < width; ++j) gaps_[j] = x[j] == top_ ? 0 : x[j] - top_;
    const auto first = std::ranges::max_element(x) - x.begin();
    for (int j = 0; j < width; ++j) rivals_ += j == first ? 0 : std::exp(gaps_[j]);
    // The rounding of a gap is a relative error in its odds.
    for (const Exact gap : gaps_) magnified_ = std::max(magnified_, gap > -800 ? -gap / 8 : 0);
  }

  Orders softmax(int j) const {
    const Exact first = p(0) * slope(0, 0) * slope(0, j), second = p(0) * curvature(j);
    return {of(p(j)), of(p(0) * slope(0, j)), {first - second, magnified_ * (std::abs(first) + std::abs(second))}};
  }
  Orders log_softmax(int j) const { return {of(log_p(j)), of(slope(0, j)), of(-curvature(j))}; }
  Orders cross_entropy(int j) const { return {of(-log_p(0)), of(-slope(0, j)), of(curvature(j))}; }
  Orders logsumexp(int j) const {
    const Exact excess = std::log1p(rivals_);
    return {Expected{top_ + excess, std::abs(top_) + magnified_ * excess}, of(p(j)), of(curvature(j))};
  }
  Orders attention(int j) const { return {of(p(0)), softmax(j)[1], softmax(j)[2]}; }

 private:
  Expected of(Exact value) const { return {value, magnified_ * std::abs(value)}; }
  Exact p(int j) const { return std::exp(gaps_[j]) / (1 + rivals_); }
  Exact log_p(int j) const { return gaps_[j] - std::log1p(rivals_); }
  /// Of log p(k) by x(j).
  Exact slope(int k, int j) const { return k == j ? p((j + 1) % width) + p((j + 2) % width) : -p(j); }
  Exact curvature(int j) const { return p(j) * slope(j, 0); }

  Exact top_;
  Row gaps_ = {};
  Exact rivals_ = 0;
  Exact magnified_ = 1;
};

Orders normalized(const Row& x, int j, bool centres, Exact epsilon) {
  Row y = x;
  for (int k = 0; centres && k < width; ++k) y[k] = (x[k] - x[(k + 1) % width] + (x[k] - x[(k + 2) % width])) / width;
  const Exact inverse = 1 / std::sqrt((y[0] * y[0] + y[1] * y[1] + y[2] * y[2]) / width + epsilon);
  for (Exact& value : y) value *= inverse;
  const Exact largest = std::max({std::abs(y[0]), std::abs(y[1]), std::abs(y[2])});
  const auto along = [&](int a, int b) { return (a == b ? 1 : 0) - ((centres ? 1 : 0) + y[a] * y[b]) / width; };
  const Exact bend = -inverse * inverse * (2 * y[0] * along(0, j) + y[j] * along(0, 0)) / width;
  return {{{y[j], largest}, {inverse * along(0, j), inverse}, {bend, inverse * inverse * largest}}};
}

Orders averaged(const Row& x, int /*j*/) {
  return {{{(x[0] + x[1] + x[2]) / width, (std::abs(x[0]) + std::abs(x[1]) + std::abs(x[2])) / width},
           {1.0L / width, 1.0L / width},
           {}}};
}

struct Reference {
  const char* name;
  Orders (*at)(const Row& x, int j);
  bool takes_infinity = true;
  /// A derivative below the normal range to this power may be 0.
  Exact flushes = 0.98L;
};

constexpr Reference references[] = {
    {"softmax", [](const Row& x, int j) { return Distribution(x).softmax(j); }},
    {"log_softmax", [](const Row& x, int j) { return Distribution(x).log_softmax(j); }},
    {"cross_entropy", [](const Row& x, int j) { return Distribution(x).cross_entropy(j); }, true, 0.8L},
    {"logsumexp", [](const Row& x, int j) { return Distribution(x).logsumexp(j); }},
    {"attention", [](const Row& x, int j) { return Distribution(x).attention(j); }, false},
    {"attention in tiles", [](const Row& x, int j) { return Distribution(x).attention(j); }, false},
    {"LayerNorm", [](const Row& x, int j) { return normalized(x, j, true, 1e-5L); }, false},
    {"RmsNorm", [](const Row& x, int j) { return normalized(x, j, false, 1e-6L); }, false},
    {"BatchNorm", [](const Row& x, int j) { return normalized(x, j, true, 1e-5L); }, false},
    {"mean", averaged, false},
};

struct Table {
  /// The second operand is 1 in the first column, and 0 elsewhere.
  template <class Block>
  static constexpr auto functions() {
    using X = const Block&;
    using T = typename Block::value_type;
    constexpr auto of = [](auto f) { return sweep::traced<Block>(f); };
    return std::array{
        of([](X x, X) { return softmax(x); }),
        of([](X x, X) { return log_softmax(x); }),
        of([](X x, X) { return expand_dims<1>(nn::cross_entropy(x, zeros<std::int32_t, rows>())); }),
        of([](X x, X) { return logsumexp<1>(x, keep_dims); }),
        of([](X x, X first) {
          return reshape<rows, 1>(nn::attention<1>(ones<T, rows, 1, 1>(), expand_dims<2>(x), expand_dims<2>(first)));
        }),
        of([](X x, X first) {
          const auto all = nn::attention<1>(ones<T, rows, 5, 1>(), expand_dims<2>(x), expand_dims<2>(first));
          return reshape<rows, 1>(slice<1, 0, 1>(all));
        }),
        of([](X x, X) { return nn::LayerNorm<width, T>{}(x); }),
        of([](X x, X) { return nn::RmsNorm<width, T>{}(x); }),
        of([](X x, X) { return transpose(nn::BatchNorm<rows, T>{}(transpose(x), nn::Training{})); }),
        of([](X x, X) { return mean<1>(x, keep_dims); }),
    };
  }
};

/// Rows lie around 0 or around a centre of any size, with a spread of any size, of none, or where softmax saturates.
Exact element(const Format& format, Index row, Index j) {
  const Exact specials[] = {0, format.largest, -format.largest, format.least, -inf, 1};
  if (row < 216) return specials[row / (j == 0 ? 1 : j == 1 ? 6 : 36) % 6];
  if (row < 216 + width) return row - 216 == j ? inf : exact(j);
  const Exact centre = row % 2 == 0 ? 0 : format.anywhere(scramble(1, row)) / 2;
  const Exact spreads[] = {format.anywhere(scramble(2, row)) / 2, centre * 4 * format.epsilon, 1, 30,
                           std::log(format.working_normal)};
  return centre + spreads[row % 5] * (2 * Format::fraction(scramble(3, row * width + j)) - 1);
}

void check(const Format& format, const Elements& x, const std::vector<Elements>& results) {
  ASSERT_EQ(results.size(), 3 * std::size(references));
  sweep::Misses misses;
  for (std::size_t result = 0; result < results.size(); ++result) {
    const Reference& reference = references[result / 3];
    const Exact flushed = result % 3 == 0 ? format.working_normal : std::pow(format.working_normal, reference.flushes);
    for (Index i = 0; i < rows * width; ++i) {
      const Row row = {x(i / width, 0), x(i / width, 1), x(i / width, 2)};
      if (std::ranges::max(row) == -inf) continue;
      if (!reference.takes_infinity && !std::isfinite(row[0] + row[1] + row[2])) continue;
      const Expected expected = reference.at(row, static_cast<int>(i % width))[result % 3];
      const Exact slack = 8 * format.working_epsilon * expected.size + flushed;
      if (format.matches(results[result][i], expected.value, slack) || !misses.is_first(result)) continue;
      ADD_FAILURE() << std::setprecision(10) << "derivative " << result % 3 << " of " << reference.name << " in "
                    << format.name << " at element " << i % width << " of [" << row[0] << ", " << row[1] << ", "
                    << row[2] << "] is " << results[result][i] << ", but should be " << expected.value;
    }
  }
}

template <class T>
void sweep_in() {
  const Format format = Format::of<T>();
  const auto x = tabulate<T, rows, width>([&](Index i) { return element(format, i / width, i % width); });
  const auto first = tabulate<T, rows, width>([](Index i) { return i % width == 0; });
  const auto results = sweep::program<Table, Tensor<T, rows, width>>(x, first, first);
  check(format, x, {results.begin(), results.end()});
}

TEST(RowSweep, Half) { sweep_in<half>(); }
TEST(RowSweep, Bfloat16) { sweep_in<bfloat16>(); }
TEST(RowSweep, Float) { sweep_in<float>(); }
TEST(RowSweep, Double) { sweep_in<double>(); }

}  // namespace
