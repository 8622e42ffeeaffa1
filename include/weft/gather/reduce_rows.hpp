// Reduces a tree along an axis and over its shards at once, however unevenly they share the rows.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/collectives/host_collectives.hpp"
#include "weft/gather/shards.hpp"

namespace weft {

struct ReduceOptions {
  /// The axis to remove. A negative one counts from the end of each leaf.
  int axis = 0;
  /// Counts only the real rows along that axis, as in `.valid = batch[&Batch::valid]`.
  RowMask valid = {};
};

namespace detail {

/// Totals are kept in 64 bits, and rounded or wrapped once at the end.
template <class T>
using Total =
    std::conditional_t<FloatElement<T>, double, std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>;

/// The totals of one replica's real rows, which are fetched a chunk at a time from wherever they are.
template <class T>
AnyArray total_of(const Region& rows, Reduction reduction) {
  const Index inner = rows.block.size(rows.axis + 1, rows.block.rank);
  const Index slab = inner * rows.block[rows.axis];
  AnyArray array(Internals{}, dtype_of<Total<T>>, reduced_shape(rows.block, 1U << rows.axis, false));
  auto* const totals = static_cast<Total<T>*>(array.address({}));
  std::fill_n(totals, array.size(), static_cast<Total<T>>(identity_of<Compute<T>>(reduction)));

  const AnyArray chunk(Internals{}, dtype_of<T>, {1, {std::min<Index>(rows.block.size(), 1 << 18)}});
  const T* const elements = static_cast<const T*>(chunk.address({}));
  for (Index first = 0; first < rows.block.size(); first += chunk.size()) {
    const Index count = std::min(chunk.size(), rows.block.size() - first);
    rows.read(first, count, static_cast<char*>(chunk.address({})));
    for (Index at = first; at < first + count; ++at) {
      Total<T>& total = totals[at / slab * inner + at % inner];
      total = combine_numbers(reduction, total, static_cast<Total<T>>(static_cast<Compute<T>>(elements[at - first])));
    }
  }
  return array;
}

template <class T>
AnyArray narrowed(const AnyArray& totals, Index divisor) {
  AnyArray array(Internals{}, dtype_of<T>, totals.shape());
  for (Index i = 0; i < array.size(); ++i) {
    const Total<T> total = static_cast<const Total<T>*>(totals.address({}))[i];
    static_cast<T*>(array.address({}))[i] = element_from<T>(total / static_cast<Total<T>>(divisor));
  }
  return array;
}

template <class = void>
NamedArrays reduce_shards(const Shards& shards, Reduction reduction, bool averages) {
  std::vector<NamedArray> results;
  shards.replicas.run([&](int local, Communicator& link) {
    const Manifest& own = shards.own[local];
    std::vector<AnyArray> totals;
    std::vector<Segment> segments;
    for (std::size_t i = 0; i < own.leaves.size(); ++i) {
      const Joined& whole = shards.joined[i];
      const Region rows = whole.source(own.leaves[i], whole.block_of(own, i), 0, shards.kept_on(local));
      with_type(rows.type, [&]<class T>(std::type_identity<T>) { totals.push_back(total_of<T>(rows, reduction)); });
      segments.push_back({totals[i].address({}), totals[i].address({}), totals[i].size(), totals[i].type()});
    }
    link.perform({segments, reduction, shards.axes});
    for (std::size_t i = 0; local == 0 && i < totals.size(); ++i) {
      const Joined& whole = shards.joined[i];
      with_type(whole.leaf.type, [&]<class T>(std::type_identity<T> /*type*/) {
        results.push_back({whole.leaf.path, narrowed<T>(totals[i], averages ? std::max<Index>(whole.rows(), 1) : 1)});
      });
    }
  });
  return {Internals{}, std::move(results)};
}

template <class How, class V>
NamedArrays reduce_rows(const LocalReplicas& replicas, const V& value, const ReduceOptions& options) {
  const Shards shards(replicas, value, options.valid, options.axis, {});
  for_each_leaf([]<class Leaf>(const Leaf& /*leaf*/) { How::template check<ElementOf<Leaf>>(); }, value[0]);
  return reduce_shards(shards, How::reduction, How::averages);
}

}  // namespace detail
}  // namespace weft
