// The CPU kernel of attention. Softmax is online: each tile of keys raises the top score so far, and rescales what the
// earlier ones have summed.
#pragma once

#include <algorithm>

#include "weft/backend/cpu/attention/score_tiles.hpp"

namespace weft::detail::cpu::attention {

/// `O` is the `Operands`. A unit of work is one block of queries of one head.
template <class O>
class Forward {
  using Tiles = ScoreTiles<O>;
  using T = typename O::T;
  using V = typename O::V;
  static constexpr AttentionSizes sizes = O::sizes;
  static constexpr Index vectors = Tiles::vectors;
  static constexpr int output = O::slots - 2;

  struct Scratch {
    Tiles tiles;
    typename Tiles::template Across<sizes.value_width> sums;
  };

  /// For each query, the top score so far, and the total of the odds against that.
  struct Running {
    V top[vectors];
    V total[vectors];
  };

  /// Turns the scores of a tile into odds, and brings the sums to the new top.
  [[gnu::noinline, gnu::flatten]] static void weigh(const O& operands, Index first, Index rows, bool has_sums,
                                                    Running& running, Scratch& scratch) {
    auto& scores = scratch.tiles.scores;
    V top[vectors];
    V total[vectors];
    std::copy_n(running.top, vectors, top);
    for (Index row = 0; row < rows; ++row) {
      WEFT_HOST_UNROLL
      for (Index j = 0; j < vectors; ++j) top[j] = maximum(top[j], scores.get(row, j));
    }
    WEFT_HOST_UNROLL
    for (V& each : total) each = 0;
    for (Index row = 0; row < rows; ++row) {
      WEFT_HOST_UNROLL
      for (Index j = 0; j < vectors; ++j) {
        const V odds = OddsOp::value(GapOp::value(scores.get(row, j), top[j]));
        total[j] = total[j] + odds;
        scores.set(row, j,
                   operands.dropped(odds, scratch.tiles.head, scratch.tiles.first_query + j * O::lanes, first + row,
                                    sizes.keys));
      }
    }
    for (Index j = 0; j < vectors; ++j) {
      const V fade = OddsOp::value(GapOp::value(running.top[j], top[j]));
      running.total[j] = multiply_add(running.total[j], fade, total[j]);
      running.top[j] = top[j];
      for (Index i = 0; has_sums && i < sizes.value_width; ++i) scratch.sums.set(i, j, scratch.sums.get(i, j) * fade);
    }
  }

  static void attend(const O& operands, Scratch& scratch) {
    Tiles& tiles = scratch.tiles;
    Running running;
    std::fill_n(running.top, vectors, -infinity);
    std::fill_n(running.total, vectors, 0);
    bool has_sums = false;
    for (Index first = tiles.seen.begin; first < tiles.seen.end; first += Tiles::tile) {
      const Index rows = std::min(Tiles::tile, tiles.seen.end - first);
      if (!tiles.score(operands, first, rows)) continue;
      weigh(operands, first, rows, has_sums, running, scratch);
      TiledProduct<T, sizes.value_width, Tiles::block, 1, Tiles::value_width>::multiply(
          tiles.values + first * Tiles::value_width, tiles.scores.at[0], sizes.value_width, rows, scratch.sums.at[0],
          has_sums);
      has_sums = true;
    }
    if (!has_sums) scratch.sums = {};

    V factors[vectors];
    T* const statistics = operands.template statistics<output + 1>(tiles.head) + tiles.first_query;
    for (Index j = 0; j < vectors; ++j) {
      const V share = ShareOp::value(running.total[j], running.top[j]);
      factors[j] = share * O::headroom;
      const auto bytes =
          static_cast<std::size_t>(std::clamp<Index>(tiles.count - j * O::lanes, 0, O::lanes)) * sizeof(T);
      if (bytes == 0) break;
      std::memcpy(statistics + j * O::lanes, &running.top[j], bytes);
      std::memcpy(statistics + sizes.queries + j * O::lanes, &share, bytes);
    }
    scratch.sums.template write<O::template pitch<output>>(operands.template row<output>(tiles.head, tiles.first_query),
                                                           tiles.count, factors);
  }

  static void run(void* const* addresses, Index first_unit, Index last_unit) {
    const O operands(addresses);
    auto& scratch = operands.template scratch<Scratch>();
    for (Index unit = first_unit; unit < last_unit; ++unit) {
      const Index head = unit / Tiles::blocks;
      if (unit == first_unit || unit % (Tiles::blocks * sizes.group()) == 0) scratch.tiles.start_keys(1 / O::headroom);
      scratch.tiles.start_block(operands, {head / sizes.heads, head % sizes.heads}, unit % Tiles::blocks);
      attend(operands, scratch);
    }
  }

 public:
  static constexpr Entry entry() {
    return {{run, sizes.batch * sizes.heads * Tiles::blocks,
             sizes.scores().size() * (8 + (sizes.width + sizes.value_width) / 2)},
            sizeof(Scratch)};
  }
};

}  // namespace weft::detail::cpu::attention
