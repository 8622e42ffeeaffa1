// The collectives that change shapes, as a replica calls them in a compiled function or in a host function.
//
// Shapes are static, so each names its replicas with their number: `Over` is a sized `Axis`, or a `Mesh` of several.
// They take a tensor, or tuples, pairs and arrays of them. A struct's members cannot change type.
#pragma once

#include <array>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/collectives/collectives.hpp"
#include "weft/collectives/device_blocks.hpp"
#include "weft/replicas/mesh.hpp"
#include "weft/tensor/bindings.hpp"
#include "weft/tensor/device.hpp"
#include "weft/tensor/views.hpp"

namespace weft {
namespace detail {

template <class Over>
struct SizedGroup : SizedGroup<Mesh<Over>> {};

template <class... Axes>
struct SizedGroup<Mesh<Axes...>> {
  static_assert(((Axes::size > 0) && ...),
                "weft: this collective changes shapes, so its axis needs a size: Axis<\"model\", 4>");
  static constexpr Index size = (Index{1} * ... * (Axes::size > 0 ? Axes::size : 1));

  static constexpr MeshAxes in(const MeshNames& mesh) {
    const MeshAxes axes = axes_named<Axes::name...>(mesh);
    if (mesh.count == 0 ? size != 1 : ((mesh.sizes[mesh.find(Axes::name.view())] != Axes::size) || ...)) {
      refuse("weft: a collective's Axis must have the size that the strategy's Mesh declares for it");
    }
    return axes;
  }

  static HostGroup on_host() {
    const HostGroup group = host_group<Axes::name...>();
    if (group.size() != size)
      fail("a collective was written for ", size, " replicas, but its axes have ", group.size());
    return group;
  }
};

/// The tree of `f(leaf, like)` for each leaf of `tree` and its match in `model`, whatever types those have.
template <class F, class Tree, class Model>
constexpr auto transform_leaves(const F& f, const Tree& tree, const Model& model) {
  if constexpr (Expression<Tree>) {
    return eval(f(tree, model));
  } else if constexpr (std::is_same_v<Tree, None>) {
    return tree;
  } else if constexpr (is_array<Tree>) {
    std::array<decltype(transform_leaves(f, tree[0], model[0])), std::tuple_size_v<Tree>> results;
    for (std::size_t i = 0; i < tree.size(); ++i) results[i] = transform_leaves(f, tree[i], model[i]);
    return results;
  } else if constexpr (requires { tree.second; } && is_tuple<Tree>) {
    return std::pair(transform_leaves(f, tree.first, model.first), transform_leaves(f, tree.second, model.second));
  } else {
    static_assert(is_tuple<Tree>,
                  "weft: this collective changes shapes, so it takes tensors, tuples, pairs and arrays");
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::make_tuple(transform_leaves(f, std::get<I>(tree), std::get<I>(model))...);
    }(std::make_index_sequence<std::tuple_size_v<Tree>>{});
  }
}

/// How one tensor goes through a collective: cut into `Sent` blocks along the axis `Split`, and rebuilt from
/// `Received` blocks along the axis `Join`.
template <class X, int Split, Index Sent, int Join, Index Received>
struct Blocks {
  using T = typename X::value_type;
  static constexpr int split = AxisOf<Split, typename X::Sizes>::value;
  static constexpr int join = AxisOf<Join, typename X::Sizes>::value;
  static_assert(X::shape[split] % Sent == 0, "weft: the axis to be split must divide evenly among the replicas");
  static constexpr Shape block = X::shape.with(split, X::shape[split] / Sent);
  static constexpr Shape result = block.with(join, block[join] * Received);
  using Arriving = Tensor<T, Received, block.size()>;

  static constexpr auto cut(const X& x) {
    constexpr Index outer = block.size(0, split);
    return reshape<Sent, block.size()>(transpose<1, 0, 2>(reshape<outer, Sent, block.size() / outer>(x)));
  }

  static constexpr auto rebuild(const Arriving& blocks) {
    constexpr Index outer = block.size(0, join);
    return reshape_to<result>(transpose<1, 0, 2>(reshape<Received, outer, block.size() / outer>(blocks)));
  }

  /// The same two steps, as data.
  static DeviceBlocks on_device(const void* input, void* output) {
    constexpr Index width = sizeof(T);
    constexpr RunMatrix before{block.size(0, split), Sent, block.size(split, block.rank) * width};
    constexpr RunMatrix after{Received, block.size(0, join), block.size(join, block.rank) * width};
    constexpr Index count = block.size();
    return {{input, output, count, dtype_of<T>}, before, after};
  }
};

template <Operation Op, class Over, int Split, int Join, bool Averages = false>
struct BlockCollective {
  using Replicas = SizedGroup<Over>;
  template <class X>
  using BlocksOf =
      Blocks<X, Split, reads_all_blocks(Op) ? Replicas::size : 1, Join, writes_all_blocks(Op) ? Replicas::size : 1>;

