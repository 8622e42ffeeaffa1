// Values that each worker makes for itself, such as its endlessly repeated share of a dataset.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "weft/data/dataset_reader.hpp"
#include "weft/data/shuffle.hpp"
#include "weft/parameter_server/worker_link.hpp"

namespace weft {

/// Names a value that a worker makes when a task first asks for it, and again after it has been unavailable.
template <class T>
struct PerWorker {
  std::shared_ptr<const std::function<T(const WorkerPlace&)>> make;
};

namespace detail::ps {

/// The indices of every `workers`th example, pass after pass, each pass in an order of its own.
class EndlessShard {
 public:
  EndlessShard(Index examples, std::uint64_t key, const WorkerPlace& place)
      : place_(place),
        size_(Share::of(examples, place.index, place.workers).count),
        key_(fold_in_bits(fold_in_bits(key, place.index), place.generation)),
        order_(size_) {}

  Index next() {
    if (taken_ % size_ == 0) fill_shuffled(order_.data(), size_, fold_in_bits(key_, taken_ / size_));
    return order_[taken_++ % size_] * place_.workers + place_.index;
  }

 private:
  WorkerPlace place_;
  Index size_;
  std::uint64_t key_;
  Index taken_ = 0;
  std::vector<Index> order_;
};

}  // namespace detail::ps

/// One worker's batches. They never have padding rows.
template <class Batch>
class EndlessBatches {
 public:
  /// `put(batch, row, index)` copies an example into a row.
  EndlessBatches(detail::ps::EndlessShard shard, std::function<void(Batch&, Index, Index)> put)
      : shard_(std::move(shard)), put_(std::move(put)) {}

  /// The next batch, in the back end's memory.
  template <Backend B>
  const Batch& next(detail::Runner<B>& runner) {
    using Batcher = detail::Batcher<Batch>;
    detail::make_overwritable(staged_, runner.backend().staging_memory());
    for (Index row = 0; row < Batcher::capacity; ++row) put_(staged_, row, shard_.next());
    Batcher::finish(staged_, Batcher::capacity);
    if (&runner.backend().memory() == &detail::host_memory) return staged_;
    runner.upload(staged_, placed_);
    return placed_;
  }

 private:
  detail::ps::EndlessShard shard_;
  std::function<void(Batch&, Index, Index)> put_;
  Batch staged_{};
  Batch placed_{};
};

template <class Batch>
using PerWorkerDataset = PerWorker<EndlessBatches<Batch>>;

}  // namespace weft
