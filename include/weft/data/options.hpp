// How to make one pass over some data, and the position from which a pass can be resumed.
#pragma once

#include <cstdint>
#include <optional>

#include "weft/tensor/random.hpp"

namespace weft {

/// How far a pass has come, as a tree that a checkpoint can hold. It is the same in every process. One that is
/// default-constructed is the beginning of any pass.
struct DataPosition {
  Tensor<std::int64_t> examples;  ///< Consumed so far, by all replicas together.
  Tensor<std::int64_t> steps;     ///< Consumed so far.

  // The other members identify the pass, so that a different one cannot resume from here.
  Tensor<std::int64_t> dataset_size;
  Tensor<std::int64_t> sources;
  Tensor<std::int64_t> batch_size;
  Tensor<bool> shuffled;
  Tensor<std::uint64_t> key;
};

struct BatchOptions {
  /// Examples in each step, over all replicas. 0 means as many as fit.
  Index batch_size = 0;
  /// Shuffles a dataset's examples, or is the key of a pipeline. The order depends on the key alone, so give each epoch
  /// its own.
  std::optional<Key> shuffle = std::nullopt;
  /// Ends the pass at the first step that is not full, instead of padding it.
  bool drop_remainder = false;
  /// How many steps ahead background threads fill batches. It pays when reading waits, or when cores are to spare, as
  /// beside a GPU. With 0, each replica fills its batch when the step comes.
  int prefetch = 0;
  /// Leaves out what an earlier pass had consumed at this `position()`. The number of replicas and the batch size may
  /// have changed since, unless each shard has its own source.
  std::optional<DataPosition> start = std::nullopt;
};

}  // namespace weft
