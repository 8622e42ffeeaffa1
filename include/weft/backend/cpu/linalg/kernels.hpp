// The CPU kernels of linear algebra on large matrices. A unit of work is one matrix of the batch.
#pragma once

#include <cstdint>

#include "weft/backend/cpu/entry.hpp"
#include "weft/backend/cpu/linalg/factorizations.hpp"
#include "weft/backend/cpu/lookahead.hpp"
#include "weft/ops/linalg/cholesky.hpp"
#include "weft/ops/linalg/eigh.hpp"
#include "weft/ops/linalg/lu.hpp"
#include "weft/ops/linalg/qr.hpp"
#include "weft/plan/kernel_type.hpp"

namespace weft::detail::cpu {

/// `Each::run(op, first, second, scratch)` gets one matrix of each slot, and room for `Copies` of the first and two
/// rows.
template <class Each, int Copies = 0>
struct MatrixKernel {
  template <class Op, class Words, class First, class Second>
  static constexpr Entry entry(Whole<Op, Words, First, Second> /*kernel*/) {
    using T = typename First::value_type;
    const auto run = [](void* const* addresses, Index number, Index last) {
      const auto block = [&](auto batch) {
        const auto matrix = matrix_at(batch, number);
        return linalg::block_at(matrix.elements, matrix.rows, matrix.columns, matrix.columns);
      };
      using W = Whole<Op, Words, First, Second>;
      for (; number < last; ++number)
        W::with_slots(addresses, [&](First first, Second second) {
          Each::run(W::op, block(first), block(second), static_cast<T*>(addresses[2 + own_scratch]));
        });
    };
    constexpr Index rows = rows_of(First::shape);
    constexpr Index scratch = Copies == 0 ? 0 : (Copies * rows + 2) * columns_of(First::shape);
    return {{run, matrix_count<First>, rows * (First::size() + Second::size()) / 4},
            round_up(scratch * Index{sizeof(T)}, cache_line)};
  }
};

template <>
struct OperationKernel<TriangularSolve> : MatrixKernel<OperationKernel<TriangularSolve>> {
  static void run(const TriangularSolve& op, const auto& a, const auto& sides, auto* /*scratch*/) {
    linalg::solve_triangular(a, {op.upper, op.transposed, op.unit_diagonal}, sides);
  }
};

template <>
struct OperationKernel<Cholesky> : MatrixKernel<OperationKernel<Cholesky>> {
  static void run(const Cholesky& /*op*/, const auto& a, const auto& factor, auto* /*scratch*/) {
    linalg::cholesky(a, factor);
  }
};

template <>
struct OperationKernel<CholeskyPullback> : MatrixKernel<OperationKernel<CholeskyPullback>, 1> {
  static void run(const CholeskyPullback& /*op*/, const auto& factor, const auto& g, auto* scratch) {
    linalg::cholesky_pullback(factor, g, scratch);
  }
};

template <>
struct OperationKernel<Lu> : MatrixKernel<OperationKernel<Lu>> {
  static void run(const Lu& /*op*/, const auto& a, linalg::Block<std::int32_t> swaps, auto* /*scratch*/) {
    linalg::lu(a, swaps.data(), 0, a.rows());
  }
};

template <>
struct OperationKernel<Qr> : MatrixKernel<OperationKernel<Qr>, 2> {
  static void run(const Qr& /*op*/, const auto& a, const auto& r, auto* scratch) { linalg::qr(a, r, scratch); }
};

template <>
struct OperationKernel<Eigh> : MatrixKernel<OperationKernel<Eigh>, 1> {
  static void run(const Eigh& /*op*/, const auto& a, const auto& values, auto* scratch) {
    linalg::eigh(a, values, scratch);
  }
};

}  // namespace weft::detail::cpu
