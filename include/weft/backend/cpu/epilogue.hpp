// Takes the sums of a product or a convolution through the element-wise steps that were fused with it.
#pragma once

#include "weft/backend/cpu/body.hpp"

namespace weft::detail::cpu {

/// It sees the result as rows of `Columns`.
template <Index Columns, int SlotCount, class... Steps>
struct Epilogue {
  using B = Body<SlotCount, 1, Steps...>;
  using Memory = typename B::Memory;
  using Product = ProductStep<Steps...>;
  using Type = typename Product::Type;
  using Sum = Compute<Type>;
  static constexpr int slots = SlotCount;
  static constexpr Index steps = sizeof...(Steps);
  /// Whether the sums are the kernel's one result, as they are.
  static constexpr bool is_empty = steps == 3 && std::is_same_v<Sum, Type>;

  /// Finishes `count` sums from `column` on, which is a multiple of a vector's lanes. They end at another such
  /// multiple, or with the row. Each is the total of `Parts` that lie `PartStride` apart. There is room to read whole
  /// vectors.
  template <Index Parts = 1, Index PartStride = 0>
  WEFT_HOST_INLINE static void finish(const Memory& memory, const Sum* sums, Index row, Index column, Index count) {
    constexpr int tail = Columns % B::lanes;
    const auto finish_vector = [&](Index j, auto cursor) {
      typename B::Values values;
      auto& total = at<Product::self>(values) = simd::load<B::lanes>(sums + j);
      for (Index part = 1; part < Parts; ++part) total = total + simd::load<B::lanes>(sums + j + part * PartStride);
      B::visit(memory, cursor, values);
    };
    Index j = 0;
    if constexpr (Columns >= B::lanes) {
      for (; j + B::lanes <= count; j += B::lanes) finish_vector(j, Cursor<Columns, B::lanes>{row, column + j});
    }
    if constexpr (tail > 0) {
      if (j < count) finish_vector(j, Cursor<Columns, tail>{row, Columns - tail});
    }
  }

  /// Asks for the memory that finishing `Count` sums will stream through. They may go on into the following rows.
  template <int Count>
  WEFT_HOST_INLINE static void prefetch(const Memory& memory, Index row, Index column) {
    B::prefetch(memory, Cursor<Columns, Count>{row, column});
  }

  /// Lists that memory instead, for a tile to ask for.
  template <int Count>
  WEFT_HOST_INLINE static void expect(const Memory& memory, Index row, Index column, Prefetches& wanted) {
    (expect_step<Only<Steps, Steps::code == Code::load || Steps::store != -1>, Count>(memory, row * Columns + column,
                                                                                      wanted),
     ...);
  }

 private:
  template <class S, int Count>
  WEFT_HOST_INLINE static void expect_step([[maybe_unused]] const Memory& memory, [[maybe_unused]] Index position,
                                           [[maybe_unused]] Prefetches& wanted) {
    if constexpr (is_due<S>) {
      using T = typename S::Type;
      for (Index lane = 0; lane < Count; lane += Prefetches::piece_bytes / Index{sizeof(T)}) {
        if constexpr (S::store != -1) {
          wanted.add(static_cast<T*>(memory.addresses[S::store]), position + lane);
        } else if constexpr (S::Indexing::layout.is_contiguous()) {
          const T* const input = static_cast<T*>(memory.addresses[S::slot]);
          // An input that is updated in place is listed as an output.
          if (((Steps::store == -1 || input != memory.addresses[Steps::store == -1 ? 0 : Steps::store]) && ...))
            wanted.add(input, S::Indexing::address(position + lane));
        }
      }
    }
  }
};

}  // namespace weft::detail::cpu
