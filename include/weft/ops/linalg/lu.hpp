// The LU factorization, and the solutions and determinants that come from it. It has no derivative itself: theirs are
// simpler in terms of the matrix.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "weft/ops/linalg/triangular.hpp"

namespace weft::detail {

/// Factors a matrix in place, with partial pivoting. Its other result, [..., N, 1], has the row that was swapped with
/// each, counted from 0.
struct Lu {
  static constexpr std::string_view name = "lu";

  bool is_large = false;

  static constexpr TensorTypes results(const TensorTypes& x) {
    return {x[0], {DType::i32, x[0].shape.with(x[0].shape.rank - 1, 1)}};
  }
  constexpr Traits traits(const TensorTypes& x) const {
    return matrix_traits(is_large, 1, x[0], 3 + rows_of(x[0].shape) / 2);
  }
  constexpr Vars batched(const Stacks& x) const { return build::operation(*x[0].graph, *this, {x[0]}); }

  template <class Swaps>
  static constexpr Index units() {
    return matrix_count<Swaps>;
  }

  template <class Fail, class Matrices, class Swaps>
  WEFT_INLINE void run_unit(Index number, const Fail& /*fail*/, Matrices matrices, Swaps swaps) const {
    const auto a = matrix_at(matrices, number);
    for (Index k = 0; k < a.rows; ++k) {
      Index pivot = k;
      for (Index i = k + 1; i < a.rows; ++i) pivot = std::abs(a(i, k)) > std::abs(a(pivot, k)) ? i : pivot;
      matrix_at(swaps, number)(k, 0) = static_cast<std::int32_t>(pivot);
      for (Index j = 0; j < a.rows; ++j) std::swap(a(k, j), a(pivot, j));
      for (Index i = k + 1; i < a.rows && a(k, k) != 0; ++i) {
        const auto multiplier = a(i, k) /= a(k, k);
        for (Index j = k + 1; j < a.rows; ++j) a(i, j) -= multiplier * a(k, j);
      }
    }
  }
};

/// Zeroes each pivot that is no larger than the rounding errors of the terms that cancelled in it. A singular matrix
/// seldom leaves an exact zero, and would otherwise get a huge solution that means nothing.
struct FlushPivots {
  static constexpr std::string_view name = "flush pivots";

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  static constexpr Traits traits(const TensorTypes& x) { return {.in_place = 1, .serial_work = x[0].shape.size()}; }
  static constexpr Vars batched(const Stacks& x) { return build::operation(*x[0].graph, FlushPivots{}, {x[0]}); }

  template <class Factors>
  static constexpr Index units() {
    return Factors::size() / rows_of(Factors::shape);
  }

  template <class Fail, class Factors>
  WEFT_INLINE void run_unit(Index unit, const Fail& /*fail*/, Factors factors) const {
    using T = typename Factors::value_type;
    constexpr Index size = rows_of(Factors::shape);
    const auto a = matrix_at(factors, unit / size);
    const Index k = unit % size;
    T cancelled = 0;
    for (Index j = 0; j < k; ++j) cancelled += std::abs(a(k, j) * a(j, k));
    if (std::abs(a(k, k)) < 4 * std::numeric_limits<T>::epsilon() * cancelled) a(k, k) = 0;
  }
};

/// From the swaps of an `Lu`, the row of the matrix that ends in each place; or, `inverted`, the place of each row.
struct RowOrder {
  static constexpr std::string_view name = "row order";

  bool inverted = false;

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  static constexpr Traits traits(const TensorTypes& x) { return {.serial_work = 4 * x[0].shape.size()}; }
  constexpr Vars batched(const Stacks& x) const { return build::operation(*x[0].graph, *this, {x[0]}); }

  template <class Orders>
  static constexpr Index units() {
    return matrix_count<Orders>;
  }

