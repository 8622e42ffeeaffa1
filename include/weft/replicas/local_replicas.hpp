// What gathers and reductions on the host need to know of a strategy.
#pragma once

#include <functional>
#include <string_view>

#include "weft/replicas/group.hpp"
#include "weft/replicas/varying.hpp"

namespace weft::detail {

/// A strategy's replicas in this process, without its types.
struct LocalReplicas {
  const Topology& topology;
  const MeshNames& mesh;
  int first_rank;
  int count;
  std::function<void(ReplicaJob)> run;

  void require_copies(int copies, std::string_view what) const { detail::require_copies(copies, count, what); }
};

/// The mesh axes along which a `Varying` differs.
template <class V>
struct Spanned;
template <class T, Name... Axes>
struct Spanned<Varying<T, Axes...>> {
  static MeshAxes in(const MeshNames& mesh) {
    using V = Varying<T, Axes...>;
    return V::is_mirrored ? 0 : V::is_per_replica ? first_axes(mesh.count) : axes_named<Axes...>(mesh);
  }
};

}  // namespace weft::detail
