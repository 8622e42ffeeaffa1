// Lays a model and its optimizer out over the replicas of this process.
#pragma once

#include <deque>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/replicas/varying.hpp"
#include "weft/sharding/fully_sharded/chunk.hpp"
#include "weft/sharding/fully_sharded/portions.hpp"
#include "weft/tensor/device.hpp"

namespace weft::detail::fsdp {

/// The `shards` own the storage. The parameters in `gathered`, and the blocks in `chunks`, are views of it.
template <class Model, template <class> class Optimizer>
class State {
  using Parts = Chunking<Model, Optimizer>;

 public:
  using Element = typename Parts::Element;
  using Chunks = Varying<typename Parts::Type, "data">;
  using Flags = Tensor<bool, leaf_count<Model>>;

  template <class Strategy>
  State(Strategy& strategy, MeshAxes axes, const Model& whole_model, const Optimizer<Model>& whole_optimizer)
      : settings(strategy.replicate(Optimizer<None>{})), flags(strategy.replicate(Flags{})) {
    const std::vector<LeafRef> weights = leaves_of<LeafUse::file>(whole_model);
    const std::vector<LeafRef> moments = leaves_of<LeafUse::file>(whole_optimizer);
    const FlatLayout layout = layout_of(whole_model);
    const Topology& topology = strategy.topology();

    gathered = Replicas::make_default<Mirrored<Model>>(strategy.local_replicas());
    for (int local = 0; local < strategy.local_replicas(); ++local) {
      const int rank = strategy.first_rank() + local;
      Shard& shard = shards.emplace_back(layout, topology, axes, rank, device_of(flags[local]).memory());
      const Portions::Holder holder{shard, rank, topology.index_in_group(rank, ~axes) == 0};
      place_model(layout, holder, weights, leaves_of<LeafUse::file>(Replicas::of(gathered)[local]));
      place_optimizer(layout, holder, whole_optimizer, moments.data(), local);
    }
    for (Index number = 0; number * layout.chunk < shards.front().own().count; ++number) {
      auto& copies = Replicas::of(chunks.emplace_back(Replicas::make_default<Chunks>(strategy.local_replicas())));
      for (int local = 0; local < copies.size(); ++local) copies[local].attach(layout, shards[local], number);
    }
  }

  std::deque<Shard> shards;
  /// A whole model on each replica. Its parameters are scratch memory, which holds the gathered weights and then their
  /// gradient. Its other leaves are not sharded, and this is where they are stored.
  Mirrored<Model> gathered = Replicas::make<Mirrored<Model>>();
  std::vector<Chunks> chunks;
  Mirrored<Optimizer<None>> settings;
  Mirrored<Flags> flags;
  PortionsOf<Model> model;
  PortionsOf<Optimizer<Model>> optimizer;

 private:
  static FlatLayout layout_of(const Model& tree) {
    FlatLayout layout{dtype_of<Element>, first_state_plane + Parts::states, Parts::rows * row_length};
    classify_leaves([&](bool is_parameter, const auto& leaf) { layout.append(is_parameter ? leaf.size() : 0); }, tree);
    return layout;
  }

  /// `copy` lists the leaves of the holder's gathered model. Its parameters become views of the shard's scratch memory.
  void place_model(const FlatLayout& layout, const Portions::Holder& holder, const std::vector<LeafRef>& weights,
                   const std::vector<LeafRef>& copy) {
    for (std::size_t leaf = 0; leaf < copy.size(); ++leaf) {
      const Range& range = layout.leaves[leaf];
      Buffer*& buffer = *copy[leaf].buffer;
      if (range.count > 0) {
        Buffer::release(std::exchange(buffer, holder.shard.view_of_gathered(range)));
        model.add_from_plane(holder, weights[leaf], weight_plane, range);
      } else {
        Buffer::settle(buffer, holder.shard.memory());
        model.add_whole(holder, weights[leaf], &buffer);
      }
    }
  }

  /// `next` lists the leaves of `whole`.
  void place_optimizer(const FlatLayout& layout, const Portions::Holder& holder, const Optimizer<Model>& whole,
                       const LeafRef* next, int local) {
    int plane = first_state_plane;
    const auto place_leaf = [&](std::size_t number, std::string_view /*path*/, const auto& /*leaf*/) {
      const Range& range = layout.leaves[number];
      range.count > 0 ? optimizer.add_from_plane(holder, *next++, plane, range) : optimizer.add_idle(holder, *next++);
    };
    const auto place = [&](auto role, [[maybe_unused]] auto& member, [[maybe_unused]] const auto& given) {
      if constexpr (role == MemberRole::state) {
        for_each_numbered_leaf(place_leaf, given);
        ++plane;
      } else if constexpr (role == MemberRole::flags) {
        for (Index leaf = 0; leaf < Flags::size(); ++leaf) {
          optimizer.add_whole(holder, *next++,
                              holder.shard.keep(Shard::view(*Internals::buffer(flags[local]), leaf, 1)));
        }
      } else {
        for_each_leaf([&](auto& leaf) { optimizer.add_whole(holder, *next++, &Internals::buffer(leaf)); }, member);
      }
    };
    OptimizerRoles<Optimizer>::for_each(place, Replicas::of(settings)[local], whole);
  }
};

}  // namespace weft::detail::fsdp
