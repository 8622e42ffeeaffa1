// `own_block`: a replica's part of a tensor that all have, and so the inverse of `all_gather`.
#pragma once

#include <bit>
#include <type_traits>

#include "weft/collectives/block_collectives.hpp"
#include "weft/partition/program.hpp"
#include "weft/sharding/shard_store.hpp"

namespace weft {
namespace detail {

template <class Block, class Whole>
Block block_on_host(const Whole& whole, int axis, int index) {
  const Whole source = to(host, whole);
  Block block;
  const Portion own{Whole::shape, Shape{Whole::rank}.with(axis, index * Block::shape[axis]), Block::shape};
  cut_portion(own, dtype_of<typename Whole::value_type>, source.data(), overwritable(block, host_memory));
  return to(device_of(whole), block);
}

template <class T, Index... Dims>
auto tensor_of(Extents<Dims...>) -> Tensor<T, Dims...>;

}  // namespace detail

/// This replica's equal part of `x` along `TensorAxis`, as in `own_block<Axis<"model", 2>, 1>(weight)`. Of a leaf that
/// is sharded in just that way it costs nothing, and neither does its gradient.
template <class Over, int TensorAxis = 0, Expression X>
constexpr auto own_block(const X& x) {
  using Replicas = detail::SizedGroup<Mesh<Over>>;
  using Cut = detail::Blocks<typename X::Evaluated, TensorAxis, Replicas::size, TensorAxis, 1>;
  using Block = decltype(detail::tensor_of<typename X::value_type>(detail::extents_of<Cut::block>()));
  if (!WEFT_TRACING) return detail::block_on_host<Block>(eval(x), Cut::split, Replicas::on_host().index());

  detail::Graph& graph = detail::graph_for_collective(x);
  const detail::Var whole = detail::Internals::var(x, graph);
  const MeshAxes axes = Replicas::in(graph.mesh());
  if (axes == 0 || Replicas::size == 1) return detail::Internals::make<Block>(detail::build::vary(whole, axes));
  detail::use_layouts(graph);
  return detail::Internals::make<Block>(detail::OwnBlock{{Cut::split, std::countr_zero(axes), Replicas::size}}(whole));
}

}  // namespace weft
