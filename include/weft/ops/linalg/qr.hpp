// The QR factorization.
#pragma once

#include <cmath>
#include <string_view>

#include "weft/ops/linalg/triangular.hpp"

namespace weft::detail {

/// Changes [..., M, N], with M >= N, in place into Q, whose columns are orthonormal. Its other result is R, [..., N,
/// N]. The signs are LAPACK's.
struct Qr {
  static constexpr std::string_view name = "qr";

  bool is_large = false;

  static constexpr TensorTypes results(const TensorTypes& x) {
    return {x[0], {x[0].type, x[0].shape.with(x[0].shape.rank - 2, columns_of(x[0].shape))}};
  }
  constexpr Traits traits(const TensorTypes& x) const {
    return matrix_traits(is_large, 1, x[0], 4 + 2 * columns_of(x[0].shape));
  }
  constexpr Vars batched(const Stacks& x) const { return build::operation(*x[0].graph, *this, {x[0]}); }

  static constexpr Vars derivative(const Vars& g, const Vars& y, const Vars& /*x*/) {
    using build::matmul, build::transpose_matrices;
    const Var depth = build::depth_below_diagonal(y[1]);
    const Var inner =
        matmul(y[1], transpose_matrices(where(depth <= 0, g[1], 0))) - matmul(transpose_matrices(g[0]), y[0]);
    const Var mirrored = where(depth >= 0, inner, transpose_matrices(inner));
    return {
        transpose_matrices(TriangularSolve{.upper = true}(y[1], transpose_matrices(g[0] + matmul(y[0], mirrored))))};
  }

  template <class Triangles>
  static constexpr Index units() {
    return matrix_count<Triangles>;
  }

  /// Householder's reflections are kept below the diagonal, and then multiplied out from last to first.
  template <class Fail, class Matrices, class Triangles>
  WEFT_INLINE void run_unit(Index number, const Fail& /*fail*/, Matrices matrices, Triangles triangles) const {
    using T = typename Matrices::value_type;
    const auto a = matrix_at(matrices, number);
    const auto r = matrix_at(triangles, number);
    T weights[a.columns];
    const auto reflect_later_columns = [&](Index k) {
      for (Index j = k + 1; j < a.columns; ++j) {
        T along = a(k, j);
        for (Index i = k + 1; i < a.rows; ++i) along += a(i, k) * a(i, j);
        along *= weights[k];
        a(k, j) -= along;
        for (Index i = k + 1; i < a.rows; ++i) a(i, j) -= along * a(i, k);
      }
    };
    for (Index k = 0; k < a.columns; ++k) {
      T below = 0;
      for (Index i = k + 1; i < a.rows; ++i) below = std::hypot(below, a(i, k));
      const T head = a(k, k);
      a(k, k) = below == 0 ? head : -std::copysign(std::hypot(head, below), head);
      weights[k] = below == 0 ? 0 : (a(k, k) - head) / a(k, k);
      for (Index i = k + 1; below != 0 && i < a.rows; ++i) a(i, k) /= head - a(k, k);
      reflect_later_columns(k);
      for (Index j = 0; j < a.columns; ++j) r(k, j) = j < k ? 0 : std::exchange(a(k, j), 0);
    }
    for (Index k = a.columns - 1; k >= 0; --k) {
      reflect_later_columns(k);
      for (Index i = k + 1; i < a.rows; ++i) a(i, k) *= -weights[k];
      a(k, k) = 1 - weights[k];
    }
  }
};

namespace build {

/// Q [..., M, K] and R [..., K, N], where K is the smaller of M and N.
constexpr Vars qr(const Var& a) {
  const int last = a.shape().rank - 1;
  const Index rows = rows_of(a.shape());
  const Index columns = columns_of(a.shape());
  const Var tall = slice(a, last, 0, rows < columns ? rows : columns);
  const Var scale = scale_for_matrices(tall);
  Vars parts = operation(*a.graph, Qr{is_large_matrix(a)}, {tall * scale});
  parts[1] = parts[1] / scale;
  if (rows < columns)
    parts[1] = concatenate(parts[1], matmul(transpose_matrices(parts[0]), slice(a, last, rows, columns)), last);
  return parts;
}

}  // namespace build
}  // namespace weft::detail
