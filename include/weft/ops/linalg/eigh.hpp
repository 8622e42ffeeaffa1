// The eigenvalues and eigenvectors of symmetric matrices.
#pragma once

#include <cmath>
#include <limits>
#include <string_view>

#include "weft/ops/linalg/matrices.hpp"

namespace weft::detail {

/// Changes a symmetric matrix in place into its eigenvectors, as columns. Its other result is the eigenvalues,
/// [..., 1, N], in ascending order. The matrix must be finite.
struct Eigh {
  static constexpr std::string_view name = "eigh";

  bool is_large = false;

  static constexpr TensorTypes results(const TensorTypes& x) {
    return {x[0], {x[0].type, x[0].shape.with(x[0].shape.rank - 2, 1)}};
  }
  constexpr Traits traits(const TensorTypes& x) const {
    return matrix_traits(is_large, 1, x[0], 16 * rows_of(x[0].shape));
  }
  constexpr Vars batched(const Stacks& x) const { return build::operation(*x[0].graph, *this, {x[0]}); }

  /// Only the vectors' cotangent is divided by the gaps between the values, so the values have one where they are
  /// equal.
  static constexpr void pull_back(Pullback& pullback) {
    const Vars y = results_of(pullback.node);
    const Vars g = pullback.dense(y);
    const Var is_diagonal = build::depth_below_diagonal(y[0]) == 0;
    Var inner = where(is_diagonal, g[1], 0);
    if (pullback.cotangents[0].value.exists()) {
      const Var gaps = where(is_diagonal, 1, y[1] - build::transpose_matrices(y[1]));
      inner = where(is_diagonal, inner, TimesOp::times(build::matmul(build::transpose_matrices(y[0]), g[0]), 1 / gaps));
    }
    pullback.give(0, {build::matmul(build::matmul(y[0], inner), build::transpose_matrices(y[0])), {}});
  }

  template <class Values>
  static constexpr Index units() {
    return matrix_count<Values>;
  }

  /// Jacobi's method: each rotation zeroes one element, and sweeps of them converge quadratically.
  template <class Fail, class Matrices, class Values>
  WEFT_INLINE void run_unit(Index number, const Fail& /*fail*/, Matrices matrices, Values all_values) const {
    using T = typename Matrices::value_type;
    const auto vectors = matrix_at(matrices, number);
    const auto values = matrix_at(all_values, number);
    constexpr Index size = rows_of(Matrices::shape);
    T a[size][size];
    for (Index i = 0; i < size * size; ++i)
      a[i / size][i % size] = std::exchange(vectors.elements[i], i / size == i % size ? 1 : 0);

    const auto rotate = [&](Index p, Index q) {
      const T cotangent = (a[q][q] - a[p][p]) / (2 * a[p][q]);
      const T tangent = std::copysign(1 / (std::abs(cotangent) + std::hypot(cotangent, T{1})), cotangent);
      const T cosine = 1 / std::hypot(tangent, T{1});
      const auto turn = [&](T& u, T& v) { v = cosine * (v + tangent * std::exchange(u, cosine * (u - tangent * v))); };
      const T shift = tangent * std::exchange(a[p][q], 0);
      a[q][p] = 0;
      a[p][p] -= shift;
      a[q][q] += shift;
      for (Index i = 0; i < size; ++i) {
        turn(vectors(i, p), vectors(i, q));
        if (i == p || i == q) continue;
        turn(a[i][p], a[i][q]);
        a[p][i] = a[i][p];
        a[q][i] = a[i][q];
      }
    };
    constexpr T negligible = std::numeric_limits<T>::epsilon() / 16;
    for (int sweep = 0, rotations = 1; sweep < 64 && std::exchange(rotations, 0) > 0; ++sweep) {
      for (Index p = 0; p < size; ++p) {
        for (Index q = p + 1; q < size; ++q) {
          if (!(std::abs(a[p][q]) > negligible * std::sqrt(std::abs(a[p][p] * a[q][q])))) continue;
          rotate(p, q);
          ++rotations;
        }
      }
    }

    for (Index i = 0; i < size; ++i) {
      Index least = i;
      for (Index j = i + 1; j < size; ++j) least = a[j][j] < a[least][least] ? j : least;
      values(0, i) = std::exchange(a[least][least], a[i][i]);
      for (Index row = 0; row < size; ++row) std::swap(vectors(row, i), vectors(row, least));
    }
  }
};

namespace build {

/// The eigenvalues [..., N] and eigenvectors of the symmetric part of `a`, which are NaN unless that is finite. The
/// largest element of each vector is positive, so that every back end gives the same.
constexpr Vars eigh(const Var& a) {
  const int last = a.shape().rank - 1;
  const Var scale = scale_for_matrices(a);
  const Var is_finite = reduce(isfinite(a), Reduction::min, 3U << (last - 1));
  const Vars parts = operation(*a.graph, Eigh{is_large_matrix(a)}, {where(is_finite, symmetric_part(a * scale), 0)});
  const Var nan = a.graph->constant(a.type(), std::numeric_limits<double>::quiet_NaN());
  const Var vectors = stop_gradient(parts[0]);
  const Var is_upright =
      reduce(vectors, Reduction::max, 1U << (last - 1)) >= -reduce(vectors, Reduction::min, 1U << (last - 1));
  const Var values = parts[1] / where(is_finite, scale, nan);
  return {reshape(values, a.shape().axes(0, last)), where(is_upright, parts[0], -parts[0]) * where(is_finite, 1, nan)};
}

}  // namespace build
}  // namespace weft::detail
