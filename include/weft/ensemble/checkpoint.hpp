// An ensemble in a checkpoint: each leaf is the stack of all its members, however they are shared among replicas.
#pragma once

#include "weft/checkpoint/entry.hpp"
#include "weft/ensemble/ensemble.hpp"

namespace weft::detail {

template <class Tree, Index Capacity>
void for_each_portion(const Ensemble<Tree, Capacity>& share, int rank, bool is_first_copy, PortionVisitor visit) {
  const Index first = share.first.item();
  const Index total = share.total.item();
  const Index count = share.size();
  const auto describe_leaf = [&]<class Leaf>(std::string_view path, const Leaf& leaf) {
    const Portion rows{Leaf::shape.with(0, total), Shape{Leaf::rank, {first}}, Leaf::shape.with(0, count)};
    visit({path, dtype_of<typename Leaf::value_type>, rows, const_cast<Buffer**>(&Internals::buffer(leaf)), rank,
           is_first_copy});
  };
  for_each_leaf_with_path(describe_leaf, share.members);
}

template <class Tree, Index Capacity>
void for_each_portion(const auto& /*strategy*/, const Ensemble<Tree, Capacity>& ensemble, PortionVisitor visit) {
  for_each_portion(ensemble, 0, true, visit);
}

template <class Strategy, class Share, Name... Axes>
void for_each_portion(const Strategy& strategy, const Varying<Share, Axes...>& ensemble, PortionVisitor visit) {
  const MeshAxes copies = ~ensemble.template axes_in<typename Strategy::MeshType>();
  for (int local = 0; local < strategy.local_replicas(); ++local) {
    const int rank = strategy.first_rank() + local;
    for_each_portion(ensemble[local], rank, strategy.topology().index_in_group(rank, copies) == 0, visit);
  }
}

template <class Value>
struct EnsembleAccess {
  static constexpr EntryKind kind = EntryKind::ensemble;

  static void save(auto& strategy, std::string_view name, const Value& value, std::vector<Source>& sources) {
    for_each_portion(strategy, value, [&](const HeldPortion& held) { add_source(sources, name, held); });
  }
  static void restore(auto& strategy, std::string_view name, Value& value, Destinations& destinations) {
    for_each_portion(strategy, value, [&](const HeldPortion& held) { add_target(destinations.targets, name, held); });
  }
};

template <class Tree, Index Capacity>
struct EntryAccess<Ensemble<Tree, Capacity>> : EnsembleAccess<Ensemble<Tree, Capacity>> {};

template <class Tree, Index Capacity, Name... Axes>
struct EntryAccess<Varying<Ensemble<Tree, Capacity>, Axes...>>
    : EnsembleAccess<Varying<Ensemble<Tree, Capacity>, Axes...>> {};

}  // namespace weft::detail
