// Linear algebra on large matrices on a GPU, one matrix of a batch after another. To the libraries, which are
// column-major, each of Weft's matrices is its transpose.
#pragma once

#include <cstdint>
#include <limits>

#include "weft/backend/cuda/entry.hpp"
#include "weft/backend/cuda/solver.hpp"
#include "weft/ops/linalg/cholesky.hpp"
#include "weft/ops/linalg/eigh.hpp"
#include "weft/ops/linalg/lu.hpp"
#include "weft/ops/linalg/qr.hpp"

namespace weft::detail::cuda {

enum class Kept : std::uint8_t { all, lower, upper };

/// Copies a part of a matrix with these strides to a row-major one, with zeros elsewhere. It writes only NaN if there
/// is an `info` that tells of a breakdown.
template <class T>
__global__ void deliver_kernel(const T* from, Index row_stride, Index column_stride, T* to, Index rows, Index columns,
                               Kept kept, const int* info) {
  const Index i = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (i >= rows * columns) return;
  const Index row = i / columns;
  const Index column = i % columns;
  const bool is_kept = kept == Kept::all || (kept == Kept::lower ? row >= column : row <= column);
  to[i] = info != nullptr && *info != 0 ? std::numeric_limits<T>::quiet_NaN()
          : is_kept                     ? from[row * row_stride + column * column_stride]
                                        : 0;
}

template <class T, Index Rows, Index Columns>
void deliver(const Call& call, const T* from, Index row_stride, Index column_stride, MatrixRef<T, Rows, Columns> to,
             Kept kept, const int* info) {
  launch(deliver_kernel<T>, ceil_div(Rows * Columns, block_threads), block_threads, call.stream, from, row_stride,
         column_stride, to.elements, Rows, Columns, kept, info);
}

/// A pivot that is out of range, as cuSOLVER does not rule out for a NaN, becomes no swap.
template <class Row>
__global__ void count_from_zero_kernel(Row* swaps, Index size) {
  const Index i = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (i < size) swaps[i] = swaps[i] > i && swaps[i] <= size ? swaps[i] - 1 : static_cast<Row>(i);
}

/// `Each::run(solver, call, op, first, second)` gets one matrix of each slot.
template <class Each>
struct MatrixKernel {
  template <class First, class Second>
  static void launch(const Call& call, const auto& op, First first, Second second) {
    static_assert(First::size() / matrix_count<First> <= INT32_MAX,
                  "weft: cuSOLVER takes matrices of at most 2^31 - 1 elements");
    for (Index i = 0; i < matrix_count<First>; ++i)
      Each::run(Solver::of_this_thread(), call, op, matrix_at(first, i), matrix_at(second, i));
  }
};

template <>
struct LibraryKernel<TriangularSolve> : MatrixKernel<LibraryKernel<TriangularSolve>> {
  static void run(Solver& solver, const Call& /*call*/, const TriangularSolve& op, auto a, auto sides) {
    solver.solve_from_right(op.upper ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
                            op.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                            op.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT, sides.columns, sides.rows,
                            a.elements, sides.elements);
  }
};

template <>
struct LibraryKernel<Cholesky> : MatrixKernel<LibraryKernel<Cholesky>> {
  template <class T, Index Size>
  static void run(Solver& solver, const Call& call, const Cholesky& /*op*/, auto a, MatrixRef<T, Size, Size> factor) {
    solver.combine<T>(Size, Size, 0.5, 0.5, a.elements, factor.elements);
    solver.cholesky(Size, factor.elements);
    deliver(call, factor.elements, Size, 1, factor, Kept::lower, solver.info());
  }
};

template <>
struct LibraryKernel<Lu> : MatrixKernel<LibraryKernel<Lu>> {
  template <class T, Index Size>
  static void run(Solver& solver, const Call& call, const Lu& /*op*/, MatrixRef<T, Size, Size> a, auto swaps) {
    T* const columns = solver.room<T>(Size * Size);
    solver.combine<T>(Size, Size, 0, 1, a.elements, columns);
    solver.lu(Size, columns, swaps.elements);
    solver.combine<T>(Size, Size, 0, 1, columns, a.elements);
    cuda::launch(count_from_zero_kernel<std::int32_t>, ceil_div(Size, block_threads), block_threads, call.stream,
                 swaps.elements, Size);
  }
};

template <>
struct LibraryKernel<Qr> : MatrixKernel<LibraryKernel<Qr>> {
  template <class T, Index Rows, Index Columns>
  static void run(Solver& solver, const Call& call, const Qr& /*op*/, MatrixRef<T, Rows, Columns> a, auto r) {
    T* const columns = solver.room<T>((Rows + 1) * Columns);
    T* const weights = columns + Rows * Columns;
    solver.combine<T>(Rows, Columns, 0, 1, a.elements, columns);
    solver.reflect(Rows, Columns, columns, weights);
    deliver(call, columns, 1, Rows, r, Kept::upper, nullptr);
    solver.expand(Rows, Columns, columns, weights);
    solver.combine<T>(Columns, Rows, 0, 1, columns, a.elements);
  }
};

template <>
struct LibraryKernel<Eigh> : MatrixKernel<LibraryKernel<Eigh>> {
  template <class T, Index Size>
  static void run(Solver& solver, const Call& call, const Eigh& /*op*/, MatrixRef<T, Size, Size> a, auto values) {
    T* const columns = solver.room<T>(Size * Size);
    solver.combine<T>(Size, Size, 1, 0, a.elements, columns);
    solver.eigenvectors(Size, columns, values.elements);
    deliver(call, columns, 1, Size, a, Kept::all, solver.info());
    deliver(call, values.elements, Size, 1, values, Kept::all, solver.info());
  }
};

}  // namespace weft::detail::cuda
