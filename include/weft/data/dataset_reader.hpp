// Reads a dataset that has a size and can be indexed: any step, in any order.
#pragma once

#include <cstdint>
#include <iterator>
#include <utility>

#include "weft/core/fixed_array.hpp"
#include "weft/data/batch.hpp"
#include "weft/data/pass.hpp"
#include "weft/data/read_lock.hpp"
#include "weft/data/shuffle.hpp"

namespace weft {

/// Examples by index, as in a `std::vector`. `[]` may return by value, and one thread calls it at a time,
/// unless the type is `ConcurrentlyReadable`.
template <class T>
concept ExampleSet = requires(const std::remove_reference_t<T>& examples) {
  std::ssize(examples);
  examples[Index{0}];
};

namespace detail {

template <class Examples>
Index example_count(const Examples& examples) {
  const auto lock = lock_for_reading<Examples>();
  return std::ssize(examples);
}

/// `StreamReader` and `ShardReader` have the same interface. Steps count from where the pass starts.
template <class Examples>
class DatasetReader {
 public:
  /// `Examples` is a reference, unless it is a temporary to keep.
  DatasetReader(Examples&& examples, const Pass& pass, int shards, int /*prefetch*/)
      : examples_(std::forward<Examples>(examples)),
        pass_(pass),
        shards_(shards),
        order_(pass.shuffled != 0 ? pass.size : 0) {
    fill_shuffled(order_.begin(), order_.size(), static_cast<std::uint64_t>(pass.key));
  }

  /// Readies a shard that this process will read, and returns how many examples it found to skip.
  static Index open(int /*shard*/) { return 0; }

  /// Fills a prepared batch, and returns how many examples it found. Shards may call this at once.
  template <class Batch>
  Index read(Index step, int shard, Batch& batch) const {
    const Share share = Share::of(pass_.examples_in(step), shard, shards_);
    const auto lock = lock_for_reading<Examples>();
    for (Index row = 0; row < share.count; ++row) {
      Batcher<Batch>::put(batch, row, std::as_const(examples_)[index_of(step, shard, share, row)]);
    }
    Batcher<Batch>::finish(batch, share.count);
    return share.count;
  }

  /// Replaces each shard's count of examples found by its number of real rows. For a dataset those follow from its
  /// size.
  void count_real_rows(Index step, Index* counts) const {
    for (int shard = 0; shard < shards_; ++shard)
      counts[shard] = Share::of(pass_.examples_in(step), shard, shards_).count;
  }

  /// Where in the data a real row came from.
  Index index_of(Index step, int /*shard*/, const Share& share, Index row) const {
    const Index turn = pass_.examples + step * pass_.batch_size + share.first + row;
    return order_.size() == 0 ? turn : order_[turn];
  }

 private:
  Examples examples_;
  Pass pass_;
  int shards_;
  FixedArray<Index> order_;  ///< Empty unless the pass is shuffled.
};

}  // namespace detail
}  // namespace weft
