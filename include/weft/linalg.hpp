// Linear algebra on float and double matrices, which are the last two axes. Any axes before those are a batch.
//
// A matrix that is singular, or not positive definite, throws where it cannot be used. Under `vmap` it gives NaNs or
// infinities to its own member instead. On a GPU, matrices of more than 16 rows also need <weft/cusolver.hpp>.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/backend/cpu/linalg/kernels.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace linalg {

enum class Triangle : bool { lower, upper };

}  // namespace linalg

namespace detail {

template <class A>
constexpr bool check_matrices() {
  constexpr bool are_matrices = A::rank >= 2 && OneOf<typename A::value_type, float, double>;
  static_assert(are_matrices, "weft: linalg needs matrices [..., rows, columns] of float or double");
  return are_matrices;
}

template <class A>
constexpr bool check_square() {
  if constexpr (check_matrices<A>()) {
    static_assert(rows_of(A::shape) == columns_of(A::shape), "weft: this function of linalg needs square matrices");
    return rows_of(A::shape) == columns_of(A::shape);
  }
  return false;
}

/// As in NumPy, `B` is one vector only if it has one axis.
template <class A, class B>
constexpr Shape solution_shape() {
  if constexpr (check_square<A>()) {
    constexpr Shape batch = broadcast_shape(batch_of(A::shape), batch_of(B::shape));
    constexpr bool fits = B::rank > 0 && B::shape[B::rank > 1 ? B::rank - 2 : 0] == rows_of(A::shape) &&
                          broadcasts_to(batch_of(B::shape), batch);
    static_assert(fits,
                  "weft: a matrix [..., N, N] needs right-hand sides [N] or [..., N, K], whose batch axes broadcast "
                  "with its own");
    static_assert(std::is_same_v<typename A::value_type, typename B::value_type>,
                  "weft: these operands have different element types; convert one with cast<T>(x)");
    if constexpr (fits) return batch.then(B::shape, B::rank > 1 ? B::rank - 2 : 0, B::rank);
  }
  return B::shape;
}

enum class System : std::uint8_t { general, lower, upper, factored };

template <System Kind>
struct SolveRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& a, const Var& b) {
    if (b.shape().rank > 1) return solve(a, b);
    const Var column = solve(a, build::reshape(b, b.shape().then(1)));
    return build::reshape(column, column.shape().axes(0, column.shape().rank - 1));
  }

  static constexpr Var solve(const Var& a, const Var& b) {
    if (Kind == System::general) return build::solve(a, b);
    const Var x = build::solve_triangular(a, b, Kind == System::upper);
    return Kind == System::factored ? build::solve_triangular(build::transpose_matrices(a), x, true) : x;
  }
};

template <System Kind, class A, class B>
constexpr auto solution(const A& a, const B& b) {
  return make_expression<SolveRule<Kind>, typename A::value_type,
                         solution_shape<typename A::Evaluated, typename B::Evaluated>()>(a, b);
}

struct CholeskyRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& a) { return build::cholesky(a); }
};

struct InverseRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& a) { return build::inverse(a); }
};

struct DiagonalRule {
  static constexpr Var lower(Graph& /*graph*/, const Var& a) { return build::diagonal(a); }
};

struct DeterminantRule {
  static constexpr Vars lower_all(const Vars& x) { return build::sign_and_log_determinant(x[0]); }
};

struct QrRule {
  static constexpr Vars lower_all(const Vars& x) { return build::qr(x[0]); }
};

struct EighRule {
  static constexpr Vars lower_all(const Vars& x) { return build::eigh(x[0]); }
};

/// The pair of results that `Rule` gives for `a`, which have these shapes.
template <class Rule, Shape First, Shape Second, class A>
constexpr auto pair_of(const A& a) {
  using T = typename A::value_type;
  using Results = std::pair<decltype(tensor_of<T>(extents_of<First>())), decltype(tensor_of<T>(extents_of<Second>()))>;
  return SeveralResults<Rule, Results, typename A::Evaluated>::of(a);
}

}  // namespace detail

namespace linalg {

/// The lower triangular L with L L' = (a + a') / 2.
template <Expression A>
constexpr auto cholesky(const A& a) {
  if constexpr (detail::check_square<typename A::Evaluated>())
    return detail::make_expression<detail::CholeskyRule, typename A::value_type, A::shape>(a);
}

/// The x with a x = b, for `b` of shape [N] or [..., N, K]. The batch axes broadcast.
template <Expression A, Expression B>
constexpr auto solve(const A& a, const B& b) {
  return detail::solution<detail::System::general>(a, b);
}

/// The same for one triangle of `a`. The other is not read.
template <Triangle Which = Triangle::lower, Expression A, Expression B>
constexpr auto solve_triangular(const A& a, const B& b) {
  return detail::solution < Which == Triangle::lower ? detail::System::lower : detail::System::upper > (a, b);
}

/// The same for the matrix whose `cholesky` is `factor`.
template <Expression A, Expression B>
constexpr auto cholesky_solve(const A& factor, const B& b) {
  return detail::solution<detail::System::factored>(factor, b);
}

template <Expression A>
constexpr auto inverse(const A& a) {
  if constexpr (detail::check_square<typename A::Evaluated>())
    return detail::make_expression<detail::InverseRule, typename A::value_type, A::shape>(a);
}

/// [..., N, N] to [..., N].
template <Expression A>
constexpr auto diagonal(const A& a) {
  if constexpr (detail::check_square<typename A::Evaluated>())
    return detail::make_expression<detail::DiagonalRule, typename A::value_type, A::shape.axes(0, A::rank - 1)>(a);
}

/// The pair of the determinant's sign and the logarithm of its size. A singular matrix gives 0 and minus infinity.
template <Expression A>
constexpr auto slogdet(const A& a) {
  if constexpr (detail::check_square<typename A::Evaluated>())
    return detail::pair_of<detail::DeterminantRule, detail::batch_of(A::shape), detail::batch_of(A::shape)>(a);
}

/// For [..., M, N], the pair of Q [..., M, K] with orthonormal columns and the upper triangular R [..., K, N], where K
/// is the smaller of M and N.
template <Expression A>
constexpr auto qr(const A& a) {
  if constexpr (detail::check_matrices<typename A::Evaluated>()) {
    constexpr Index inner = std::min(detail::rows_of(A::shape), detail::columns_of(A::shape));
    return detail::pair_of<detail::QrRule, A::shape.with(A::rank - 1, inner), A::shape.with(A::rank - 2, inner)>(a);
  }
}

/// For (a + a') / 2, the pair of the eigenvalues [..., N] in ascending order and the eigenvectors, as columns. The
/// largest element of each vector is positive.
template <Expression A>
constexpr auto eigh(const A& a) {
  if constexpr (detail::check_square<typename A::Evaluated>())
    return detail::pair_of<detail::EighRule, A::shape.axes(0, A::rank - 1), A::shape>(a);
}

}  // namespace linalg
}  // namespace weft
