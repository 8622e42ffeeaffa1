// An ensemble in a checkpoint: each leaf is the stack of all its members, however they are shared among replicas.
#pragma once

#include "weft/checkpoint/entry.hpp"
#include "weft/ensemble/ensemble.hpp"

namespace weft::detail {

/// Visits one replica's members: of each leaf, a range along the first axis of the whole stack.
template <class Tree, Index Capacity>
void for_each_portion(const Ensemble<Tree, Capacity>& share, int rank, bool is_first_copy, PortionVisitor visit) {
  const Index first = share.first.item();
  const Index total = share.total.item();
  const Index count = share.size();
  for (const LeafRef& stack : leaves_of<LeafUse::file>(share.members)) {
    const Portion rows{stack.shape.with(0, total), Shape{stack.shape.rank, {first}}, stack.shape.with(0, count)};
    visit(portion_ref(stack.path, stack.type, rows, *stack.buffer, rank, is_first_copy));
  }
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

template <class Value, class Tree>
struct EnsembleAccess {
  static constexpr EntryKind kind = EntryKind::ensemble;

  static void save(auto& strategy, std::string_view name, const Value& value, std::vector<LeafRef>& leaves) {
    for_each_portion(strategy, value, LeafCollector<LeafUse::file>{leaves, name});
  }
  static void restore(auto& strategy, std::string_view name, Value& value, Destinations& destinations) {
    for_each_portion(strategy, value, LeafCollector<LeafUse::file>{destinations.leaves, name});
    add_omitted_paths<Tree>(destinations.spare, name);
  }
};

template <class Tree, Index Capacity>
struct EntryAccess<Ensemble<Tree, Capacity>> : EnsembleAccess<Ensemble<Tree, Capacity>, Tree> {};

template <class Tree, Index Capacity, Name... Axes>
struct EntryAccess<Varying<Ensemble<Tree, Capacity>, Axes...>>
    : EnsembleAccess<Varying<Ensemble<Tree, Capacity>, Axes...>, Tree> {};

}  // namespace weft::detail
