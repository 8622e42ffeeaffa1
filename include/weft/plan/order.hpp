// The order in which a plan's kernels run.
#pragma once

#include "weft/plan/fusion.hpp"

namespace weft::detail {

/// Stands in the order for a collective that carries nothing, and only waits for every replica.
inline constexpr int rendezvous = -1;

constexpr Risks risks_of(const Dataflow& flow, const Group& group) {
  return is_fused(group.kind) ? Risks{} : flow.invocations[flow.values[group.first].entry].risks;
}

/// The place in `order` just after the last group that `group` reads from.
constexpr int earliest_place(const Dataflow& flow, const Fusion& fusion, const List<int>& order, int group) {
  List<bool> is_source(fusion.groups.size());
  const auto note = [&](int value) {
    if (const int source = fusion.membership[value].group; source >= 0) is_source[source] = true;
  };
  for (int id = fusion.groups[group].first; id >= 0; id = fusion.membership[id].next) {
    const Value& value = flow.values[id];
    for (int i = 0; i < value.arity; ++i) note(value.operands[i].value);
    if (value.kind != ValueKind::result) continue;
    const Invocation& call = flow.invocations[value.entry];
    for (int i = 0; i < call.operand_count; ++i) note(flow.operands[call.first_operand + i]);
  }
  int place = order.size();
  while (place > 0 && !is_source[order[place - 1]]) --place;
  return place;
}

/// Groups run in the order in which they were written, with three exceptions.
///  - A check or a collective runs as soon as its inputs exist. That is before the updates, which it must be able to
///    prevent, and lets a collective overlap what follows.
///  - Weights that are narrowed for the whole step are narrowed together at its start, where a GPU needs few launches.
///  - What changes an argument in place runs last if it can, after whatever can fail or reads the old value.
constexpr List<int> launch_order(const Dataflow& flow, const Fusion& fusion) {
  List<int> order;
  List<int> last;
  bool updates = false;
  for (int group = fusion.groups.size() - 1; group >= 0; --group) {
    const Group& own = fusion.groups[group];
    if (own.members == 0) continue;
    updates = updates || own.updates;
    const bool early = (own.kind != KernelKind::body && risks_of(flow, own).can_fail) || fusion.narrows_a_weight(own);
    if (early) {
      order.insert(earliest_place(flow, fusion, order, group), group);
    } else {
      (own.runs_last ? last : order).push(group);
    }
  }
  order.append(last);

  // A replica learns of another's failure at the next collective. Without one, it would update alone.
  for (int place = order.size() - 1; updates && flow.graph.mesh().count > 0 && place >= 0; --place) {
    const Risks risks = risks_of(flow, fusion.groups[order[place]]);
    if (risks.fails_alone) order.insert(place + 1, rendezvous);
    if (risks.can_fail) break;
  }
  return order;
}

}  // namespace weft::detail
