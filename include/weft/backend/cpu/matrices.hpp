// Finds the elements of a product's operands.
#pragma once

#include "weft/plan/registers.hpp"

namespace weft::detail::cpu {

/// An operand of a product, given by the `Code::operand` step `S`.
template <class S, Index Rows, Index Columns>
struct Matrices {
  using RowStarts = RunStarts<typename S::Indexing, Columns>;
  static constexpr Index row_stride = RowStarts::layout.stride_within_runs_of(Rows);
  static constexpr Index column_stride = S::Indexing::layout.stride_within_runs_of(Columns);
  using Step = S;
  using Starts = RunStarts<RowStarts, Rows>;

  template <int Count>
  WEFT_HOST_INLINE static const typename S::Type* element(const Slots<Count>& slots, Index batch, Index row,
                                                          Index column) {
    const auto* const first = static_cast<const typename S::Type*>(slots.addresses[S::slot]);
    return first + Starts::address(batch) + row * row_stride + column * column_stride;
  }
};

}  // namespace weft::detail::cpu
