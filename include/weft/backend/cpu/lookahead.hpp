// Brings memory into the cache while a kernel is busy with arithmetic.
#pragma once

#include <cstdint>

#include "weft/core/attributes.hpp"
#include "weft/core/shape.hpp"
#include "weft/simd/vector_width.hpp"

namespace weft::detail::cpu {

inline constexpr Index cache_line = 64;

/// Arrays of fewer elements are likely to be in the cache already.
inline constexpr Index worth_fetching = 16 << 10;

enum class Soon : std::uint8_t { read, written, later };

/// That of `array[index]`, which may lie past the end.
template <class T>
WEFT_HOST_INLINE const char* address_of(const T* array, Index index) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array
  return reinterpret_cast<const char*>(reinterpret_cast<std::uintptr_t>(array) +
                                       static_cast<std::uintptr_t>(index) * sizeof(T));
}

/// Asks for the cache line of `array[index]`.
template <Soon Use, class T>
WEFT_HOST_INLINE void fetch(const T* array, Index index) {
  __builtin_prefetch(address_of(array, index), Use == Soon::written ? 1 : 0, Use == Soon::later ? 2 : 3);
}

/// Pieces of memory that a tile asks for one by one between its multiplications. Asked for all at once, they would fill
/// the processor's queue of misses, and stop the arithmetic.
class Prefetches {
 public:
  /// Listing single lines would take a noticeable share of a tile's time.
  static constexpr Index piece_bytes = 4 * cache_line;

  /// The piece that starts at `array[index]`, which may lie past the end. It is dropped if there is no room.
  template <class T>
  WEFT_HOST_INLINE void add(const T* array, Index index) {
    if (count_ < capacity) pieces_[count_++] = address_of(array, index);
  }

  Index size() const { return count_; }

  WEFT_HOST_INLINE void fetch_piece(Index piece) const {
    WEFT_HOST_UNROLL
    for (Index byte = 0; byte < piece_bytes; byte += cache_line) fetch<Soon::later>(pieces_[piece], byte);
  }

 private:
  static constexpr Index capacity = 96;

  const char* pieces_[capacity];
  Index count_ = 0;
};

/// Deals `Rows` by `Columns` of the matrices `M` to `Shares` tiles, which multiply the part before.
template <class M, Index Rows, Index Columns, Index Shares>
class Lookahead {
  using T = typename M::Stored;
  static constexpr Index piece = Prefetches::piece_bytes / sizeof(T);
  static constexpr bool by_rows = M::column_stride <= 1 && (Columns > 1 || M::row_stride > 1);
  static constexpr Index stride = by_rows ? M::row_stride : M::column_stride;
  static constexpr bool dense = stride == (by_rows ? Columns : Rows);
  static constexpr Index runs = dense ? 1 : by_rows ? Rows : Columns;
  static constexpr std::size_t pieces_per_run = ceil_div(Rows * Columns / runs, piece);
  static constexpr std::size_t pieces = runs * pieces_per_run;

 public:
  void start(const T* first) {
    first_ = first;
    next_ = 0;
  }

  WEFT_HOST_INLINE void add_share(Prefetches& prefetches) {
    for (Index i = 0; i < ceil_div(pieces, Shares) && next_ < pieces; ++i, ++next_)
      prefetches.add(first_, dense ? next_ * piece : next_ / pieces_per_run * stride + next_ % pieces_per_run * piece);
  }

 private:
  const T* first_ = nullptr;
  std::size_t next_ = pieces;
};

}  // namespace weft::detail::cpu
