// The scores of a block of queries, one tile of keys at a time, which both passes of attention start from.
//
// The queries lie across the lanes, so everything that softmax does along a row is element-wise here, and the keys and
// values are left operands of products, which need no transposing.
#pragma once

#include <algorithm>
#include <cstring>

#include "weft/backend/cpu/attention/operands.hpp"
#include "weft/backend/cpu/tiled_product.hpp"
#include "weft/simd/transpose.hpp"

namespace weft::detail::cpu::attention {

/// `O` is the `Operands`. This lies in scratch memory, and is never constructed.
template <class O>
class ScoreTiles {
  using T = typename O::T;
  using V = typename O::V;
  static constexpr int lanes = O::lanes;
  static constexpr AttentionSizes sizes = O::sizes;
  static constexpr Scoring scoring = O::scoring;

 public:
  /// A short sequence is one block, which pads it least.
  static constexpr Index vectors =
      even_part(ceil_div(sizes.queries, lanes), sizes.queries <= 8 * lanes && lanes < 16 ? 8 : 4);
  static constexpr Index block = vectors * lanes;
  static constexpr Index blocks = ceil_div(sizes.queries, block);
  /// Keys are scored so many at a time, and a tile has several such granules.
  static constexpr Index granule = even_part(sizes.keys, 12);
  static constexpr Index tile = granule * even_part(ceil_div(sizes.keys, granule), 8);
  static constexpr Index padded_keys = round_up(sizes.keys, granule);
  static constexpr Index width = round_up(sizes.width, lanes);
  static constexpr Index value_width = round_up(sizes.value_width, lanes);

  /// `Rows` of a number for each query.
  template <Index Rows>
  struct Across {
    alignas(cache_line) T at[round_up(Rows, lanes)][block];

    WEFT_HOST_INLINE V get(Index row, Index vector) const { return simd::load<lanes>(at[row] + vector * lanes); }
    WEFT_HOST_INLINE void set(Index row, Index vector, V x) { simd::store<lanes>(at[row] + vector * lanes, x); }

    /// Reads `rows` elements of each of so many `queries`, which are `Pitch` apart. The other queries get zeros.
    template <Index Pitch, class S>
    [[gnu::noinline, gnu::flatten]] void read(const S* from, Index queries, Index rows = Rows, T factor = 1) {
      for (Index first = 0; first < block; first += lanes) {
        for (Index row = 0; row < rows; row += lanes) {
          V square[lanes];
          const auto load = [&](Index lines, Index elements) {
            WEFT_HOST_UNROLL
            for (Index i = 0; i < lanes; ++i) {
              const Index start = (first + i) * Pitch + row;
              fetch<Soon::later>(from, start + (blocks == 1 ? Rows : block * Pitch));  // The next head, or block.
              square[i] = i < lines ? simd::cast_to<T, S>(simd::load_up_to<lanes>(from + start, elements)) : 0;
            }
          };
          queries - first >= lanes&& rows - row >= lanes ? load(lanes, lanes) : load(queries - first, rows - row);
          simd::transpose(square);
          WEFT_HOST_UNROLL
          for (Index i = 0; i < lanes; ++i) simd::store<lanes>(at[row + i] + first, square[i] * factor);
        }
      }
    }

    /// The reverse, with each vector of queries multiplied by its factor.
    template <Index Pitch>
    [[gnu::noinline, gnu::flatten]] void write(T* to, Index queries, const V* factors) const {
      for (Index first = 0; first < queries; first += lanes) {
        simd::for_each_vector<lanes, Rows>([&]<int Count>(Index row) {
          V square[lanes];
          WEFT_HOST_UNROLL
          for (Index i = 0; i < lanes; ++i)
            square[i] = i < Count ? get(row + i, first / lanes) * factors[first / lanes] : 0;
          simd::transpose(square);
          WEFT_HOST_UNROLL
          for (Index i = 0; i < lanes; ++i) {
            if (first + i < queries) simd::store<lanes, Count>(to + (first + i) * Pitch + row, square[i]);
          }
        });
      }
    }
  };

  /// `count` rows of `Width`, times `factor`, as rows of whole vectors.
  template <Index Width, Index Pitch, class S>
  [[gnu::noinline, gnu::flatten]] static void copy_rows(const S* from, Index count, T factor, T* to) {
    for (Index i = 0; i < count; ++i, to += round_up(Width, lanes)) {
      simd::for_each_vector<lanes, Width>([&]<int Count>(Index j) {
        fetch<Soon::read>(from, blocks == 1 ? i * Pitch + Width + j : (i + 8) * Pitch + j);
        simd::store<lanes>(to + j, simd::load<lanes, Count>(from + i * Pitch + j) * factor);
      });
    }
  }

  /// Forgets the keys and values of the head before. The values will be multiplied by `unit`.
  void start_keys(T unit) {
    copied_ = 0;
    unit_ = unit;
    std::fill(keys + sizes.keys * width, keys + padded_keys * width, 0);
    std::fill(values + sizes.keys * value_width, values + padded_keys * value_width, 0);
  }

