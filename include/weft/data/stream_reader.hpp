// Reads one source that is the same in every process, and splits each step among the shards as for a dataset.
#pragma once

#include <exception>
#include <iterator>
#include <mutex>
#include <utility>
#include <vector>

#include "weft/data/batch.hpp"
#include "weft/data/pass.hpp"
#include "weft/data/source.hpp"

namespace weft::detail {

template <class Stream>
class StreamReader {
 public:
  /// No shard gets more than `prefetch` steps ahead of another, which bounds the steps that must be kept.
  StreamReader(Stream&& stream, const Pass& pass, int shards, int prefetch)
      : cursor_(std::forward<Stream>(stream)),
        skipped_(cursor_.skip(pass.examples)),
        pass_(pass),
        shards_(shards),
        steps_(prefetch + 1) {}

  Index open(int /*shard*/) const { return skipped_; }

  /// Returns the examples of the whole step, so that processes can tell if their streams differ.
  template <class Batch>
  Index read(Index step, int shard, Batch& batch) {
    const std::vector<Example>& examples = examples_of(step);
    const Share share = Share::of(std::ssize(examples), shard, shards_);
    for (Index row = 0; row < share.count; ++row) Batcher<Batch>::put(batch, row, examples[share.first + row]);
    Batcher<Batch>::finish(batch, share.count);
    return std::ssize(examples);
  }

  /// A hash of all the examples of the step that was loaded last.
  template <class Batch>
  Index digest_of(Index step) const {
    Hasher hasher;
    for (const Example& example : steps_[step % std::ssize(steps_)]) Batcher<Batch>::hash(hasher, example);
    return static_cast<Index>(hasher.value());
  }

  void count_real_rows(Index /*step*/, Index* counts) const {
    const Index found = counts[0];
    for (int shard = 0; shard < shards_; ++shard) {
      if (counts[shard] != found) {
        fail("a stream must be the same in every process, but where shard 0 found ", found, " more examples, shard ",
             shard, " found ", counts[shard], ". To give each its own, pass a function of (shard, shards)");
      }
      counts[shard] = Share::of(found, shard, shards_).count;
    }
  }

  Index index_of(Index step, int /*shard*/, const Share& share, Index row) const {
    return pass_.examples + step * pass_.batch_size + share.first + row;
  }

 private:
  using Example = typename Cursor<Stream>::Example;

  /// The first shard to come to a step reads it for all.
  const std::vector<Example>& examples_of(Index step) {
    std::vector<Example>& examples = steps_[step % std::ssize(steps_)];
    const std::scoped_lock lock(mutex_);
    if (step < read_) return examples;
    if (failure_) std::rethrow_exception(failure_);
    try {
      examples.clear();
      // A copy, since an example may be a view of memory that the source uses again.
      cursor_.take(pass_.batch_size, [&](Index /*number*/, const Example& example) { examples.push_back(example); });
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
    ++read_;
    return examples;
  }

  Cursor<Stream> cursor_;
  Index skipped_;
  Pass pass_;
  int shards_;
  std::mutex mutex_;
  std::vector<std::vector<Example>> steps_;
  Index read_ = 0;
  std::exception_ptr failure_;
};

}  // namespace weft::detail
