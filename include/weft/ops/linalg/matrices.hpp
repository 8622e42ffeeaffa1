// What the operations of linear algebra share. Each works on a batch of matrices, which are the last two axes.
#pragma once

#include <string_view>

#include "weft/ops/matmul.hpp"
#include "weft/ops/primitives/math.hpp"
#include "weft/ops/take.hpp"

namespace weft::detail {

/// Up to this many rows, a matrix gets plain loops that join a serial kernel. A larger one goes to Eigen or cuSOLVER.
inline constexpr Index most_small_rows = 16;

constexpr Index rows_of(const Shape& shape) { return shape[shape.rank - 2]; }
constexpr Index columns_of(const Shape& shape) { return shape[shape.rank - 1]; }
constexpr bool is_large_matrix(const Var& a) { return rows_of(a.shape()) > most_small_rows; }

/// For an operation that takes `steps` for each element of `x` if it is small.
constexpr Traits matrix_traits(bool is_large, int in_place, const TensorType& x, Index steps) {
  return {.in_place = in_place,
          .serial_work = is_large ? 0 : x.shape.size() * steps,
          .joins_neighbours = !is_large,
          .needs_host = is_large};
}

/// One matrix of a batch, in a kernel.
template <class T, Index Rows, Index Columns>
struct MatrixRef {
  static constexpr Index rows = Rows;
  static constexpr Index columns = Columns;

  T* elements;

  WEFT_INLINE T& operator()(Index row, Index column) const { return elements[row * Columns + column]; }
};

template <class Batch>
inline constexpr Index matrix_count = batch_of(Batch::shape).size();

template <class Batch>
WEFT_INLINE auto matrix_at(Batch batch, Index number) {
  constexpr Index rows = rows_of(Batch::shape);
  constexpr Index columns = columns_of(Batch::shape);
  return MatrixRef<typename Batch::Element, rows, columns>{batch.data() + number * rows * columns};
}

/// Gives back its operand, once the diagonal of each factor shows that its matrix was fit for its use.
///
/// Under `vmap` it vanishes, since an error would stop every member. A bad one then gets NaNs or infinities.
struct VerifyFactor {
  static constexpr std::string_view name = "verify factor";

  enum class Of : std::uint8_t { cholesky, lu, triangle };

  Of kind = Of::cholesky;
  bool is_batch = false;

  static constexpr TensorTypes results(const TensorTypes& x) { return {x[0]}; }
  static constexpr Traits traits(const TensorTypes& x) {
    return {.in_place = 1, .serial_work = x[0].shape.size() / rows_of(x[0].shape)};
  }
  static constexpr void pull_back(Pullback& pullback) { pullback.give(0, pullback.cotangents[0]); }
  static constexpr Vars batched(const Stacks& x) { return {x[0]}; }

  template <class Factors>
  static constexpr Index units() {
    return matrix_count<Factors>;
  }

  template <class Fail, class Factors>
  WEFT_INLINE void run_unit(Index number, const Fail& fail, Factors factors) const {
    const auto factor = matrix_at(factors, number);
    bool is_fit = true;
    for (Index i = 0; i < factor.rows; ++i)
      is_fit = is_fit && (kind == Of::cholesky ? factor(i, i) > 0 : factor(i, i) != 0);
    if (!is_fit) fail(number, 0);
  }

  [[noreturn, gnu::cold]] void fail_at(Index number, auto /*value*/) const {
    const std::string which = is_batch ? text("matrix ", number, " of the batch") : text("the matrix");
    if (kind == Of::cholesky)
      fail("cholesky: ", which,
           " is not positive definite, or holds a NaN. If it is only nearly singular, add to its diagonal");
    if (kind == Of::triangle)
      fail("cannot solve: ", which, " is singular, since its triangle has a zero on the diagonal");
    fail("cannot solve or invert: ", which, " is singular");
  }
};

namespace build {

constexpr Var verified(const Var& factor, VerifyFactor::Of kind) {
  if (is<VerifyFactor>(factor)) return factor;
  return result_of(*factor.graph, VerifyFactor{kind, factor.shape().rank > 2}, {factor});
}

/// How far each element lies below the diagonal, in a shape that broadcasts to `a`.
constexpr Var depth_below_diagonal(const Var& a) {
  const Shape shape{2, {rows_of(a.shape()), columns_of(a.shape())}};
  return coordinate(*a.graph, shape, 0) - coordinate(*a.graph, shape, 1);
}

constexpr Var symmetric_part(const Var& a) { return (a + transpose_matrices(a)) * 0.5; }

constexpr Var diagonal(const Var& a) {
  const Index size = rows_of(a.shape());
  const Shape batch = batch_of(a.shape());
  return every(reshape(a, batch.then(size * size)), batch.rank, size + 1);
}

/// A power of two for each matrix that brings its elements near 1, so that their squares neither overflow nor vanish.
constexpr Var scale_for_matrices(const Var& a) {
  return elementwise<ScaleForOp>(reduce(abs(stop_gradient(a)), Reduction::max, 3U << (a.shape().rank - 2)));
}

/// `solve(matrices, b)`, with their batch axes made equal. If the right-hand sides share one matrix, they become its
/// columns, so that it is not copied.
template <class Solve>
constexpr Var with_equal_batches(Vars matrices, const Var& b, const Solve& solve) {
  const Shape own = batch_of(matrices[0].shape());
  const Shape batch = broadcast_shape(own, batch_of(b.shape()));
  const bool is_shared = own.size() == 1 && batch.size() > 1;
  for (Var& a : matrices) {
    const Shape shape = (is_shared ? Shape{} : batch).then(rows_of(a.shape())).then(columns_of(a.shape()));
    a = is_shared ? reshape(a, shape) : broadcast(a, shape);
  }
  const Var sides = broadcast(b, batch.then(rows_of(b.shape())).then(columns_of(b.shape())));
  if (!is_shared) return solve(matrices, sides);
  const Var by_rows = move_axis(sides, batch.rank, 0);
  const Var columns = reshape(by_rows, {2, {rows_of(b.shape()), batch.size() * columns_of(b.shape())}});
  return move_axis(reshape(solve(matrices, columns), by_rows.shape()), 0, batch.rank);
}

}  // namespace build
}  // namespace weft::detail