  /// Reads block `number` of the queries, and those keys and values that it is the first to need.
  void start_block(const O& operands, Head of, Index number) {
    head = of;
    first_query = number * block;
    count = std::min(block, sizes.queries - first_query);
    queries_.template read<O::template pitch<0>>(operands.template row<0>(head, first_query), count, sizes.width,
                                                 static_cast<T>(scoring.scale));
    seen = {sizes.keys, 0};
    seen_by_all_ = {0, sizes.keys};
    for (Index i = 0; i < block; ++i) {
      const KeyRange own = operands.range_of(head, first_query + std::min(i, count - 1));
      begins_[i] = static_cast<std::int32_t>(own.begin);
      ends_[i] = static_cast<std::int32_t>(own.end);
      if (own.begin < own.end) seen = {std::min(seen.begin, own.begin), std::max(seen.end, own.end)};
      seen_by_all_ = {std::max(seen_by_all_.begin, own.begin), std::min(seen_by_all_.end, own.end)};
    }
    seen.begin -= seen.begin < seen.end ? seen.begin % granule : 0;

    const Index needed = std::min(round_up(seen.end, granule), sizes.keys);
    if (needed <= copied_) return;
    copy_rows<sizes.width, O::template pitch<1>>(operands.template row<1>(head, copied_), needed - copied_, 1,
                                                 keys + copied_ * width);
    copy_rows<sizes.value_width, O::template pitch<2>>(operands.template row<2>(head, copied_), needed - copied_, unit_,
                                                       values + copied_ * value_width);
    copied_ = needed;
  }

  /// Fills `scores` for the granules that hold so many `rows` of keys from `first` on, with minus infinity for what is
  /// hidden. Returns false, having done nothing, if the mask hides them all.
  bool score(const O& operands, Index first, Index rows) {
    if (is_masked_out(operands, first, rows)) return false;
    TiledProduct<T, granule, block, width, 1>::multiply(keys + first * width, queries_.at[0], rows, sizes.width,
                                                        scores.at[0], false);
    adjust<Extra::bias>(operands, first, rows, [](V score, V bias) { return score + bias; });
    adjust<Extra::mask>(operands, first, rows, [](V score, V mask) { return where(mask != 0, score, -infinity); });
    for (Index row = 0; row < round_up(rows, granule); ++row) {
      const Index key = first + row;
      if (key >= seen_by_all_.begin && key < seen_by_all_.end) continue;
      WEFT_HOST_UNROLL
      for (Index j = 0; j < vectors; ++j) {
        const auto is_seen =
            (simd::load<lanes>(begins_ + j * lanes) <= key) & (simd::load<lanes>(ends_ + j * lanes) > key);
        scores.set(row, j, where(is_seen, scores.get(row, j), -infinity));
      }
    }
    return true;
  }

  Head head;
  Index first_query;
  Index count;    ///< Of the block's queries.
  KeyRange seen;  ///< By any of them. It begins with a granule.
  alignas(cache_line) T keys[padded_keys * width];
  alignas(cache_line) T values[padded_keys * value_width];
  Across<tile> scores;

 private:
  bool is_masked_out([[maybe_unused]] const O& operands, [[maybe_unused]] Index first,
                     [[maybe_unused]] Index rows) const {
    if constexpr (scoring.has(Extra::mask)) {
      constexpr int slot = scoring.position(Extra::mask);
      for (Index i = 0; i < (O::template stride<slot, 2> == 0 ? 1 : count); ++i) {
        const bool* const row = operands.template score<slot>(head, first_query + i, first);
        if (std::memchr(row, 1, O::template stride<slot, 3> == 0 ? 1 : rows) != nullptr) return false;
      }
    }
    return scoring.has(Extra::mask);
  }

  /// Replaces each score with `f` of it and its element of an extra operand, if there is that one.
  template <Extra Which, class F>
  WEFT_HOST_INLINE void adjust([[maybe_unused]] const O& operands, [[maybe_unused]] Index first,
                               [[maybe_unused]] Index rows, [[maybe_unused]] const F& f) {
    if constexpr (scoring.has(Which)) {
      constexpr int slot = scoring.position(Which);
      constexpr Index query_stride = O::template stride<slot, 2>;
      constexpr Index key_stride = O::template stride<slot, 3>;
      const auto* const given = operands.template score<slot>(head, first_query, first);
      if constexpr (query_stride != 0) extra_.template read<query_stride>(given, count, key_stride == 0 ? 1 : rows);
      for (Index row = 0; row < rows; ++row) {
        WEFT_HOST_UNROLL
        for (Index j = 0; j < vectors; ++j) {
          const V own =
              query_stride != 0 ? extra_.get(row * key_stride, j) : V(simd::load_as<T, 1>(given + row * key_stride)[0]);
          scores.set(row, j, f(scores.get(row, j), own));
        }
      }
    }
  }

  Across<sizes.width> queries_;
  Across<scoring.has(Extra::mask) || scoring.has(Extra::bias) ? tile : 1> extra_;
  std::int32_t begins_[block];
  std::int32_t ends_[block];
  KeyRange seen_by_all_;
  Index copied_;
  T unit_;
};

}  // namespace weft::detail::cpu::attention
