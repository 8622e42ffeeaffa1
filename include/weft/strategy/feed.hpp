// Feeds the replicas of a strategy from a dataset or from sources, one step at a time.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <utility>

#include "weft/core/box.hpp"
#include "weft/core/fixed_array.hpp"
#include "weft/data/dataset_reader.hpp"
#include "weft/data/loader.hpp"
#include "weft/data/shard_reader.hpp"
#include "weft/data/stream_reader.hpp"
#include "weft/replicas/all_gathered.hpp"

namespace weft::detail {

/// A shard is the replicas at one place along the data axes. Only the first of them reads, and it sends its batch to
/// the others: so they get the same data even if reading is random. What can differ between processes is gathered
/// and then checked outside any job, so that all fail alike and the strategy can be used again.
///
/// `ReplicaSet` has `may_span_processes`, `topology()`, `local_replicas()`, `runner(local)` and `run(job)`.
template <class ReplicaSet, class Batch, class Examples>
class Feed {
  static_assert(ExampleSet<Examples> || ExampleSource<Examples> || ShardedSource<Examples>,
                "weft: distribute takes a dataset with size() and [], a source whose next() gives an optional example, "
                "or a function of (shard, shards) that returns such a source");
  using Rows = Batcher<Batch>;
  using Reader =
      std::conditional_t<ExampleSet<Examples>, DatasetReader<Examples>,
                         std::conditional_t<ExampleSource<Examples>, StreamReader<Examples>, ShardReader<Examples>>>;

 public:
  Feed(ReplicaSet replicas, MeshAxes along, Examples&& examples, const BatchOptions& options)
      : replicas_(replicas),
        along_(along),
        across_(topology().all_axes() & ~along),
        shards_(topology().group_size(along)),
        pass_(agree_on(examples, options)),
        reader_(std::forward<Examples>(examples), pass_, shards_, options.prefetch),
        members_(replicas.local_replicas()),
        found_(topology().replicas(), replicas.local_replicas()),
        counts_(shards_) {
    open(options.prefetch);
  }

  const Pass& pass() const { return pass_; }
  Index steps() const {
    return ExampleSet<Examples> ? ceil_div(pass_.remaining(), pass_.batch_size) : std::numeric_limits<Index>::max();
  }

  /// Fills a batch for each local replica, and returns the real rows of all shards: 0 if the data has ended.
  Index load(Index step, Batch* batches) {
    replicas_.run([&](int local, Communicator& link) {
      Member& member = members_[local];
      const auto start = std::chrono::steady_clock::now();
      const Index found = member.loader ? member.loader->load(step, replicas_.runner(local), batches[local]) : 0;
      member.waited += std::chrono::steady_clock::now() - start;
      if constexpr (!ExampleSet<Examples>) found_.contribute(local, link, {found, digest_of(step, local)});
    });
    const Index examples = count_real_rows(step);
    require_same_stream(step);
    if (!ExampleSet<Examples> && pass_.steps + step == 0) pass_.require_a_step(examples);
    if (examples < (pass_.drop_remainder != 0 ? pass_.batch_size : 1)) return 0;
    spread(batches);
    return examples;
  }

  /// Of the local replica that has waited longest for its batches.
  double seconds_waited() const {
    double longest = 0;
    for (const Member& member : members_) longest = std::max(longest, member.waited.count());
    return longest;
  }

  /// Where each row of a replica's batch came from, for the step that was loaded last.
  void locate(Index step, int local, std::int64_t* rows) const {
    const int shard = members_[local].shard;
    const Share share{rows_before(shard), counts_[shard]};
    for (Index row = 0; row < Rows::capacity; ++row) {
      rows[row] = row < share.count ? reader_.index_of(step, shard, share, row) : -1;
    }
  }

 private:
  struct Member {
    int shard = 0;
    Box<Loader<Batch, Reader>> loader;
    std::chrono::duration<double> waited{};
  };

  /// What a replica found in a step.
  struct Found {
    Index examples = 0;
    Index digest = 0;
  };

  static constexpr bool is_stream = !ExampleSet<Examples> && ExampleSource<Examples>;

  const Topology& topology() const { return replicas_.topology(); }

  Pass agree_on(const std::remove_reference_t<Examples>& examples, const BatchOptions& options) {
    Pass pass = pass_over(examples, options);
    const Pass saved = options.start ? Pass::saved_at(*options.start) : Pass{};
    if constexpr (ReplicaSet::may_span_processes) {
      require_everywhere(pass, "the data to distribute");
      require_everywhere(saved, "the position to start from");
    }
    if (options.prefetch < 0) fail("prefetch is a number of steps, so it cannot be ", options.prefetch);
    pass.validate(Rows::capacity, shards_);
    if (options.shuffle && !ExampleSet<Examples> && !TakesKey<Examples>)
      fail("shuffle needs a dataset with size() and [], or a pipeline; any other source must shuffle its own examples");
    pass.resume(saved);
    if (Rows::valid_member < 0 && pass.may_pad(Rows::capacity * shards_)) {
      fail("some batches would have spare rows, and nothing would mark them. Give the batch a member Tensor<bool, ",
           Rows::capacity, "> valid, or fill every batch and set drop_remainder");
    }
    return pass;
  }

