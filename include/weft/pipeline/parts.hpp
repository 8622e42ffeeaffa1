// Deals the parts of a pipeline's source among the shards, and interleaves those of one shard.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "weft/data/shuffle.hpp"
#include "weft/pipeline/stream.hpp"

namespace weft::detail {

struct Parts {
  Index count;
  bool have_records;  ///< Whether one can be shared among shards.
  int at_once = 1;    ///< How many a shard interleaves.
};

/// The records of a part whose numbers, modulo the number of shards, lie in [first, last).
struct PartShare {
  Index part;
  int first;
  int last;

  bool has(Index record, int shards) const { return record % shards >= first && record % shards < last; }
};

/// Whole parts are dealt in turn. Those that are left over are cut into equal shares, so that a shard opens at most two
/// of them. No key changes this, so a shard's cache serves every pass.
inline std::vector<PartShare> deal_parts(const Parts& parts, int shard, int shards) {
  std::vector<PartShare> own;
  const Index left_over = parts.have_records ? parts.count % shards : 0;
  const Index whole = parts.count - left_over;
  for (Index part = shard; part < whole; part += shards) own.push_back({part, 0, shards});
  for (Index slot = shard * left_over, end = slot + left_over; slot < end;) {
    const auto first = static_cast<int>(slot % shards);
    const auto last = static_cast<int>(std::min<Index>(shards, first + end - slot));
    own.push_back({whole + slot / shards, first, last});
    slot += last - first;
  }
  return own;
}

template <class T>
using PartOpener = std::function<ItemStream<T>(const Reading&, const PartShare&)>;

/// Takes an item from each of `at_once` open parts in turn. The parts come in the order that the key gives, if there is
/// one.
template <class T>
class Interleaved {
 public:
  Interleaved(PartOpener<T> open, const Parts& parts, const Reading& reading)
      : open_(std::move(open)),
        at_once_(parts.at_once),
        reading_(reading),
        shares_(deal_parts(parts, reading.shard, reading.shards)),
        order_(reading.key ? shares_.size() : 0) {
    if (reading.key) fill_shuffled(order_.data(), std::ssize(order_), reading.draw(0, reading.shard));
  }

  std::optional<Item<T>> operator()() {
    while (true) {
      for (; std::ssize(streams_) < at_once_ && opened_ < shares_.size(); ++opened_)
        streams_.push_back(open_(reading_, shares_[order_.empty() ? opened_ : order_[opened_]]));
      if (streams_.empty()) return std::nullopt;
      std::optional<Item<T>> item = streams_.front()();
      if (item) streams_.push_back(std::move(streams_.front()));
      streams_.pop_front();
      if (item) return item;
    }
  }

 private:
  PartOpener<T> open_;
  int at_once_;
  Reading reading_;
  std::vector<PartShare> shares_;
  std::vector<Index> order_;
  std::size_t opened_ = 0;
  std::deque<ItemStream<T>> streams_;
};

}  // namespace weft::detail
