// Reads each shard from a source of its own.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/data/batch.hpp"
#include "weft/data/pass.hpp"
#include "weft/data/source.hpp"

namespace weft::detail {

/// A `ShardedSource` that also takes the key of the option `shuffle`, if there is one.
template <class Open>
concept TakesKey = std::is_invocable_v<const std::remove_reference_t<Open>&, int, int, const std::optional<Key>&>;

/// A shard gives the same number of rows on every step until it ends, so the number of steps taken fixes its position.
template <class Open>
class ShardReader {
 public:
  ShardReader(Open&& open, const Pass& pass, int shards, int /*prefetch*/)
      : open_(std::forward<Open>(open)), pass_(pass), shards_(shards), cursors_(shards) {}

  Index open(int shard) {
    {
      const std::scoped_lock lock(opening_);
      if constexpr (TakesKey<Open>) {
        const auto key = pass_.shuffled != 0 ? std::optional(Key{static_cast<std::uint64_t>(pass_.key)}) : std::nullopt;
        cursors_[shard].emplace(std::in_place, open_, shard, shards_, key);
      } else {
        cursors_[shard].emplace(std::in_place, open_, shard, shards_);
      }
    }
    return cursors_[shard]->skip(pass_.steps * rows_of(shard));
  }

  template <class Batch>
  Index read(Index step, int shard, Batch& batch) {
    std::vector<Index> gaps;
    const auto put = [&](Index row, const auto& example) {
      if (!put_unless_gap(batch, row, example)) gaps.push_back(row);
    };
    const Index count = cursors_[shard]->take(rows_of(shard), put);
    if (!gaps.empty()) return finish_with_gaps(step, shard, batch, count, gaps);
    Batcher<Batch>::finish(batch, count);
    return count;
  }

  static void count_real_rows(Index /*step*/, Index* /*counts*/) {}

  /// As if the data had been dealt to the shards in turn.
  Index index_of(Index step, int shard, const Share& /*share*/, Index row) const {
    const Index index = turn_of(step, shard, row);
    const std::scoped_lock lock(gaps_mutex_);
    return gaps_.contains(index) ? -1 : index;
  }

 private:
  Index rows_of(int shard) const { return Share::of(pass_.batch_size, shard, shards_).count; }
  Index turn_of(Index step, int shard, Index row) const {
    return ((pass_.steps + step) * rows_of(shard) + row) * shards_ + shard;
  }

  template <class Batch, class Example>
  static bool put_unless_gap(Batch& batch, Index row, const Example& example) {
    Batcher<Batch>::put(batch, row, example);
    return true;
  }
  template <class Batch, class Example>
  static bool put_unless_gap(Batch& batch, Index row, const OrGap<Example>& given) {
    return given.example && put_unless_gap(batch, row, *given.example);
  }

  template <class Batch>
  Index finish_with_gaps(Index step, int shard, Batch& batch, Index count, const std::vector<Index>& gaps) {
    if (Batcher<Batch>::valid_member < 0) {
      fail("a skipped example leaves a spare row, and nothing would mark it. Give the batch a member Tensor<bool, ",
           Batcher<Batch>::capacity, "> valid");
    }
    Index real = 0;
    while (real < std::ssize(gaps) && gaps[real] == real) ++real;
    // `finish` copies the first row to those beyond `count`, and marks all the others as real.
    if (real > 0) Batcher<Batch>::make_spare(batch, 0, real < count ? real : -1);
    Batcher<Batch>::finish(batch, count);
    const std::scoped_lock lock(gaps_mutex_);
    for (const Index row : gaps) {
      Batcher<Batch>::make_spare(batch, row, real < count ? real : -1);
      gaps_.insert(turn_of(step, shard, row));
    }
    return count;
  }

  Open open_;
  std::mutex opening_;
  Pass pass_;
  int shards_;
  std::vector<std::optional<Cursor<std::invoke_result_t<const Open&, int, int>>>> cursors_;
  mutable std::mutex gaps_mutex_;
  std::set<Index> gaps_;
};

}  // namespace weft::detail
