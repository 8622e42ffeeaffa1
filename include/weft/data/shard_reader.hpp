// Reads each shard from a source of its own.
#pragma once

#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/data/batch.hpp"
#include "weft/data/pass.hpp"
#include "weft/data/source.hpp"

namespace weft::detail {

/// A shard gives the same number of rows on every step until it ends, so the number of steps taken fixes its position.
template <class Open>
class ShardReader {
 public:
  ShardReader(Open&& open, const Pass& pass, int shards, int /*prefetch*/)
      : open_(std::forward<Open>(open)), pass_(pass), shards_(shards), cursors_(shards) {}

  Index open(int shard) {
    {
      const std::scoped_lock lock(opening_);
      cursors_[shard].emplace(open_, shard, shards_);
    }
    return cursors_[shard]->skip(pass_.steps * rows_of(shard));
  }

  template <class Batch>
  Index read(Index /*step*/, int shard, Batch& batch) {
    const auto put = [&](Index row, const auto& example) { Batcher<Batch>::put(batch, row, example); };
    const Index count = cursors_[shard]->take(rows_of(shard), put);
    Batcher<Batch>::finish(batch, count);
    return count;
  }

  static void count_real_rows(Index /*step*/, Index* /*counts*/) {}

  /// As if the data had been dealt to the shards in turn.
  Index index_of(Index step, int shard, const Share& /*share*/, Index row) const {
    return ((pass_.steps + step) * rows_of(shard) + row) * shards_ + shard;
  }

 private:
  Index rows_of(int shard) const { return Share::of(pass_.batch_size, shard, shards_).count; }

  Open open_;
  std::mutex opening_;
  Pass pass_;
  int shards_;
  std::vector<std::optional<Cursor<std::invoke_result_t<const Open&, int, int>>>> cursors_;
};

}  // namespace weft::detail