  template <class Fail, class Swaps, class Orders>
  WEFT_INLINE void run_unit(Index number, const Fail& /*fail*/, Swaps swaps, Orders orders) const {
    const auto order = matrix_at(orders, number);
    for (Index i = 0; i < order.rows; ++i) order(i, 0) = static_cast<std::int32_t>(i);
    for (Index step = 0; step < order.rows; ++step) {
      const Index k = inverted ? order.rows - 1 - step : step;
      std::swap(order(k, 0), order(matrix_at(swaps, number)(k, 0), 0));
    }
  }
};

/// The solution for a matrix, or its transpose. Its operands are the matrix, its factors, their swaps, and the
/// right-hand sides. Only its derivative reads the first.
struct LuSolve {
  static constexpr std::string_view name = "lu solve";

  bool transposed = false;

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[3]}; }

  /// The batch axes of the first three broadcast with those of `b`.
  constexpr Var operator()(const Vars& x, const Var& b) const {
    const auto solve = [&](const Vars& own, const Var& sides) {
      return build::result_of(*b.graph, *this, {own[0], own[1], own[2], sides});
    };
    return build::with_equal_batches({x[0], x[1], x[2]}, b, solve);
  }

  constexpr Vars decompose(const Vars& x) const {
    const Var order = build::result_of(*x[0].graph, RowOrder{transposed}, {x[2]});
    const auto reordered = [&](const Var& sides) {
      const Index size = rows_of(sides.shape());
      const Index batch = batch_of(sides.shape()).size();
      const Var rows = build::reshape(sides, {2, {batch * size, columns_of(sides.shape())}});
      return build::reshape(
          build::take(rows, build::joined_indices(build::reshape(order, {2, {batch, size}}), size), 0), sides.shape());
    };
    const TriangularSolve lower{.transposed = transposed, .unit_diagonal = true};
    const TriangularSolve upper{.upper = true, .transposed = transposed};
    if (transposed) return {reordered(lower(x[1], upper(x[1], x[3])))};
    return {upper(x[1], lower(x[1], reordered(x[3])))};
  }

  constexpr Vars derivative(const Vars& g, const Vars& y, const Vars& x) const {
    const Var by_sides = LuSolve{!transposed}(x, g[0]);
    const Var product = transposed ? build::matmul(y[0], build::transpose_matrices(by_sides))
                                   : build::matmul(by_sides, build::transpose_matrices(y[0]));
    return {-product, {}, {}, by_sides};
  }

  constexpr Vars batched(const Stacks& x) const { return {(*this)({x[0], x[1], x[2]}, x[3])}; }
};

namespace build {

/// The factors of `a`, and their swaps.
constexpr Vars lu(const Var& a) {
  Vars parts = operation(*a.graph, Lu{is_large_matrix(a)}, {stop_gradient(a)});
  parts[0] = result_of(*a.graph, FlushPivots{}, {parts[0]});
  return parts;
}

constexpr Var solve(const Var& a, const Var& b) {
  return with_stack_room([&] {
    const Vars parts = lu(a);
    return LuSolve{}({a, verified(parts[0], VerifyFactor::Of::lu), parts[1]}, b);
  });
}

constexpr Var inverse(const Var& a) { return solve(a, identity_matrix(*a.graph, a.type(), rows_of(a.shape()))); }

constexpr void pull_back_log_determinant(const Var& g, const Var& /*y*/, const Var* x, Var* cotangents) {
  cotangents[0] = reshape(g, g.shape().then(1).then(1)) * transpose_matrices(inverse(x[0]));
}

/// The sign of the determinant, and the logarithm of its size.
constexpr Vars sign_and_log_determinant(const Var& a) {
  const Vars parts = lu(a);
  const Var pivots = diagonal(parts[0]);
  const Shape batch = batch_of(a.shape());
  const Var stays = reshape(parts[1], pivots.shape()) == coordinate(*a.graph, pivots.shape(), batch.rank);
  const Var signs =
      reduce(where(stays, sign(pivots), -sign(pivots)), Reduction::product, 1U << batch.rank) + 0;  // Not -0.
  const Var size = reshape(reduce(log(abs(pivots)), Reduction::sum, 1U << batch.rank), batch);
  return {reshape(signs, batch), with_derivative("log_determinant", pull_back_log_determinant, size, a)};
}

}  // namespace build
}  // namespace weft::detail
