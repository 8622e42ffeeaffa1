// Brings one shard's batches from a reader into a back end's memory, on demand or read ahead.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/core/box.hpp"
#include "weft/core/fixed_array.hpp"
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
    for (Slot& slot : slots_) Batcher<Batch>::prepare(slot.batch, staging);
    if (prefetch > 0) ahead_.emplace(fill_, steps, prefetch);
  }

  /// Returns how many examples the reader found.
  template <class B>
  Index load(Index step, Runner<B>& runner, Batch& batch) {
    const Memory& staging = runner.backend().staging_memory();
    if constexpr (!std::is_same_v<B, Cpu>) {
      if (&staging != &runner.backend().memory()) return upload(step, runner, batch);
    }
    Batcher<Batch>::prepare(batch, staging);
    if (!ahead_) return reader_.read(step, shard_, batch);

    ahead_->await(step);
    Slot& slot = slot_of(step);
    const auto own = Batcher<Batch>::buffers_of(batch);
    const auto filled = Batcher<Batch>::buffers_of(slot.batch);
    for (std::size_t i = 0; i < own.size(); ++i) std::swap(*own[i], *filled[i]);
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

  /// `load`, for a back end whose memory the host cannot write.
  template <class B>
  Index upload(Index step, Runner<B>& runner, Batch& batch) {
    if (!ahead_) {
      Batch& staged = runner.template staged<Batch>();
      Batcher<Batch>::prepare(staged, runner.backend().staging_memory());
      const Index found = reader_.read(step, shard_, staged);
      runner.upload(staged, batch);
      return found;
    }
    ahead_->await(step);
    runner.upload(slot_of(step).batch, batch);
    const Index found = slot_of(step).found;
    ahead_->release();
    return found;
  }

  Slot& slot_of(Index step) { return slots_[step % slots_.size()]; }

  Reader& reader_;
  int shard_;
  FixedArray<Slot> slots_;
  Fill fill_{this};
  Box<ReadAhead> ahead_;  ///< Last, so that its thread stops before anything that it uses goes.
};

}  // namespace weft::detail
