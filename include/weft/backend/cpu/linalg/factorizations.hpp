// The factorizations of large matrices on the CPU. Eigen's solver classes allocate, so these call the routines inside
// them: on the leaves of a recursion for Cholesky and LU, and on the whole matrix for QR and the eigenvalues.
#pragma once

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <cstdint>
#include <limits>

#include "weft/backend/cpu/linalg/blocks.hpp"

namespace weft::detail::cpu::linalg {

/// c -= a * b, for only the upper triangle of `c`. Some of the rest changes too.
template <class T>
void subtract_upper(const Block<T>& c, Left<T> a, const Block<T>& b) {
  constexpr Index band = 32;
  for (Index first = 0; first < c.cols(); first += band) {
    const Index width = std::min(band, c.cols() - first);
    subtract_product(part(c, 0, first, first + width, width), a, part(b, 0, first, b.rows(), width));
  }
}

/// Changes the upper triangle into U, with a = U'U. Rows of U suit the solves. Returns whether there is one.
template <class T>
bool factor_upper(Block<T> a) {
  if (a.rows() <= leaf_size)
    return Eigen::internal::llt_inplace<T, Eigen::Upper>::unblocked(a) < 0 && (a.diagonal().array() > 0).all();
  const Quarters<T> parts(a);
  if (!factor_upper(parts.first)) return false;
  solve_triangular(parts.first, {.upper = true, .transposed = true}, parts.right);
  subtract_upper(parts.second, Left(parts.right, true), parts.right);
  return factor_upper(parts.second);
}

template <class T>
void cholesky(const Block<T>& a, Block<T> factor) {
  factor = a;
  factor.transposeInPlace();
  factor = factor * T{0.5} + a * T{0.5};
  if (!factor_upper(factor)) return static_cast<void>(factor.setConstant(std::numeric_limits<T>::quiet_NaN()));
  for (Index i = 1; i < factor.rows(); ++i) factor.row(i).head(i).setZero();
  factor.transposeInPlace();
}

/// Undoes `factor_upper`, step by step. It changes the upper triangle of `g` from the cotangent of `u` into the whole,
/// symmetric cotangent of the matrix.
template <class T>
void pull_back_upper(const Block<T>& u, Block<T> g) {
  const Index size = u.rows();
  if (size > leaf_size / 2) {
    const Quarters<T> factor(u);
    Quarters<T> parts(g);
    pull_back_upper(factor.second, parts.second);
    subtract_product(parts.right, Left(factor.right, false), parts.second, T{2});
    solve_triangular(factor.first, {.upper = true}, parts.right);
    parts.below = parts.right.transpose();
    subtract_upper(parts.first, Left(factor.right, false), parts.below);
    pull_back_upper(factor.first, parts.first);
    parts.right *= T{0.5};
    parts.below *= T{0.5};
    return;
  }
  for (Index k = size - 1; k >= 0; --k) {
    for (Index j = k + 1; j < size; ++j) {
      for (Index i = k + 1; i < size; ++i) g(k, j) -= 2 * u(k, i) * g(i, j);
      g(k, j) = g(j, k) = g(k, j) / (2 * u(k, k));
      g(k, k) -= 2 * u(k, j) * g(k, j);
    }
    g(k, k) /= 2 * u(k, k);
  }
}

/// `scratch` holds one matrix.
template <class T>
void cholesky_pullback(const Block<T>& factor, Block<T> g, T* scratch) {
  Block<T> upper = block_at(scratch, g.rows(), g.rows(), g.rows());
  upper = factor;
  upper.transposeInPlace();
  g.transposeInPlace();
  pull_back_upper(upper, g);
}

/// Factors `width` columns from `first` on, and swaps the whole of each row.
template <class T>
void lu(Block<T> a, std::int32_t* swaps, Index first, Index width) {
  const Index size = a.rows();
  if (width <= leaf_size) {
    using Unblocked = Eigen::internal::partial_lu_impl<T, Eigen::RowMajor, std::int32_t>;
    Block<T> columns = part(a, first, first, size - first, width);
    typename Unblocked::MatrixTypeRef panel(columns);
    std::int32_t swap_count = 0;
    Unblocked::unblocked_lu(panel, swaps + first, swap_count);
    for (Index k = first; k < first + width; ++k) {
      const Index other = swaps[k] += static_cast<std::int32_t>(first);
      a.row(k).head(first).swap(a.row(other).head(first));
      a.row(k).tail(size - first - width).swap(a.row(other).tail(size - first - width));
    }
    return;
  }
  const Index head = first_half(width);
  const Index next = first + head;
  lu(a, swaps, first, head);
  const Block<T> right = part(a, first, next, head, width - head);
  solve_triangular(part(a, first, first, head, head), {.unit_diagonal = true}, right);
  subtract_product(part(a, next, next, size - next, width - head), Left(part(a, next, first, size - next, head), false),
                   right);
  lu(a, swaps, next, width - head);
}

template <class T>
using Columns = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>>;

template <class T>
using Vector = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, 1>>;

/// Multiplies out the reflections that lie below a diagonal of `packed`, which starts at row `shift`.
template <class T>
void expand_reflections(Columns<T>& packed, const Vector<T>& weights, Index shift, Columns<T>& q, T* scratch) {
  q.setIdentity();
  for (Index k = weights.size() - 1; k >= 0; --k) {
    const Index rows = q.rows() - k - shift;
    q.bottomRightCorner(rows, q.cols() - k - shift)
        .applyHouseholderOnTheLeft(packed.col(k).tail(rows - 1), weights[k], scratch);
  }
}

/// `scratch` holds two matrices and two rows.
template <class T>
void qr(Block<T> a, Block<T> r, T* scratch) {
  Columns<T> packed(scratch, a.rows(), a.cols());
  Columns<T> q(scratch + a.size(), a.rows(), a.cols());
  Vector<T> weights(scratch + 2 * a.size(), a.cols());
  packed = a;
  Eigen::internal::householder_qr_inplace_unblocked(packed, weights, weights.data() + a.cols());
  r = packed.topRows(a.cols()).template triangularView<Eigen::Upper>();
  expand_reflections(packed, weights, 0, q, weights.data() + a.cols());
  a = q;
}

/// `scratch` holds one matrix and two rows. The results are NaN if the iteration does not converge.
template <class T>
void eigh(Block<T> a, Block<T> row, T* scratch) {
  const Index size = a.rows();
  Columns<T> packed(scratch, size, size);
  Columns<T> vectors(a.data(), size, size);
  Vector<T> weights(scratch + a.size(), size - 1);
  Vector<T> values(row.data(), size);
  packed = vectors;
  Eigen::internal::tridiagonalization_inplace(packed, weights);
  expand_reflections(packed, weights, 1, vectors, weights.data() + size);
  values = packed.diagonal();
  Vector<T>& subdiagonal = weights = packed.template diagonal<-1>();
  if (Eigen::internal::computeFromTridiagonal_impl(values, subdiagonal, 30, true, vectors) != Eigen::Success) {
    values.setConstant(std::numeric_limits<T>::quiet_NaN());
    vectors.setConstant(std::numeric_limits<T>::quiet_NaN());
  }
  a.transposeInPlace();
}

}  // namespace weft::detail::cpu::linalg
