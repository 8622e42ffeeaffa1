// Solving with triangular matrices.
#pragma once

#include <string_view>

#include "weft/ops/linalg/matrices.hpp"
#include "weft/simd/memory.hpp"

namespace weft::detail {

/// Changes right-hand sides [..., N, K] in place into the solution for one triangle of [..., N, N], or its transpose.
struct TriangularSolve {
  static constexpr std::string_view name = "triangular solve";

  bool upper = false;  ///< The triangle that is stored.
  bool transposed = false;
  bool unit_diagonal = false;
  bool is_large = false;

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  constexpr Traits traits(const TensorTypes& x) const {
    return matrix_traits(is_large, 1, x[0], 2 + rows_of(x[0].shape) / 2);
  }

  /// Their batch axes broadcast.
  constexpr Var operator()(const Var& a, const Var& b) const {
    const TriangularSolve op{upper, transposed, unit_diagonal, is_large_matrix(a)};
    const auto solve = [&](const Vars& matrices, const Var& sides) {
      return build::result_of(*a.graph, op, {sides, matrices[0]});
    };
    return with_stack_room([&] { return build::with_equal_batches({a}, b, solve); });
  }

  constexpr Vars derivative(const Vars& g, const Vars& y, const Vars& x) const {
    const Var by_sides = TriangularSolve{upper, !transposed, unit_diagonal}(x[1], g[0]);
    const Var product = transposed ? build::matmul(y[0], build::transpose_matrices(by_sides))
                                   : build::matmul(by_sides, build::transpose_matrices(y[0]));
    const Var depth = build::depth_below_diagonal(product) * (upper ? -1 : 1);
    return {by_sides, where(depth >= (unit_diagonal ? 1 : 0), -product, 0)};
  }

  constexpr Vars batched(const Stacks& x) const { return {(*this)(x[1], x[0])}; }

  constexpr bool goes_down() const { return upper == transposed; }

  /// A unit is one vector of columns.
  template <class Sides>
  static constexpr Index units() {
    return matrix_count<Sides> *
           ceil_div(columns_of(Sides::shape), simd::lanes_across<typename Sides::value_type>(columns_of(Sides::shape)));
  }

  template <class Fail, class Matrices, class Sides>
  WEFT_INLINE void run_unit(Index unit, const Fail& /*fail*/, Matrices matrices, Sides sides) const {
    using T = typename Sides::value_type;
    constexpr Index size = rows_of(Sides::shape);
    constexpr Index columns = columns_of(Sides::shape);
    constexpr int lanes = simd::lanes_across<T>(columns);
    constexpr Index vectors = ceil_div(columns, lanes);
    const auto a = matrix_at(matrices, unit / vectors);
    const auto x = matrix_at(sides, unit / vectors);
    const auto row_at = [&](Index step) { return goes_down() ? step : size - 1 - step; };
    simd::with_count<lanes, columns>(unit % vectors, [&](auto count) {
      simd::Lanes<T, lanes> solved[size];
      WEFT_SHORT_LOOP
      for (Index step = 0; step < size; ++step) {
        const Index i = row_at(step);
        auto rest = simd::load<lanes, count()>(&x(i, unit % vectors * lanes));
        WEFT_SHORT_LOOP
        for (Index earlier = 0; earlier < step; ++earlier)
          rest = rest - solved[earlier] * (transposed ? a(row_at(earlier), i) : a(i, row_at(earlier)));
        solved[step] = unit_diagonal ? rest : rest / a(i, i);
        simd::store<lanes, count()>(&x(i, unit % vectors * lanes), solved[step]);
      }
    });
  }
};

namespace build {

/// The solution for the `upper` or lower triangle of `a`. It throws if that has a zero on its diagonal.
constexpr Var solve_triangular(const Var& a, const Var& b, bool upper) {
  const int rank = a.shape().rank;
  const bool transposed = a.node().kind == NodeKind::transpose &&
                          a.node().attributes.order == Permutation::swapping(rank, rank - 2, rank - 1);
  return TriangularSolve{upper != transposed, transposed}(
      verified(transposed ? a.input(0) : a, VerifyFactor::Of::triangle), b);
}

}  // namespace build
}  // namespace weft::detail
