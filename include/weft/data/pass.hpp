// One pass over some data in plain numbers, which processes compare with each other and with a saved position.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

#include "weft/core/error.hpp"
#include "weft/data/options.hpp"

namespace weft::detail {

/// One shard's range of a step's examples.
struct Share {
  Index first;
  Index count;

  /// The shards of a step are consecutive, and their sizes differ by at most one.
  static Share of(Index examples, int shard, int shards) {
    const Index longer = examples % shards;
    return {examples / shards * shard + std::min<Index>(shard, longer), examples / shards + (shard < longer ? 1 : 0)};
  }
};

/// Every member is an `Index`, so that it can travel as an array of them.
struct Pass {
  static constexpr Index unknown = -1;

  Index size = 0;     ///< Of the dataset, or `unknown`, or for a pipeline what `size_for` gives.
  Index sources = 0;  ///< The number of shards if each has its own source, and otherwise 0.
  Index batch_size = 0;
  Index shuffled = 0;
  Index key = 0;
  Index drop_remainder = 0;
  Index examples = 0;  ///< Consumed before it starts.
  Index steps = 0;     ///< Consumed before it starts.

  bool operator==(const Pass&) const = default;

  /// A size below `unknown`, by which one pipeline is told from another.
  static Index size_for(std::uint32_t fingerprint) { return unknown - 1 - fingerprint; }
  std::string describe_pipeline() const {
    return text("a pipeline whose files and stages have the fingerprint ", unknown - 1 - size);
  }

  static Pass saved_at(const DataPosition& saved) {
    return {saved.dataset_size.item(),
            saved.sources.item(),
            saved.batch_size.item(),
            saved.shuffled.item() ? 1 : 0,
            static_cast<Index>(saved.key.item()),
            0,
            saved.examples.item(),
            saved.steps.item()};
  }

  DataPosition position_after(Index more_examples, Index more_steps) const {
    return {examples + more_examples,       steps + more_steps, size, sources, batch_size, shuffled != 0,
            static_cast<std::uint64_t>(key)};
  }

  /// Of a dataset: the examples that this pass will give, and those of one of its steps.
  Index remaining() const { return size - examples - (drop_remainder != 0 ? (size - examples) % batch_size : 0); }
  Index examples_in(Index step) const { return std::min(batch_size, remaining() - step * batch_size); }

  /// Whether some step could leave spare any of `rows` rows.
  bool may_pad(Index rows) const {
    return batch_size != rows || (size < 0 ? drop_remainder == 0 : remaining() % batch_size != 0);
  }

  [[gnu::cold, gnu::noinline]] std::string describe() const {
    std::string words;
    if (size >= 0) {
      append(words, size, " examples");
    } else if (size < unknown) {
      append(words, describe_pipeline(), ", in ", sources, " shards");
    } else if (sources != 0) {
      append(words, "a source for each of ", sources, " shards");
    } else {
      append(words, "one stream");
    }
    append(words, " in batches of ", batch_size);
    if (shuffled != 0) append(words, " shuffled by key ", static_cast<std::uint64_t>(key));
    if (drop_remainder != 0) append(words, " with drop_remainder");
    if (examples != 0 || steps != 0) append(words, " (", examples, " consumed in ", steps, " steps)");
    return words;
  }

  /// Throws unless its steps can be split among `shards` batches of `capacity` rows.
  void validate(Index capacity, int shards) const {
    if (batch_size < 0 || batch_size > capacity * shards) {
      fail("a global batch of ", batch_size, " does not fit: ", shards, " replicas with batches of ", capacity,
           " rows take from 1 to ", capacity * shards, ". Change batch_size, the batch type or the number of replicas");
    }
    if (batch_size < sources) {
      fail("a global batch of ", batch_size, " would never read some of the ", sources, " sources. Raise batch_size");
    }
    if (size >= 0) require_a_step(size);
  }

  /// Throws if the data, which starts with `found` examples, gives no step at all.
  void require_a_step(Index found) const {
    if (found == 0) fail("there are no examples to distribute");
    if (drop_remainder != 0 && found < batch_size) {
      fail("drop_remainder would drop all ", found, " examples, since a batch has ", batch_size);
    }
  }

  void resume(const Pass& saved) {
    if (saved == Pass{}) return;
    const bool same_order = saved.size == size && saved.shuffled == shuffled && saved.key == key;
    const bool same_split = saved.sources == sources && (sources == 0 || saved.batch_size == batch_size);
    const Index most = size >= 0 ? size : std::numeric_limits<Index>::max() / batch_size / 2;
    if (!same_order || !same_split || saved.steps < 0 || saved.examples < saved.steps || saved.examples > most) {
      fail("the data position does not fit: it is for ", saved.describe(), ", but this pass is over ", describe(),
           ". Give the data and options that it was saved with, or start without it");
    }
    examples = saved.examples;
    steps = saved.steps;
  }
};

}  // namespace weft::detail
