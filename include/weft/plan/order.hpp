// The order in which a plan's kernels run.
#pragma once

#include "weft/plan/fusion.hpp"

namespace weft::detail {

/// Stands in the order for a collective that carries nothing, and only waits for every replica.
inline constexpr int rendezvous = -1;

constexpr Risks risks_of(const Dataflow& flow, const Group& group) {
  return is_fused(group.kind) ? Risks{} : flow.invocations[flow.values[group.first].entry].risks;
}

/// For each group, whether `group` reads from it.
constexpr List<bool> sources_of(const Dataflow& flow, const Fusion& fusion, int group) {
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
  return is_source;
}

/// Puts `group` just after the last group that it reads from. Those that are small maps move up first, so that a check
/// does not wait for the place where its condition was written.
constexpr void insert_early(const Dataflow& flow, const Fusion& fusion, List<int>& order, int group) {
  constexpr Index small = 4096;
  const List<bool> is_source = sources_of(flow, fusion, group);
  for (int place = 0; place < order.size(); ++place) {
    const int source = order[place];
    const Group& own = fusion.groups[source];
    if (!is_source[source] || own.kind != KernelKind::map || own.updates || flow.values[own.first].size > small)
      continue;
    order.erase(place);
    insert_early(flow, fusion, order, source);
  }
  int place = order.size();
  while (place > 0 && !is_source[order[place - 1]]) --place;
  order.insert(place, group);
}

/// Whether a group is long enough for a collective to travel while it runs.
constexpr bool hides_traffic(KernelKind kind) { return kind == KernelKind::body || kind == KernelKind::product; }

constexpr bool gathers_a_weight(const Dataflow& flow, const Group& group) {
  return group.kind == KernelKind::collective &&
         flow.graph[flow.invocations[flow.values[group.first].entry].node].origin == NodeOrigin::weight;
}

/// Puts `group` before the last layer or product so far, if it does not read from that or from what follows.
constexpr void insert_one_ahead(const Dataflow& flow, const Fusion& fusion, List<int>& order, int group) {
  const List<bool> is_source = sources_of(flow, fusion, group);
  int place = order.size();
  while (place > 0 && !is_source[order[place - 1]]) {
    const Group& passed = fusion.groups[order[--place]];
    if (hides_traffic(passed.kind)) break;
  }
  order.insert(place, group);
}

/// Groups run in the order in which they were written, with four exceptions.
///  - A sharded weight is gathered one layer ahead of its use, so that it travels while that layer runs.
///  - A check or any other collective runs as soon as its inputs exist. That is before the updates, which it must be
///    able to prevent, and lets a collective overlap what follows.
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
    if (gathers_a_weight(flow, own)) {
      insert_one_ahead(flow, fusion, order, group);
    } else if (early) {
      insert_early(flow, fusion, order, group);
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
