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

/// Asks for the cache line of `array[index]`, which may lie past the end.
template <Soon Use, class T>
WEFT_HOST_INLINE void fetch(const T* array, Index index) {
  const std::uintptr_t address =
      reinterpret_cast<std::uintptr_t>(array) + static_cast<std::uintptr_t>(index) * sizeof(T);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array
  __builtin_prefetch(reinterpret_cast<const void*>(address), Use == Soon::written ? 1 : 0, Use == Soon::later ? 2 : 3);
}

/// Fetches `Rows` by `Columns` of the matrices `M` in `Shares` equal shares, while the part before is being multiplied.
template <class M, Index Rows, Index Columns, Index Shares>
class Lookahead {
  using T = typename M::Step::Type;
  static constexpr Index line = cache_line / sizeof(T);
  static constexpr bool by_rows = M::column_stride <= 1 && (Columns > 1 || M::row_stride > 1);
  static constexpr Index stride = by_rows ? M::row_stride : M::column_stride;
  static constexpr bool dense = stride == (by_rows ? Columns : Rows);
  static constexpr Index runs = dense ? 1 : by_rows ? Rows : Columns;
  static constexpr std::size_t lines_per_run = ceil_div(Rows * Columns / runs, line);

 public:
  explicit Lookahead(const T* first) : first_(first) {}

  WEFT_HOST_INLINE void fetch_share() {
    for (Index i = 0; i < ceil_div(runs * lines_per_run, Shares); ++i, ++next_) {
      fetch<Soon::later>(first_, dense ? next_ * line : next_ / lines_per_run * stride + next_ % lines_per_run * line);
    }
  }

 private:
  const T* first_;
  std::size_t next_ = 0;
};

}  // namespace weft::detail::cpu
