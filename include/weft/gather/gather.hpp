// Concatenates the shards of a tree on the host, whole, piece by piece, or over a pass of batches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/gather/chunked_broadcast.hpp"
#include "weft/gather/concatenation.hpp"
#include "weft/gather/shards.hpp"

namespace weft {

struct GatherOptions {
  /// The axis to concatenate along. A negative one counts from the end of each leaf.
  int axis = 0;
  /// Keeps only the real rows along that axis, as in `.valid = batch[&Batch::valid]`.
  RowMask valid = {};
  /// Lets the other axes differ too, and pads their ends to the largest with this value.
  std::optional<double> pad = {};
  /// The rank of the one replica whose process gets the result. The other processes get no arrays.
  std::optional<int> receiver = {};
  /// The most that `gather_in_pieces` hands over at once, unless a single row is larger.
  Index piece_bytes = Index{16} << 20;
};

struct MetricsGatherOptions {
  /// Lets the axes after the first differ between replicas and steps, and pads their ends with this value.
  std::optional<double> pad = {};
  /// The rank of the one replica whose process gets the result. The other processes get no arrays.
  std::optional<int> receiver = {};
};

namespace detail {

/// One gather, whose shapes have been agreed. It is a template only so that other programs need not compile it.
template <class Deferred = void>
class Gather {
 public:
  template <class V>
  Gather(const LocalReplicas& replicas, const V& value, const GatherOptions& options)
      : options_(options), shards_(replicas, value, options.valid, options.axis, options.pad) {
    const int receiver = options.receiver.value_or(replicas.first_rank);
    if (receiver < 0 || receiver >= replicas.topology.replicas())
      fail("the receiver of a gather is replica ", receiver, ", but there are ", replicas.topology.replicas());
    receiving_ = receiver - replicas.first_rank;
  }

  bool receives() const { return receiving_ >= 0 && receiving_ < shards_.replicas.count; }

  NamedArrays whole() const {
    std::vector<NamedArray> arrays;
    for (std::size_t i = 0; receives() && i < leaves(); ++i) arrays.push_back(joined(i).make(joined(i).rows()));
    shards_.replicas.run([&](int local, Communicator& link) {
      std::vector<Index> filled(leaves());
      for (int shard = 0; shard < shard_count(); ++shard) send({shard, 0, every_row}, arrays, filled, local, link);
    });
    return {Internals{}, std::move(arrays)};
  }

  /// Each piece is a run of its own, so `consume` is called on this thread and with the replicas idle.
  void in_pieces(FunctionRef<void(const NamedArrays&)> consume) const {
    const Index count = rows_in_a_piece();
    for (int shard = 0; shard < shard_count(); ++shard) {
      Index longest = 0;
      for (std::size_t i = 0; i < leaves(); ++i) longest = std::max(longest, rows_of({shard, 0, every_row}, i));
      for (Rows rows{shard, 0, count}; rows.first < longest; rows.first += count) {
        std::vector<NamedArray> arrays;
        for (std::size_t i = 0; receives() && i < leaves(); ++i) arrays.push_back(joined(i).make(rows_of(rows, i)));
        shards_.replicas.run([&](int local, Communicator& link) {
          std::vector<Index> filled(leaves());
          send(rows, arrays, filled, local, link);
        });
        if (receives()) consume(NamedArrays(Internals{}, std::move(arrays)));
      }
    }
  }

 private:
  static constexpr Index every_row = std::numeric_limits<Index>::max();

  /// A range of one shard's real rows. A leaf with fewer rows contributes those that it has.
  struct Rows {
    int shard;
    Index first;
    Index count;
  };

  int shard_count() const { return static_cast<int>(shards_.parts.size()); }
  std::size_t leaves() const { return shards_.joined.size(); }
  const Joined& joined(std::size_t i) const { return shards_.joined[i]; }
  Shape block_of(int shard, std::size_t i) const { return joined(i).block_of(shards_.parts[shard], i); }

  Index rows_of(const Rows& rows, std::size_t i) const {
    return std::clamp<Index>(block_of(rows.shard, i)[joined(i).axis] - rows.first, 0, rows.count);
  }

  Index rows_in_a_piece() const {
    if (options_.piece_bytes < 1) fail("piece_bytes must be at least 1, not ", options_.piece_bytes);
    Index row_bytes = 0;
    for (const Joined& whole : shards_.joined)
      row_bytes += bytes_of(whole.leaf.type, whole.leaf.shape.with(whole.axis, 1));
    return std::max<Index>(options_.piece_bytes / std::max<Index>(row_bytes, 1), 1);
  }

  /// Puts `rows` after those that are already `filled` in each of the `arrays`.
  void send(const Rows& rows, const std::vector<NamedArray>& arrays, std::vector<Index>& filled, int local,
            Communicator& link) const {
    ChunkedBroadcast<Deferred> broadcast(link, shards_.rank_of(rows.shard),
                                         options_.receiver.value_or(Collective::everyone));
    for (std::size_t i = 0; i < leaves(); ++i) {
      const Joined& whole = joined(i);
      const Shape block = block_of(rows.shard, i).with(whole.axis, rows_of(rows, i));
      const Region nowhere{nullptr, whole.leaf.type, block, block, whole.axis};
      const bool sends = link.rank() == shards_.rank_of(rows.shard);
      broadcast.add(
          sends ? whole.source(shards_.own[local].leaves[i], block, rows.first, shards_.kept_on(local)) : nowhere,
          local == receiving_ ? whole.target(arrays[i].array, block, filled[i]) : nowhere);
      filled[i] += block[whole.axis];
    }
    broadcast.flush();
  }

  const GatherOptions& options_;
  Shards shards_;
  int receiving_;  ///< The local replica that writes this process's result, if it is in range.
};

template <class Pass, class F, class Deferred = void>
NamedArrays gather_pass(const LocalReplicas& replicas, Pass& batches, F& step, const MetricsGatherOptions& options) {
  BasicConcatenation<Deferred> examples({0, options.pad});
  for (const auto& batch : batches) {
    const auto& value = step(batch);
    const auto& positions = batches.positions();
    using Held = std::remove_cvref_t<decltype(value)>;
    static_assert(is_varying<Held>, "weft: the function of gather_for_metrics returns what strategy.run returns");
    using Positions = std::remove_cvref_t<decltype(positions)>;
    if ((Spanned<Held>::in(replicas.mesh) & ~Spanned<Positions>::in(replicas.mesh)) != 0) {
      fail(
          "gather_for_metrics was given a value that differs along a mesh axis where the batch does not, so an "
          "example would have several results. Combine them first; a host function's result may differ along all");
    }
    const RowMask real(Internals{}, positions, [](std::int64_t position) { return position >= 0; });
    const GatherOptions each{0, real, options.pad, options.receiver};
    const NamedArrays rows = Gather<Deferred>(replicas, value, each).whole();
    const NamedArrays where = Gather<Deferred>(replicas, positions, each).whole();
    if (!where.empty()) examples.append(rows, where.template at<std::int64_t>());
  }
  return examples.finish();
}

}  // namespace detail
}  // namespace weft
