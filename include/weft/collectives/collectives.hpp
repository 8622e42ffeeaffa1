// The collectives that keep shapes, as a replica calls them in a compiled function or in a host function.
// Each takes any tree, and works along the named mesh axes, or along all. With no strategy they do nothing.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weft/collectives/host_collectives.hpp"
#include "weft/ops/primitives/arithmetic.hpp"
#include "weft/replicas/group.hpp"

namespace weft {
namespace detail {

constexpr void refuse_counting_copies(const Var& x, MeshAxes axes) {
  if ((axes & ~x.varying()) != 0) {
    refuse("weft: this would count one value once per replica: it does not vary along that mesh axis");
  }
}

template <class How>
constexpr Var traced_all_reduce(const Var& x, MeshAxes named) {
  if (How::counts_copies) refuse_counting_copies(x, named);
  const MeshAxes axes = named & x.varying();
  if (!How::averages || axes == 0) return build::all_reduce(x, How::reduction, axes);
  const Var total = build::all_reduce(build::cast(x, compute_type(x.type())), Reduction::sum, axes);
  return build::cast(total / build::cast(build::replica_count(*x.graph, axes), total.type()), x.type());
}

template <Name... Axes, class Tree>
constexpr Tensor<std::int32_t> traced_replica_fact(const Tree& tree, Var (*fact)(Graph&, AxisSet)) {
  Graph& graph = graph_for_collective(tree);
  return Internals::make<Tensor<std::int32_t>>(fact(graph, axes_named<Axes...>(graph.mesh())));
}

}  // namespace detail

/// Combines each leaf over the replicas. `How` is `Sum`, `Mean`, `Product`, `Min`, `Max`, `Any` or `All`.
/// In a compiled function, a sum or product of what does not vary is an error.
template <class How, Name... Axes, class Tree>
constexpr auto all_reduce(const Tree& tree) {
  detail::Evaluated<Tree> result = tree;
  if (WEFT_TRACING) {
    detail::trace_collective<Axes...>(result, detail::traced_all_reduce<How>);
  } else if (const auto [communicator, axes] = detail::host_group<Axes...>(); communicator != nullptr) {
    detail::all_reduce_in_place<How>(result, *communicator, axes);
  }
  return result;
}

/// The tree that replica `root` holds, counted along the axes.
template <Name... Axes, class Tree>
constexpr auto broadcast(const Tree& tree, int root = 0) {
  detail::Evaluated<Tree> result = tree;
  if (WEFT_TRACING) {
    detail::trace_collective<Axes...>(result, [&](const detail::Var& x, MeshAxes axes) {
      return detail::CollectiveOp{.operation = Operation::broadcast, .axes = axes, .root = root}(x, x.shape());
    });
  } else if (const auto [communicator, axes] = detail::host_group<Axes...>(); communicator != nullptr) {
    detail::exchange(result, result, *communicator, {{}, {}, axes, Operation::broadcast, root});
  }
  return result;
}

/// The tree of the replica that sends to this one, as in `permute<"model">(x, Route::shift(1))`.
template <Name... Axes, class Tree>
constexpr auto permute(const Tree& tree, Route route) {
  const detail::Evaluated<Tree>& sent = tree;
  detail::Evaluated<Tree> result = sent;
  if (WEFT_TRACING) {
    detail::trace_collective<Axes...>(result, [&](const detail::Var& x, MeshAxes axes) {
      return detail::CollectiveOp{.operation = Operation::permute, .axes = axes, .route = route.code()}(x, x.shape());
    });
  } else if (const auto [communicator, axes] = detail::host_group<Axes...>(); communicator != nullptr) {
    detail::exchange(sent, result, *communicator, {{}, {}, axes, Operation::permute, 0, Collective::everyone, route});
  }
  return result;
}

/// Waits until all the replicas have called it.
template <Name... Axes>
constexpr void barrier() {
  if (WEFT_TRACING) detail::refuse("weft: a graph is ordered only by its values; write x = barrier(x)");
  if (const auto [communicator, axes] = detail::host_group<Axes...>(); communicator != nullptr) {
    communicator->perform({{}, {}, axes, Operation::barrier});
  }
}

/// `tree`, once every replica has computed its own. This is the barrier of a compiled function.
template <Name... Axes, class Tree>
constexpr auto barrier(const Tree& tree) {
  detail::Evaluated<Tree> result = tree;
  if (WEFT_TRACING) {
    detail::trace_collective<Axes...>(result, [](const detail::Var& x, MeshAxes axes) {
      namespace build = detail::build;
      const detail::Var element = build::slice(build::reshape(x, {1, {x.shape().size()}}), 0, 0, 1);
      const detail::Var ready = build::reshape((element == 0) | (element != 0), {});
      return where(build::all_reduce(ready, Reduction::min, axes), x, 0);
    });
  } else {
    barrier<Axes...>();
  }
  return result;
}

/// This replica's position along the axes, in a host function.
template <Name... Axes>
constexpr int replica_index() {
  if (WEFT_TRACING) detail::refuse("weft: in a compiled function write replica_index(x), for any argument x");
  return detail::host_group<Axes...>().index();
}

template <Name... Axes>
constexpr int replica_count() {
  if (WEFT_TRACING) detail::refuse("weft: in a compiled function write replica_count(x), for any argument x");
  return detail::host_group<Axes...>().size();
}

/// The same as tensors. `argument` is any tree of the compiled function, and only tells which function that is.
template <Name... Axes>
constexpr Tensor<std::int32_t> replica_index(const auto& argument) {
  if (!WEFT_TRACING) return replica_index<Axes...>();
  return detail::traced_replica_fact<Axes...>(argument, detail::build::replica_index);
}

template <Name... Axes>
constexpr Tensor<std::int32_t> replica_count(const auto& argument) {
  if (!WEFT_TRACING) return replica_count<Axes...>();
  return detail::traced_replica_fact<Axes...>(argument, detail::build::replica_count);
}

}  // namespace weft