  Pass pass_over([[maybe_unused]] const std::remove_reference_t<Examples>& examples,
                 const BatchOptions& options) const {
    Pass pass{Pass::unknown};
    if constexpr (ExampleSet<Examples>) {
      pass.size = example_count(examples);
    } else if constexpr (!ExampleSource<Examples>) {
      pass.sources = shards_;
      if constexpr (requires { examples.fingerprint(); }) pass.size = Pass::size_for(examples.fingerprint());
    }
    pass.batch_size = options.batch_size != 0 ? options.batch_size : Rows::capacity * shards_;
    pass.shuffled = options.shuffle ? 1 : 0;
    pass.key = options.shuffle ? static_cast<Index>(options.shuffle->bits.item()) : 0;
    pass.drop_remainder = options.drop_remainder ? 1 : 0;
    return pass;
  }

  void require_everywhere(const Pass& own, const char* subject) {
    AllGathered<Pass> passes(topology().replicas(), replicas_.local_replicas());
    replicas_.run([&](int local, Communicator& link) { passes.contribute(local, link, own); });
    const auto words = [&](int rank) { return passes[rank] == Pass{} ? "none" : passes[rank].describe(); };
    for (int rank = 1; rank < topology().replicas(); ++rank) {
      if (passes[rank] == passes[0]) continue;
      fail("processes disagree on ", subject, ": replica 0 has ", words(0), ", and replica ", rank, " has ",
           words(rank), ". Give every process the same data and options");
    }
  }

  void open(int prefetch) {
    replicas_.run([&](int local, Communicator& link) {
      Member& member = members_[local];
      member.shard = topology().index_in_group(link.rank(), along_);
      Index skipped = 0;
      if (topology().index_in_group(link.rank(), across_) == 0) {
        skipped = reader_.open(member.shard);
        member.loader.emplace(reader_, member.shard, steps(), prefetch,
                              replicas_.runner(local).backend().staging_memory());
      }
      if constexpr (!ExampleSet<Examples>) found_.contribute(local, link, {skipped});
    });
    if (ExampleSet<Examples>) return;
    if (const Index skipped = count_real_rows(0); skipped != pass_.examples) {
      fail("the data position does not fit: it is for ", pass_.describe(), ", but those steps now hold ", skipped,
           " examples. Give the data that it was saved with, or start without it");
    }
  }

  const Found& found_by(int shard) const { return found_[topology().group_member(0, along_, shard)]; }

  /// Each process keeps only its share of a stream, so if the streams differed, examples would be lost or repeated. The
  /// replicas of a process share one reader, and the first of them that reads hashes the step for all.
  Index digest_of([[maybe_unused]] Index step, [[maybe_unused]] int local) const {
    if constexpr (is_stream) {
      const auto reads = [](const Member& member) { return static_cast<bool>(member.loader); };
      const bool is_first = std::find_if(members_.begin(), members_.end(), reads) - members_.begin() == local;
      // The low bit tells a digest from none.
      if (is_first && replicas_.local_replicas() < topology().replicas())
        return reader_.template digest_of<Batch>(step) | 1;
    }
    return 0;
  }

  void require_same_stream(Index step) const {
    for (int shard = 1; is_stream && shard < shards_; ++shard) {
      if (found_by(shard).digest == 0 || found_by(shard).digest == found_by(0).digest) continue;
      fail("a stream must be the same in every process, but in step ", pass_.steps + step, " shards 0 and ", shard,
           " found different examples. Seed it alike, or to give each its own, pass a function of (shard, shards)");
    }
  }

  Index rows_before(int shard) const {
    Index rows = 0;
    for (int earlier = 0; earlier < shard; ++earlier) rows += counts_[earlier];
    return rows;
  }

  Index count_real_rows(Index step) {
    for (int shard = 0; shard < shards_; ++shard) counts_[shard] = found_by(shard).examples;
    reader_.count_real_rows(step, counts_.begin());
    return rows_before(shards_);
  }

  /// Sends each batch to the replicas of its shard that did not read. A shard with no real row gets a copy of the
  /// fullest batch, so that its spare rows hold finite values.
  void spread(Batch* batches) {
    const bool copies = topology().group_size(across_) > 1;
    bool lends = false;
    int lender = 0;
    for (int shard = 0; shard < shards_; ++shard) {
      lends = lends || counts_[shard] == 0;
      if (counts_[shard] > counts_[lender]) lender = shard;
    }
    if (!copies && !lends) return;
    replicas_.run([&](int local, Communicator& link) {
      const Member& member = members_[local];
      Batch& batch = batches[local];
      if (!member.loader) Rows::prepare(batch, replicas_.runner(local).backend().memory());
      if (copies) broadcast(link, across_, 0, batch, nullptr, true);
      const bool involved = counts_[member.shard] == 0 || member.shard == lender;
      if (lends) broadcast(link, along_, lender, batch, Rows::marks_of(batch), involved);
    });
  }

  /// Sends every leaf but the one at `except` to the replicas that are `involved`.
  static void broadcast(Communicator& link, MeshAxes axes, int root, Batch& batch, const void* except, bool involved) {
    Segment segments[leaf_count<Batch>];
    std::size_t count = 0;
    for (Buffer** const leaf : Rows::buffers_of(batch)) {
      void* const data = (*leaf)->data();
      if (data == except) continue;
      segments[count++] = {data, involved ? data : nullptr, static_cast<Index>((*leaf)->bytes()), DType::u8};
    }
    link.perform({{segments, count}, Reduction::sum, axes, Operation::broadcast, root});
  }

  ReplicaSet replicas_;
  MeshAxes along_;
  MeshAxes across_;
  int shards_;
  Pass pass_;
  Reader reader_;
  FixedArray<Member> members_;  ///< After the reader, which their threads use until they go.
  AllGathered<Found> found_;
  FixedArray<Index> counts_;  ///< The real rows of each shard.
};

}  // namespace weft::detail
