// The CPU kernel of attention for a few queries, as in decoding. The keys lie across the lanes, and are read where they
// are.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/attention/operands.hpp"
#include "weft/simd/combine.hpp"
#include "weft/simd/transpose.hpp"

namespace weft::detail::cpu::attention {

/// `O` is the `Operands`. A unit of work is one query of one head.
template <class O>
class FewQueries {
  using T = typename O::T;
  using V = typename O::V;
  static constexpr AttentionSizes sizes = O::sizes;
  static constexpr Scoring scoring = O::scoring;
  static constexpr int lanes = O::lanes;
  static constexpr int output = O::slots - 2;

  struct Scratch {
    alignas(64) T query[round_up(sizes.width, lanes)];
    alignas(64) T weights[round_up(sizes.keys, lanes)];  ///< From the first key that is seen.
  };

  template <Extra Which>
  WEFT_HOST_INLINE static V extra(const O& operands, Head head, Index query, Index key, Index count) {
    constexpr int slot = scoring.position(Which);
    const auto* const first = operands.template score<slot>(head, query, key);
    if constexpr (O::template stride<slot, 3> == 0) return simd::load_as<T, 1>(first)[0];
    return simd::convert<T>(simd::load_up_to<lanes>(first, count));
  }

  /// The scores of the `count` keys from `key` on, or of a vector of them.
  WEFT_HOST_INLINE static V score(const O& operands, Head head, Index query, Index key, Index count,
                                  const Scratch& scratch) {
    V parts[lanes];
    WEFT_HOST_UNROLL
    for (Index i = 0; i < lanes; ++i) {
      const auto* const row = operands.template row<1>(head, key + std::min(i, count - 1));
      parts[i] = 0;
      simd::for_each_vector<lanes, sizes.width>([&]<int Count>(Index j) {
        parts[i] = multiply_add(simd::load<lanes, Count>(row + j), simd::load<lanes>(scratch.query + j), parts[i]);
      });
    }
    simd::transpose(parts);
    V scores = parts[0];
    WEFT_HOST_UNROLL
    for (Index i = 1; i < lanes; ++i) scores = scores + parts[i];
    if constexpr (scoring.has(Extra::bias)) scores = scores + extra<Extra::bias>(operands, head, query, key, count);
    if constexpr (scoring.has(Extra::mask))
      scores = where(extra<Extra::mask>(operands, head, query, key, count) != 0, scores, -infinity);
    return where(simd::lane_numbers<std::int32_t, lanes>() < count, scores, -infinity);
  }

  /// `Width` columns of the weighted sum of `count` values.
  template <int Width>
  WEFT_HOST_INLINE static void mix(const typename O::Stored* values, Index count, const Scratch& scratch, T* to) {
    constexpr int vectors = static_cast<int>(ceil_div(Width, lanes));
    constexpr int last = Width - (vectors - 1) * lanes;
    V sums[vectors];
    WEFT_HOST_UNROLL
    for (V& sum : sums) sum = 0;
    for (Index key = 0; key < count; ++key, values += O::template pitch<2>) {
      WEFT_HOST_UNROLL
      for (Index j = 0; j < vectors; ++j) {
        const V value =
            j + 1 < vectors ? simd::load<lanes>(values + j * lanes) : simd::load<lanes, last>(values + j * lanes);
        sums[j] = multiply_add(value, scratch.weights[key], sums[j]);
      }
    }
    WEFT_HOST_UNROLL
    for (Index j = 0; j + 1 < vectors; ++j) simd::store<lanes>(to + j * lanes, sums[j]);
    simd::store<lanes, last>(to + (vectors - 1) * lanes, sums[vectors - 1]);
  }

  WEFT_HOST_INLINE static void attend(const O& operands, Head head, Index query, Scratch& scratch) {
    simd::for_each_vector<lanes, sizes.width>([&]<int Count>(Index j) {
      simd::store<lanes>(scratch.query + j,
                         simd::load<lanes, Count>(operands.template row<0>(head, query) + j) * scoring.scale);
    });
    const KeyRange seen = operands.range_of(head, query);
    const Index count = seen.end - seen.begin;
    V top = -infinity;
    for (Index i = 0; i < count; i += lanes) {
      const V scores = score(operands, head, query, seen.begin + i, count - i, scratch);
      simd::store<lanes>(scratch.weights + i, scores);
      top = maximum(top, scores);
    }
    top = combine_lanes<Reduction::max>(top);
    V total = 0;
    for (Index i = 0; i < count; i += lanes) {
      const V odds = OddsOp::value(GapOp::value(simd::load<lanes>(scratch.weights + i), top));
      simd::store<lanes>(scratch.weights + i, odds);
      total = total + odds;
    }
    const V share = ShareOp::value(combine_lanes<Reduction::sum>(total), top);
    for (Index i = 0; i < count; i += lanes)
      simd::store<lanes>(scratch.weights + i, operands.dropped(simd::load<lanes>(scratch.weights + i) * share, head,
                                                               query, seen.begin + i, 1));

    T* const statistics = operands.template statistics<output + 1>(head) + query;
    statistics[0] = top[0];
    statistics[sizes.queries] = share[0];
    simd::for_each_vector<8 * lanes, sizes.value_width>([&]<int Width>(Index column) {
      mix<Width>(operands.template row<2>(head, count > 0 ? seen.begin : 0) + column, count, scratch,
                 operands.template row<output>(head, query) + column);
    });
  }

  [[gnu::flatten]] static void run(void* const* addresses, Index unit, Index last_unit) {
    const O operands(addresses);
    for (; unit < last_unit; ++unit) {
      const Index head = unit / sizes.queries;
      attend(operands, {head / sizes.heads, head % sizes.heads}, unit % sizes.queries,
             operands.template scratch<Scratch>());
    }
  }

 public:
  static constexpr Entry entry() {
    return {
        {run, sizes.batch * sizes.heads * sizes.queries, sizes.scores().size() * (8 + sizes.width + sizes.value_width)},
        sizeof(Scratch)};
  }
};

}  // namespace weft::detail::cpu::attention
