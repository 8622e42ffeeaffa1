// Finds the elements of a product's operands.
//
// An operand says how its elements are `Stored`, and its `fetch` gives the address of a part of them, which has its
// `row_stride` and `column_stride`. One that lies in memory as a matrix has a `room` of 0. Any other, such as the
// windows of a convolution, gathers each part in that many elements of scratch memory.
#pragma once

#include "weft/plan/registers.hpp"
#include "weft/simd/vector_width.hpp"

namespace weft::detail::cpu {

/// Some rows and columns of one matrix of a batch.
struct Part {
  Index batch;
  Index row;
  Index column;
  Index rows = 0;
  Index columns = 0;
};

template <class S, int Count>
WEFT_HOST_INLINE const typename S::Type* elements_of(const Slots<Count>& slots) {
  return static_cast<const typename S::Type*>(slots.addresses[S::slot]);
}

/// An operand of a product, given by the `Code::operand` step `S`.
template <class S, Index Rows, Index Columns>
struct Matrices {
  using Stored = typename S::Type;
  using RowStarts = RunStarts<typename S::Indexing, Columns>;
  using Starts = RunStarts<RowStarts, Rows>;
  static constexpr Index row_stride = RowStarts::layout.stride_within_runs_of(Rows);
  static constexpr Index column_stride = S::Indexing::layout.stride_within_runs_of(Columns);
  static constexpr Index room = 0;

  template <int Count>
  WEFT_HOST_INLINE static const Stored* fetch(const Slots<Count>& slots, const Part& part, Stored* /*room*/ = nullptr) {
    return elements_of<S>(slots) + Starts::address(part.batch) + part.row * row_stride + part.column * column_stride;
  }
};

}  // namespace weft::detail::cpu
