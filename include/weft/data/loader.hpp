// Brings one shard's batches from a reader into a back end's memory, on demand or read ahead.
#pragma once

#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "weft/data/batch.hpp"
#include "weft/data/read_ahead.hpp"

namespace weft::detail {

/// It is made and used on its replica's thread, which does all that allocates or involves the device. The background
/// thread only writes to staging memory, so it needs no current GPU and cannot disturb the capture of a graph.
template <class Batch, class Reader>
class Loader {
 public:
  Loader(Reader& reader, int shard, Index steps, int prefetch, const Memory& staging)
      : reader_(reader), shard_(shard), slots_(prefetch) {
    for (Slot& slot : slots_) make_overwritable(slot.batch, staging);
    if (prefetch > 0) ahead_.emplace(Fill{this}, steps, prefetch);
  }

  /// Returns how many examples the reader found.
  template <class B>
  Index load(Index step, Runner<B>& runner, Batch& batch) {
    const Memory& staging = runner.backend().staging_memory();
    const bool direct = &staging == &runner.backend().memory();
    if (!ahead_) {
      Batch& filled = direct ? batch : runner.template staged<Batch>();
      make_overwritable(filled, staging);
      const Index found = reader_.read(step, shard_, filled);
      if (!direct) runner.upload(filled, batch);
      return found;
    }
    ahead_->await(step);
    Slot& slot = slot_of(step);
    if (direct) {
      make_overwritable(batch, staging);
      for_each_leaf([](auto& x, auto& y) { std::swap(Internals::buffer(x), Internals::buffer(y)); }, batch, slot.batch);
    } else {
      runner.upload(slot.batch, batch);
    }
    const Index found = slot.found;
    ahead_->release();
    return found;
  }

 private:
  struct Slot {
    Batch batch;
    Index found = 0;
  };

  struct Fill {
    Loader* loader;

    void operator()(Index step) const {
      Slot& slot = loader->slot_of(step);
      slot.found = loader->reader_.read(step, loader->shard_, slot.batch);
    }
  };

  Slot& slot_of(Index step) { return slots_[step % std::ssize(slots_)]; }

  Reader& reader_;
  int shard_;
  std::vector<Slot> slots_;
  std::optional<ReadAhead<Fill>> ahead_;  ///< Last, so that its thread stops before anything that it uses goes.
};

}  // namespace weft::detail
