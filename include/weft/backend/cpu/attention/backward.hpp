// The CPU kernel of the gradient of attention. It computes each tile of weights again, from the forward pass's
// statistics.
//
// A score's cotangent is its weight times a difference, which cancels for a key that has nearly all the weight. The
// cotangents of a query's scores sum to 0, so that of such a favourite comes from the others, once they are all known.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "weft/backend/cpu/attention/score_tiles.hpp"

namespace weft::detail::cpu::attention {

/// `O` is the `Operands`. A unit of work is one head of the keys of one example, with the queries of its group.
template <class O, bool GivesBias>
class Backward {
  using Tiles = ScoreTiles<O>;
  using T = typename O::T;
  using V = typename O::V;
  using Positions = typename O::Positions;
  template <Index Rows>
  using Across = typename Tiles::template Across<Rows>;
  static constexpr AttentionSizes sizes = O::sizes;
  static constexpr int lanes = O::lanes;
  static constexpr Index vectors = Tiles::vectors;
  static constexpr Index block = Tiles::block;
  static constexpr T scale = static_cast<T>(O::scoring.scale);

  // The slots that follow the operands of the attention.
  static constexpr int output = O::scoring.operands();
  static constexpr int statistics = output + 1;
  static constexpr int given = output + 2;
  static constexpr int of_queries = output + 3;
  static constexpr int of_keys = output + 4;
  static constexpr int of_values = output + 5;
  static constexpr int of_bias = GivesBias ? output + 6 : output;
  /// Examples that share a bias add to its cotangent in turn, on one thread.
  static constexpr bool shares_bias = GivesBias && O::template stride<of_bias, 0> == 0;

  /// What is known of each query of a block.
  struct Rows {
    V top[vectors];
    V share[vectors];
    V mean[vectors];    ///< Of the cotangents of its weights, as those weigh them.
    V others[vectors];  ///< The sum of the cotangents of its scores, but for its favourite's.
    Positions favourite[vectors];
  };

  struct Scratch {
    Tiles tiles;
    Rows rows;
    Across<Tiles::tile> slopes;  ///< The cotangents of a tile's weights, and then of its scores.
    Across<sizes.value_width> given_across;
    Across<sizes.value_width> output_across;
    Across<sizes.width> query_slopes;
    alignas(cache_line) T given_rows[block * Tiles::value_width];
    alignas(cache_line) T query_rows[block * Tiles::width];
    alignas(cache_line) T key_slopes[Tiles::padded_keys * Tiles::width];
    alignas(cache_line) T value_slopes[Tiles::padded_keys * Tiles::value_width];
  };

  [[gnu::flatten]] static void start_rows(const O& operands, Scratch& scratch) {
    const Tiles& tiles = scratch.tiles;
    const T* const cotangent = operands.template row<given>(tiles.head, tiles.first_query);
    scratch.given_across.template read<O::template pitch<given>>(cotangent, tiles.count);
    scratch.output_across.template read<O::template pitch<output>>(
        operands.template row<output>(tiles.head, tiles.first_query), tiles.count);
    Tiles::template copy_rows<sizes.value_width, O::template pitch<given>>(cotangent, tiles.count, 1,
                                                                           scratch.given_rows);
    Tiles::template copy_rows<sizes.width, O::template pitch<0>>(
        operands.template row<0>(tiles.head, tiles.first_query), tiles.count, scale, scratch.query_rows);
    const T* const tops = operands.template statistics<statistics>(tiles.head) + tiles.first_query;
    for (Index j = 0; j < vectors; ++j) {
      const Index first = std::min(j * lanes, tiles.count);
      scratch.rows.top[j] = simd::load_up_to<lanes>(tops + first, tiles.count - first);
      scratch.rows.share[j] = simd::load_up_to<lanes>(tops + sizes.queries + first, tiles.count - first);
      V mean = 0;
      for (Index i = 0; i < sizes.value_width; ++i)
        mean = multiply_add(scratch.given_across.get(i, j), scratch.output_across.get(i, j), mean);
      scratch.rows.mean[j] = mean;
      scratch.rows.others[j] = 0;
      scratch.rows.favourite[j] = -1;
    }
  }

  /// Turns a tile's scores into its weights, and the cotangents of those into the cotangents of the scores.
  [[gnu::noinline, gnu::flatten]] static void differentiate(const O& operands, Index first, Index count,
                                                            Scratch& scratch) {
    Tiles& tiles = scratch.tiles;
    Rows& rows = scratch.rows;
    for (Index j = 0; j < vectors; ++j) {
      const V top = rows.top[j], share = rows.share[j], mean = rows.mean[j];
      V others = 0;
      Positions favourite = rows.favourite[j];
      Positions key = first;
      for (Index row = 0; row < round_up(count, Tiles::granule); ++row, key = key + 1) {
        const V weight = OddsOp::value(GapOp::value(tiles.scores.get(row, j), top)) * share;
        const V kept = operands.dropped(1, tiles.head, tiles.first_query + j * lanes, first + row, sizes.keys);
        const auto is_favourite = weight > 0.625;
        const V slope =
            where(is_favourite, 0, where(weight == 0, 0, weight * (scratch.slopes.get(row, j) * kept - mean)));
        favourite = where(is_favourite, key, favourite);
        others = others + slope;
        tiles.scores.set(row, j, weight * kept);
        scratch.slopes.set(row, j, slope);
      }
      rows.others[j] = rows.others[j] + others;
      rows.favourite[j] = favourite;
    }
  }

  static void add_to_bias([[maybe_unused]] const O& operands, [[maybe_unused]] const Tiles& tiles,
                          [[maybe_unused]] Index query, [[maybe_unused]] Index key, [[maybe_unused]] T slope) {
    if constexpr (GivesBias) *operands.template score<of_bias>(tiles.head, tiles.first_query + query, key) += slope;
  }

