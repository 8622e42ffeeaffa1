// Layouts as types, so that a kernel finds its addresses by dividing by constants.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/core/attributes.hpp"
#include "weft/ir/layout.hpp"

namespace weft::detail {

/// One digit of a `Layout`. `Place` is the number of positions that one step of it covers.
template <Index Extent, Index Stride, Index Place, bool Outermost>
struct Digit {
  static constexpr Index extent = Extent;
  static constexpr Index stride = Stride;

  template <class I>
  WEFT_INLINE static I address(I position) {
    using Unsigned = std::make_unsigned_t<I>;
    const Unsigned steps = static_cast<Unsigned>(position) / Unsigned{Place};
    return static_cast<I>(Outermost ? steps : steps % Unsigned{Extent}) * I{Stride};
  }
};

/// A `Layout` as a type.
template <Index Offset, class... Digits>
struct Map {
  static constexpr Layout layout{Offset, sizeof...(Digits), {Digits::extent...}, {Digits::stride...}};

  template <class I>
  WEFT_INLINE static I address([[maybe_unused]] I position) {
    return (I{Offset} + ... + Digits::address(position));
  }
};

constexpr Index place_of(const Layout& layout, int digit) {
  Index place = 1;
  for (int i = digit + 1; i < layout.digits; ++i) place *= layout.extents[i];
  return place;
}

/// `Source::layout` as a `Map`. Passing the layout itself as a template argument crashes g++ 12.
template <class Source, int... I>
auto map_of(std::integer_sequence<int, I...>)
    -> Map<Source::layout.offset,
           Digit<Source::layout.extents[I], Source::layout.strides[I], place_of(Source::layout, I), I == 0>...>;

template <class Source>
using MapOf = decltype(map_of<Source>(std::make_integer_sequence<int, Source::layout.digits>{}));

template <class M, Index Length>
struct RunsOf {
  static constexpr Layout layout = M::layout.starts_of_runs_of(Length);
};

/// The `Map` from the number of each run of `Length` positions to its first address.
template <class M, Index Length>
using RunStarts = MapOf<RunsOf<M, Length>>;

/// The `Map` of a take, with the one through which its indices were read.
template <class Table, class IndexMap>
struct Indexed : Table {
  using Indices = IndexMap;
};

/// The `Map` of a pad: in each block, the `kept` places from `-offset` on come from the source.
template <class M>
struct Padding {
  static constexpr Index block = M::layout.extents[1];
  static constexpr Index kept = M::layout.strides[0];
  static constexpr Index offset = M::layout.offset;
};

}  // namespace weft::detail