  template <class Tree>
  static constexpr auto run(const Tree& tree) {
    const auto cut = []<class X>(const X& x, const X& /*same*/) { return BlocksOf<X>::cut(x); };
    const auto room = []<class X>(const X& /*x*/, const X& /*same*/) { return typename BlocksOf<X>::Arriving(); };
    const auto rebuild = []<class X>(const auto& blocks, const X& /*original*/) {
      if constexpr (Averages) Mean::check<typename X::value_type>();
      return BlocksOf<X>::rebuild(blocks);
    };

    if (!WEFT_TRACING && can_stay_on_device(tree)) {
      using Result = decltype(transform_leaves(rebuild, transform_leaves(room, tree, tree), tree));
      return perform_on_device<Result>(tree);
    }

    // Outside a compiled function, cutting and rebuilding are otherwise the host's work.
    const Tree reachable = WEFT_TRACING ? tree : to(host, tree);
    const auto sent = transform_leaves(cut, reachable, reachable);
    auto received = transform_leaves(room, reachable, reachable);
    WEFT_TRACING ? trace(sent, received) : perform(sent, received);
    auto result = transform_leaves(rebuild, received, reachable);
    if (!WEFT_TRACING) {
      for_each_leaf([](auto& leaf, const auto& original) { leaf = to(device_of(original), leaf); }, result, tree);
    }
    return result;
  }

  static constexpr void trace(const auto& sent, auto& received) {
    Graph& graph = graph_for_collective(sent);
    const MeshAxes axes = Replicas::in(graph.mesh());
    const auto connect = [&]<class Y>(const auto& x, Y& y) {
      const Var input = Internals::var(x, graph);
      if (reduces(Op) && !Averages) refuse_counting_copies(input, axes);
      const CollectiveOp collective{Op, axes};
      if constexpr (Averages) {
        const Var total = collective(build::cast(input, compute_type(input.type())), Y::shape);
        Internals::trace(y) = Trace(build::cast(total / Replicas::size, input.type()));
      } else {
        Internals::trace(y) = Trace(collective(input, Y::shape));
      }
    };
    for_each_leaf(connect, sent, received);
  }

  /// Whether every tensor is on this replica's GPU.
  static bool can_stay_on_device(const auto& tree) {
    Communicator* const link = Replicas::on_host().communicator;
    const DeviceArrays* const device = link != nullptr ? link->device_arrays() : nullptr;
    bool can = device != nullptr;
    for_each_leaf([&](const auto& x) { can = can && &device_of(x).memory() == &device->memory(); }, tree);
    return can;
  }

  /// It makes the same call as `perform`, so the replicas need not agree on where their tensors are.
  template <class Result>
  static Result perform_on_device(const auto& tree) {
    const auto [link, axes] = Replicas::on_host();
    const Memory& memory = link->device_arrays()->memory();
    Result result;
    std::vector<DeviceBlocks> tensors;
    const auto collect = [&]<class X>(const X& x, auto& y) {
      tensors.push_back(BlocksOf<X>::on_device(Internals::buffer(x)->data(), overwritable(y, memory)));
    };
    for_each_leaf(collect, tree, result);
    exchange_on_device(tensors, *link, {{}, Reduction::sum, axes, Op}, Averages);
    return result;
  }

  static void perform(const auto& sent, auto& received) {
    if (const auto [communicator, axes] = Replicas::on_host(); communicator != nullptr) {
      exchange<Averages>(sent, received, *communicator, {{}, Reduction::sum, axes, Op});
    } else {
      for_each_leaf([](const auto& x, auto& y) { std::copy_n(x.data(), x.size(), y.data()); }, sent, received);
    }
  }
};

}  // namespace detail

/// Concatenates the replicas' tensors along `TensorAxis`, as in `all_gather<Axis<"model", 4>, 1>(x)`.
template <class Over, int TensorAxis = 0, class Tree>
constexpr auto all_gather(const Tree& tree) {
  return detail::BlockCollective<Operation::all_gather, Over, TensorAxis, TensorAxis>::run(
      detail::Evaluated<Tree>(tree));
}

/// Each replica's equal part, along `TensorAxis`, of the `Sum` or `Mean` of their tensors.
template <class How, class Over, int TensorAxis = 0, class Tree>
constexpr auto reduce_scatter(const Tree& tree) {
  static_assert(How::reduction == Reduction::sum,
                "weft: reduce_scatter takes Sum or Mean; otherwise all_reduce, then take");
  using Scatter = detail::BlockCollective<Operation::reduce_scatter, Over, TensorAxis, TensorAxis, How::averages>;
  return Scatter::run(detail::Evaluated<Tree>(tree));
}

/// Splits each tensor along `Split`, sends part `i` to replica `i`, and concatenates what arrives along `Join`.
template <class Over, int Split = 0, int Join = Split, class Tree>
constexpr auto all_to_all(const Tree& tree) {
  return detail::BlockCollective<Operation::all_to_all, Over, Split, Join>::run(detail::Evaluated<Tree>(tree));
}

}  // namespace weft
