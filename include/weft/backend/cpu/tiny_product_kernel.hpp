// The CPU kernel of products whose right operand fits in a few registers, which then needs no packing and no tiles.
#pragma once

#include <utility>

#include "weft/backend/cpu/body.hpp"
#include "weft/backend/cpu/matrices.hpp"
#include "weft/simd/polynomial.hpp"

namespace weft::detail::cpu {

template <Index Batch, Index Rows, Index Columns, int SlotCount, class... Steps>
class TinyProductKernel {
  using B = Body<SlotCount, 1, Steps...>;
  using Product = ProductStep<Steps...>;
  static constexpr Index depth = Product::immediate;
  using T = typename Product::Type;
  using Left = Matrices<LeftStep<Steps...>, Rows, depth>;
  using Right = RightStep<Steps...>;
  using Row = typename B::template Value<Product>;

  /// A row of a transpose is put together in registers.
  template <int... Column>
  WEFT_HOST_INLINE static Row row_of(const typename Right::Type* first, Index row,
                                     std::integer_sequence<int, Column...> /*columns*/) {
    using At = Addresses<typename Right::Indexing, Columns, B::lanes>;
    const Cursor<Columns, Columns> cursor{row, 0};
    if constexpr (At::stride == 1) return simd::load_as<T, B::lanes, Columns>(first + At::of(cursor));
    return {std::in_place, typename Row::Raw{simd::load_as<T, 1>(first + At::of(cursor, Column)).raw...}};
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index batch, Index last_batch) {
    const auto memory = B::Memory::of(addresses);
    const auto* const rights = elements_of<Right>(memory);
    for (; batch < last_batch; ++batch) {
      Row right[depth];
      WEFT_HOST_UNROLL
      for (Index k = 0; k < depth; ++k)
        right[k] = row_of(rights, batch * depth + k, std::make_integer_sequence<int, Columns>{});
      for (Index row = 0; row < Rows; ++row) {
        typename B::Values values;
        Row& total = at<Product::self>(values) = 0;
        WEFT_HOST_UNROLL
        for (Index k = 0; k < depth; ++k)
          total = multiply_add(Row(simd::load_as<T, 1>(Left::fetch(memory, {batch, row, k})).raw), right[k], total);
        B::visit(memory, Cursor<Columns, Columns>{batch * Rows + row, 0}, values);
      }
    }
  }

 public:
  static constexpr bool fits = Rows <= 16 && depth <= 16 && Columns <= B::lanes && B::lanes > 1;

  static constexpr Entry entry() {
    return {{run, Batch, Batch * Rows * Columns * (depth / 2 + Index{sizeof...(Steps)})}};
  }
};

}  // namespace weft::detail::cpu
