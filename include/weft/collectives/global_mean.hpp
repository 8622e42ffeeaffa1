// The mean of a loss or a metric over all replicas.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/collectives/host_collectives.hpp"
#include "weft/replicas/group.hpp"
#include "weft/tensor/leading.hpp"
#include "weft/tensor/reductions.hpp"

namespace weft {
namespace detail {

/// Sums each leaf of `tree` over the mesh axes along which a leaf of `guide` varies.
template <class Tree, class Guide>
constexpr void sum_where_it_varies(Tree& tree, const Guide& guide) {
  if (!WEFT_TRACING) {
    if (const auto [communicator, axes] = host_group(); communicator != nullptr)
      all_reduce_in_place<Sum>(tree, *communicator, axes);
    return;
  }
  const Trace* const traced = find_traced(guide);
  if (traced == nullptr) return;
  Graph& graph = traced->graph();
  graph.wants_replicas = true;
  MeshAxes axes = 0;
  for_each_leaf([&](const auto& leaf) { axes |= Internals::var(leaf, graph).varying(); }, guide);
  const auto combine = [&](auto& leaf) {
    Internals::trace(leaf) = Trace(build::all_reduce(Internals::var(leaf, graph), Reduction::sum, axes));
  };
  for_each_leaf(combine, tree);
}

}  // namespace detail

/// The mean of `values` where `mask` holds, over all replicas: exact however unevenly they share the examples, and 0 if
/// there are none. The mask matches the leading axes of the values, so one for rows serves any rank.
template <Expression Values, Expression Mask>
constexpr auto global_mean(const Values& values, const Mask& mask) {
  using Given = typename Values::value_type;
  using T = std::conditional_t<std::is_same_v<Given, double>, double, float>;
  static_assert(std::is_same_v<typename Mask::value_type, bool>, "weft: the mask of global_mean must be bool");
  const auto kept = detail::leading<Values>(mask);
  // Powers of two keep the sums in range: each replica's in `T`, and that of all replicas in double.
  constexpr double own_unit = detail::headroom(dtype_of<T>, Values::shape.size());
  constexpr double common_unit = 0x1p-24;
  const auto total = sum(where(kept, detail::operand<T>(values), 0) * own_unit);
  std::pair parts(eval(cast<double>(total) * (common_unit / own_unit)),
                  eval(cast<double>(sum(kept)) * (Values::shape.size() / Mask::shape.size())));
  detail::sum_where_it_varies(parts, parts);  // Their ratio is the same over any other axes.
  return eval(detail::narrowed<T>(parts.first / (maximum(parts.second, 1) * common_unit)));
}

template <Expression Values>
constexpr auto global_mean(const Values& values) {
  return global_mean(values, full<bool>(true));
}

}  // namespace weft