  static void pull_back_tile(const O& operands, Index first, Index rows, bool add, Scratch& scratch) {
    Tiles& tiles = scratch.tiles;
    constexpr Index width = Tiles::width;
    constexpr Index value_width = Tiles::value_width;
    TiledProduct<T, Tiles::granule, block, value_width, 1>::multiply(tiles.values + first * value_width,
                                                                     scratch.given_across.at[0], rows,
                                                                     sizes.value_width, scratch.slopes.at[0], false);
    differentiate(operands, first, rows, scratch);
    TiledProduct<T, Tiles::granule, value_width, block, 1>::multiply(
        tiles.scores.at[0], scratch.given_rows, rows, tiles.count, scratch.value_slopes + first * value_width, true);
    TiledProduct<T, Tiles::granule, width, block, 1>::multiply(scratch.slopes.at[0], scratch.query_rows, rows,
                                                               tiles.count, scratch.key_slopes + first * width, true);
    TiledProduct<T, sizes.width, block, 1, width>::multiply(tiles.keys + first * width, scratch.slopes.at[0],
                                                            sizes.width, rows, scratch.query_slopes.at[0], add);
    for (Index query = 0; GivesBias && query < tiles.count; ++query) {
      for (Index row = 0; row < rows; ++row)
        add_to_bias(operands, tiles, query, first + row, scratch.slopes.at[row][query]);
    }
  }

  [[gnu::flatten]] static void pull_back_favourites(const O& operands, T* query_slopes, Scratch& scratch) {
    const Tiles& tiles = scratch.tiles;
    for (Index query = 0; query < tiles.count; ++query) {
      const int lane = static_cast<int>(query % lanes);
      const Index key = scratch.rows.favourite[query / lanes][lane];
      if (key < 0) continue;
      const T slope = -scratch.rows.others[query / lanes][lane];
      add_to_bias(operands, tiles, query, key, slope);
      simd::for_each_vector<lanes, sizes.width>([&]<int Count>(Index i) {
        T* const of_query = query_slopes + query * O::template pitch<of_queries> + i;
        T* const of_key = scratch.key_slopes + key * Tiles::width + i;
        simd::store<lanes, Count>(of_query, multiply_add(simd::load<lanes>(tiles.keys + key * Tiles::width + i),
                                                         slope * scale, simd::load<lanes, Count>(of_query)));
        simd::store<lanes>(of_key, multiply_add(simd::load<lanes>(scratch.query_rows + query * Tiles::width + i), slope,
                                                simd::load<lanes>(of_key)));
      });
    }
  }

  static void pull_back_block(const O& operands, Scratch& scratch) {
    Tiles& tiles = scratch.tiles;
    start_rows(operands, scratch);
    bool has_sums = false;
    for (Index first = tiles.seen.begin; first < tiles.seen.end; first += Tiles::tile) {
      const Index rows = std::min(Tiles::tile, tiles.seen.end - first);
      if (tiles.score(operands, first, rows))
        pull_back_tile(operands, first, rows, std::exchange(has_sums, true), scratch);
    }
    if (!has_sums) scratch.query_slopes = {};
    V factors[vectors];
    std::fill_n(factors, vectors, scale);
    T* const query_slopes = operands.template row<of_queries>(tiles.head, tiles.first_query);
    scratch.query_slopes.template write<O::template pitch<of_queries>>(query_slopes, tiles.count, factors);
    pull_back_favourites(operands, query_slopes, scratch);
  }

  template <int Slot, Index Width>
  [[gnu::flatten]] static void deliver(const O& operands, Head head, const T* slopes) {
    T* const to = operands.template row<Slot>(head, 0);
    for (Index key = 0; key < sizes.keys; ++key, slopes += round_up(Width, lanes)) {
      simd::for_each_vector<lanes, Width>([&]<int Count>(Index i) {
        simd::store<lanes, Count>(to + key * O::template pitch<Slot> + i, simd::load<lanes>(slopes + i));
      });
    }
  }

  static void run(void* const* addresses, Index unit, Index last_unit) {
    const O operands(addresses);
    auto& scratch = operands.template scratch<Scratch>();
    for (; unit < last_unit; ++unit) {
      const Head first = shares_bias ? Head{unit % sizes.batch, unit / sizes.batch * sizes.group()}
                                     : Head{unit / sizes.key_heads, unit % sizes.key_heads * sizes.group()};
      scratch.tiles.start_keys(1);
      std::memset(scratch.key_slopes, 0, sizeof scratch.key_slopes);
      std::memset(scratch.value_slopes, 0, sizeof scratch.value_slopes);
      for (Head head = first; head.number < first.number + sizes.group(); ++head.number) {
        if constexpr (GivesBias) {
          if (!shares_bias || head.example == 0)
            std::fill(operands.template score<of_bias>(head, 0, 0),
                      operands.template score<of_bias>(head, sizes.queries - 1, sizes.keys - 1) + 1, 0);
        }
        for (Index number = 0; number < Tiles::blocks; ++number) {
          scratch.tiles.start_block(operands, head, number);
          pull_back_block(operands, scratch);
        }
      }
      deliver<of_keys, sizes.width>(operands, first, scratch.key_slopes);
      deliver<of_values, sizes.value_width>(operands, first, scratch.value_slopes);
    }
  }

 public:
  static constexpr Entry entry() {
    const Index cost = sizes.scores().size() * (16 + sizes.width + sizes.value_width);
    return {{run, sizes.batch * sizes.key_heads, cost, shares_bias ? sizes.batch : 1}, sizeof(Scratch)};
  }
};

}  // namespace weft::detail::cpu::attention
