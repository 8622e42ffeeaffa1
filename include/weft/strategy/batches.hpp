// One pass over some data, as a range of batches spread over the replicas.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>

#include "weft/core/box.hpp"
#include "weft/replicas/varying.hpp"
#include "weft/strategy/feed.hpp"

namespace weft {

/// What `Strategy::distribute` returns. Every process must take the same steps from it. `Examples` is a reference,
/// unless it was given a temporary to keep. A dataset's steps can be counted and indexed; a source's come once each.
template <class Owner, class Batch, class Examples, MeshAxes Along>
class Batches {
 public:
  using Value = detail::Spread<Batch, Along, typename Owner::MeshType>;
  using Positions =
      detail::Spread<Tensor<std::int64_t, detail::Batcher<Batch>::capacity>, Along, typename Owner::MeshType>;

  Batches(Owner& strategy, Examples&& examples, const BatchOptions& options)
      : batches_(detail::Replicas::make_default<Value>(strategy.local_replicas())),
        positions_(detail::Replicas::make_default<Positions>(strategy.local_replicas())) {
    feed_.emplace(ReplicaSet{&strategy}, Along, std::forward<Examples>(examples), options);
  }

  /// The number of steps, from where the pass starts.
  Index size() const
    requires ExampleSet<Examples>
  {
    return feed_->steps();
  }

  /// The batches of one step. The reference is to storage that the next step reuses; a copy keeps its values.
  const Value& operator[](Index step)
    requires ExampleSet<Examples>
  {
    return consume(step);
  }

  /// For the current step, on the host: each row's index in the data, or -1 for a spare row. Where each shard has its
  /// own source, example `i` of a shard counts as `i * shards + shard`.
  const Positions& positions() const {
    if (loaded_ == none) detail::fail("positions() describes the current batch, and there is none");
    return positions_;
  }

  /// Just after the batch that was last given out, whatever has been prefetched. `BatchOptions::start` resumes there.
  DataPosition position() const { return feed_->pass().position_after(consumed_.examples, consumed_.steps); }

  /// How long a replica of this process has had to wait for these batches to be read, or has spent reading them.
  double seconds_waited() const { return feed_->seconds_waited(); }

  /// Reads nothing until it is dereferenced or, for a source, compared with the end.
  struct Iterator {
    using value_type = Value;                // NOLINT(readability-identifier-naming)
    using difference_type = std::ptrdiff_t;  // NOLINT(readability-identifier-naming)

    Batches* batches;
    Index step;

    const Value& operator*() const { return batches->consume(step); }
    Iterator& operator++() {
      ++step;
      return *this;
    }
    void operator++(int) { ++step; }
    bool operator==(const Iterator&) const = default;
    bool operator==(std::default_sentinel_t /*end*/) const { return !batches->reach(step); }
  };

  /// A dataset starts over. A source goes on from the first step that has not been given out.
  Iterator begin() { return {this, ExampleSet<Examples> ? 0 : consumed_.steps}; }
  auto end() {
    if constexpr (ExampleSet<Examples>) {
      return Iterator{this, size()};
    } else {
      return std::default_sentinel;
    }
  }

 private:
  static constexpr Index none = -1;

  /// The part of the strategy that a feed uses.
  struct ReplicaSet {
    static constexpr bool may_span_processes = Owner::may_span_processes;
    Owner* strategy;

    const Topology& topology() const { return strategy->topology(); }
    int local_replicas() const { return strategy->local_replicas(); }
    auto& runner(int local) const { return *strategy->runners_[local]; }
    void run(ReplicaJob job) const { strategy->on_each_replica(job); }
  };
  using Feed = detail::Feed<ReplicaSet, Batch, Examples>;

  struct Count {
    Index examples = 0;
    Index steps = 0;
  };

  const Value& consume(Index step) {
    if (!reach(step)) {
      detail::fail("step ", step, " is out of range for ", ExampleSet<Examples> ? feed_->steps() : read_.steps,
                   " batches");
    }
    consumed_ = read_;
    return batches_;
  }

  /// Makes `step` the current one, if the data has it.
  bool reach(Index step) {
    if (step < 0 || step >= feed_->steps()) return false;
    if (step == loaded_) return true;
    if constexpr (ExampleSet<Examples>) {
      read_ = {step * feed_->pass().batch_size, step};
      load_next();
    } else {
      if (step < read_.steps) detail::fail("step ", step, " has passed, and a source cannot go back");
      if (failed_) detail::fail("this pass has failed, and its sources cannot go back. Start another from position()");
      failed_ = true;
      while (!ended_ && read_.steps <= step) ended_ = !load_next();
      failed_ = false;
    }
    return step == loaded_;
  }

  bool load_next() {
    loaded_ = none;
    const Index step = read_.steps;
    const Index examples = feed_->load(step, detail::Replicas::of(batches_).begin());
    if (examples == 0) return false;
    for (int local = 0; auto& rows : detail::Replicas::of(positions_)) {
      feed_->locate(step, local++, static_cast<std::int64_t*>(detail::overwritable(rows, detail::host_memory)));
    }
    read_ = {read_.examples + examples, step + 1};
    loaded_ = step;
    return true;
  }

  detail::Box<Feed> feed_;  ///< Stays where it is when the range moves, since its threads refer to it.
  Value batches_;
  Positions positions_;
  Index loaded_ = none;
  Count read_;
  Count consumed_;
  bool ended_ = false;
  bool failed_ = false;
};

}  // namespace weft
