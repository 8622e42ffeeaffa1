// Copies a part of a product's operand into the words, and the order, in which a tile reads it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "weft/simd/dot.hpp"
#include "weft/simd/memory.hpp"
#include "weft/simd/transpose.hpp"

namespace weft::detail::cpu {

/// Makes the words of a `Dot` from stored elements, which it first casts to the product's type `T`. Elements beyond the
/// counts that it is given are zeros.
template <class Dot, class T>
class Packer {
  using Word = typename Dot::Word;
  using V = typename Dot::V;
  static constexpr int lanes = V::lanes;
  static constexpr int terms = Dot::terms;

 public:
  /// Writes `depth` by `Columns` of a right operand as rows of whole vectors, `Pitch` apart. It may write up to a
  /// vector's number of rows more.
  template <Index Columns, Index DepthStride, Index ColumnStride, Index Pitch = round_up(Columns, lanes), class S>
  [[gnu::noinline, gnu::flatten]] static void panel(const S* from, Index depth, Word* to) {
    if constexpr (ColumnStride > 1) {
      simd::for_each_vector<lanes, Columns>([&]<int Count>(Index column) {
        for (Index k = 0; k < depth; k += lanes * terms) {
          V square[lanes];
          const auto read = [&](Index count) {
            WEFT_HOST_UNROLL
            for (int i = 0; i < lanes; ++i)
              square[i] = i < Count ? along(from + (column + i) * ColumnStride + k, count) : 0;
          };
          depth - k >= lanes* terms ? read(lanes * terms) : read(depth - k);
          simd::transpose(square);
          WEFT_HOST_UNROLL
          for (int i = 0; i < lanes; ++i) simd::store<lanes>(to + (k / terms + i) * Pitch + column, square[i]);
        }
      });
    } else {
      for (Index k = 0; k < depth; k += terms, to += Pitch) {
        simd::for_each_vector<lanes, Columns>([&]<int Count>(Index column) {
          simd::store<lanes>(to + column, across<DepthStride>(from + k * DepthStride + column, Count, depth - k));
        });
      }
    }
  }

  /// Writes the row before a packed panel, from which a tile starts if the left operand has an offset.
  template <Index Width>
  static void cancel_offset(Word* packed, Index words) {
    for (Index column = 0; column < Width; column += lanes) {
      V total = 0;
      for (Index k = 0; k < words; ++k)
        total = Dot::add(total, with_offset(0), simd::load<lanes>(packed + k * Width + column));
      simd::store<lanes>(packed - Width + column, -total);
    }
  }

  /// Writes `rows` by `depth` of a left operand as it lies, by rows or by columns, which are `Pitch` apart.
  template <Index RowStride, Index DepthStride, Index Pitch, class S>
  [[gnu::noinline, gnu::flatten]] static void band(const S* from, Index rows, Index depth, Word* to) {
    if constexpr (DepthStride > 1) {
      for (Index k = 0; k < depth; k += terms, to += Pitch) {
        for (Index i = 0; i < rows; i += lanes)
          simd::store<lanes>(to + i, with_offset(across<DepthStride>(from + k * DepthStride + i, rows - i, depth - k)));
      }
    } else {
      for (Index i = 0; i < rows; ++i, from += RowStride, to += Pitch) {
        for (Index k = 0; k < depth; k += lanes * terms)
          simd::store<lanes>(to + k / terms, with_offset(along(from + k, depth - k)));
      }
    }
  }

 private:
  template <int First>
  struct EveryOther {
    static constexpr int source(int lane) { return 2 * lane + First; }
  };

  template <class S>
  WEFT_HOST_INLINE static V elements(const S* from, Index count) {
    return simd::cast_to<T, S>(simd::load_up_to<lanes>(from, count));
  }

  /// The bits that `x` contributes to a word, as its term number `term`.
  WEFT_HOST_INLINE static auto placed(V x, int term) {
    constexpr int bits = 32 / terms;
    const auto word = simd::reinterpret<std::uint32_t>(x);
    return (std::is_integral_v<Word> ? word & ((1U << bits) - 1) : word >> (32 - bits)) << (bits * term);
  }

  /// A vector of words from `count` elements that follow each other along the depth.
  template <class S>
  WEFT_HOST_INLINE static V along(const S* from, Index count) {
    if constexpr (terms == 1) {
      return elements(from, count);
    } else if constexpr (std::is_same_v<S, typename Dot::Element>) {
      if (count >= lanes * terms) return V::of(simd::load_bytes<sizeof(V), typename V::Raw>(from));
      return V::of(simd::load_some_bytes<typename V::Raw>(from, count * Index{sizeof(S)}));
    } else {
      const V head = elements(from, count);
      const V tail = elements(from + std::min<Index>(lanes, count), count - lanes);
      return simd::reinterpret<Word>(placed(simd::shuffle<EveryOther<0>>(head, tail), 0) |
                                     placed(simd::shuffle<EveryOther<1>>(head, tail), 1));
    }
  }

  /// One word for each of `count` neighbours, of whose terms only `depth` exist.
  template <Index DepthStride, class S>
  WEFT_HOST_INLINE static V across(const S* from, Index count, [[maybe_unused]] Index depth) {
    if constexpr (terms == 1) {
      return elements(from, count);
    } else {
      auto word = placed(elements(from, count), 0);
      WEFT_HOST_UNROLL
      for (int term = 1; term < terms; ++term) {
        if (term < depth) word = word | placed(elements(from + term * DepthStride, count), term);
      }
      return simd::reinterpret<Word>(word);
    }
  }

  WEFT_HOST_INLINE static V with_offset(V words) {
    if constexpr (Dot::left_offset != 0) return words ^ V(Dot::left_offset * 0x01010101U);
    return words;
  }
};

}  // namespace weft::detail::cpu
