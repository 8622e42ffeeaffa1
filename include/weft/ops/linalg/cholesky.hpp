// The Cholesky factorization.
#pragma once

#include <cmath>
#include <limits>
#include <string_view>

#include "weft/ops/linalg/triangular.hpp"

namespace weft::detail {

/// The symmetric cotangent of a matrix, from its factor and that factor's cotangent. The CPU's kernel runs the blocked
/// factorization backwards (Murray, 2016), which takes a fifth of the arithmetic of the formula.
struct CholeskyPullback {
  static constexpr std::string_view name = "cholesky pullback";
  static constexpr bool has_kernel(Target target, const TensorTypes& /*x*/) { return target == Target::cpu; }
  static constexpr bool is_large = true;

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  static constexpr Traits traits(const TensorTypes& /*x*/) { return {.in_place = 1}; }
  static constexpr Vars batched(const Stacks& x) {
    return build::operation(*x[0].graph, CholeskyPullback{}, x.stacks());
  }

  static constexpr Vars decompose(const Vars& x) {
    const Var& factor = x[1];
    const Var depth = build::depth_below_diagonal(factor);
    const Var product = build::matmul(build::transpose_matrices(factor), where(depth >= 0, x[0], 0));
    const Var lower = where(depth > 0, product, where(depth == 0, product * 0.5, 0));
    const TriangularSolve solve{.transposed = true};
    return {build::symmetric_part(solve(factor, build::transpose_matrices(solve(factor, lower))))};
  }
};

/// The lower factor of the symmetric part of its operand. It is all NaN if that is not positive definite.
struct Cholesky {
  static constexpr std::string_view name = "cholesky";

  bool is_large = false;
  bool is_verified = false;  ///< Whether its derivative must verify the factor too, in case nothing else reads that.

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  constexpr Traits traits(const TensorTypes& x) const {
    return matrix_traits(is_large, 0, x[0], 3 + rows_of(x[0].shape) / 4);
  }
  constexpr Vars batched(const Stacks& x) const { return build::operation(*x[0].graph, Cholesky{is_large}, {x[0]}); }

  constexpr Vars derivative(const Vars& g, const Vars& y, const Vars& /*x*/) const {
    const Vars operands{g[0], is_verified ? build::verified(y[0], VerifyFactor::Of::cholesky) : y[0]};
    if (is_large) return build::operation(*g[0].graph, CholeskyPullback{}, operands);
    return CholeskyPullback::decompose(operands);
  }

  template <class Factors>
  static constexpr Index units() {
    return matrix_count<Factors>;
  }

  template <class Fail, class Matrices, class Factors>
  WEFT_INLINE void run_unit(Index number, const Fail& /*fail*/, Matrices matrices, Factors factors) const {
    using T = typename Factors::value_type;
    const auto a = matrix_at(matrices, number);
    const auto l = matrix_at(factors, number);
    bool is_definite = true;
    WEFT_SHORT_LOOP
    for (Index j = 0; j < l.rows; ++j) {
      WEFT_SHORT_LOOP
      for (Index i = 0; i < l.rows; ++i) {
        T rest = a(i, j) / 2 + a(j, i) / 2;
        for (Index k = 0; k < j && i >= j; ++k) rest -= l(i, k) * l(j, k);
        is_definite = is_definite && (i != j || rest > 0);
        l(i, j) = i < j ? 0 : i == j ? simd::sqrt(simd::Scalar<T>(rest)).raw : rest / l(j, j);
      }
    }
    for (Index i = 0; !is_definite && i < l.rows * l.rows; ++i) l.elements[i] = std::numeric_limits<T>::quiet_NaN();
  }
};

namespace build {

constexpr Var cholesky(const Var& a) {
  return verified(result_of(*a.graph, Cholesky{is_large_matrix(a), true}, {a}), VerifyFactor::Of::cholesky);
}

}  // namespace build
}  // namespace weft::detail
