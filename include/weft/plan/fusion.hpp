// Fusion: which values share a kernel.
//
// Values are visited last to first. Each joins the earliest kernel that reads it, if that kernel can compute it in
// passing, and otherwise starts a kernel of its own. So nothing is computed twice, and no cycle can arise. Last,
// a kernel that would only narrow a value to 16 bits is given to the kernel that computes that value.
#pragma once

#include <utility>

#include "weft/plan/dataflow.hpp"
#include "weft/plan/plan.hpp"

namespace weft::detail {

struct Group {
  KernelKind kind = KernelKind::map;
  Domain domain = {};
  /// Its earliest value, from which `Membership::next` leads to the others. An invocation counts as its first result.
  int first = -1;
  int members = 0;
  Index bytes = 0;              ///< Of a collective.
  bool updates = false;         ///< Whether it computes the new value of an argument of the program.
  bool awaits_product = false;  ///< Whether a member is the only reader of a large product.
  Index rows = 0;               ///< As in `Value`, for a map.
  bool runs_last = false;       ///< Whether it changes an argument in place, and nothing that runs earlier needs that.
};

struct Membership {
  int group = -1;
  int next = -1;
  bool escapes = false;  ///< Whether anything outside its group wants it.
};

class Fusion {
 public:
  constexpr explicit Fusion(const Dataflow& flow)
      : membership(flow.values.size()),
        flow_(flow),
        arguments_(flow.signature.is_body ? 0 : flow.signature.arguments),
        demands_(flow.values.size()),
        facts_(flow.values.size()) {
    find_rows();
    const Value* const values = flow.values.begin();
    for (int id = flow.values.size() - 1; id >= 0; --id) {
      const Value& value = values[id];
      if (value.kind == ValueKind::result) {
        enter(flow.invocations[value.entry]);
        id = flow.invocations[value.entry].first_result;
      } else if (value.kind != ValueKind::argument && !value.is_inline()) {
        enter(id, value, choose_group(id, value));
      }
    }
    for (Group& group : groups) {
      if (only_narrows(group)) narrow_at_source(group);
    }
  }

  /// Whether all that `group` does is to round a whole value, as it lies, to 16 bits.
  constexpr bool only_narrows(const Group& group) const {
    if (group.members != 1 || group.updates) return false;
    const Value& value = flow_.values[group.first];
    return value.kind == ValueKind::cast && value.type != compute_type(value.type) && value.operands[0].layout == 0 &&
           flow_.values[value.operands[0].value].type == DType::f32;
  }

  /// Whether `group` makes the one 16-bit copy of an argument, for several kernels, as mixed precision does of a weight
  /// for both passes. Under `checkpoint` there are two copies, so that neither is kept for long.
  constexpr bool narrows_a_weight(const Group& group) const {
    if (!only_narrows(group) || !demands_[group.first].by_others) return false;
    const int source = flow_.values[group.first].operands[0].value;
    return flow_.values[source].kind == ValueKind::argument && facts_[source].casts == 1;
  }

  List<Group> groups;  ///< The later a group was formed, the earlier it runs. One may have no members.
  List<Membership> membership;

 private:
  static constexpr int max_members = 40;
  static constexpr Index bucket_bytes = 4 << 20;
  static constexpr Index cached_bytes = 64 << 10;

  /// How the earliest group that reads a value does so.
  struct Demand {
    int group = -1;
    bool by_others = false;
    bool from_memory = false;
    Index repeats = 0;  ///< If it reads one element for each row, the row's length.
  };

  /// What is known of a value apart from that.
  struct Facts {
    Index row_length = 0;       ///< Of the rows whose reduction it comes from.
    int casts = 0;              ///< How many casts read it.
    int overwritten_by = -1;    ///< The group that would change it in place.
    bool needed_early = false;  ///< Whether a group reads it that does not run last.
  };

  constexpr void find_rows() {
    const Value* const values = flow_.values.begin();
    for (int id = 0, end = flow_.domains.size() > 0 ? flow_.values.size() : 0; id < end; ++id) {
      const Value& value = values[id];
      if (value.arity == 0) continue;
      Index& row_length = facts_[id].row_length;
      if (value.kind == ValueKind::reduce && flow_.domains[value.entry].inner == 1) {
        row_length = flow_.domains[value.entry].length;
      } else if (value.is_elementwise()) {
        for (int i = 0; i < value.arity && row_length == 0; ++i) {
          if (value.operands[i].layout == 0) row_length = facts_[value.operands[i].value].row_length;
        }
      }
    }
  }

  constexpr int choose_group(int id, const Value& value) {
    const Demand& demand = demands_[id];
    const bool can_wait = demand.group >= 0 && !demand.from_memory && !reads_what_changes_before(value, demand.group);
    if (can_wait && absorb(groups[demand.group], id, value)) return demand.group;
    // Unrelated scalars, such as an optimizer's coefficients, share a kernel too.
    const int newest = groups.size() - 1;
    if (value.size == 1 && value.is_elementwise() && newest > demand.group) {
      const Group& group = groups[newest];
      if (group.kind == KernelKind::map && group.domain.length == 1 && group.members < max_members) return newest;
    }
    const KernelKind kind = kernel_kind(value.kind);
    const Domain domain = kind == KernelKind::map ? Domain{1, value.size, 1} : flow_.domains[value.entry];
    return groups.push({.kind = kind, .domain = domain, .rows = value.rows});
  }

  static constexpr KernelKind kernel_kind(ValueKind kind) {
    switch (kind) {
      case ValueKind::apply:
      case ValueKind::cast:
      case ValueKind::pad:
      case ValueKind::take:
        return KernelKind::map;
      case ValueKind::reduce:
        return KernelKind::reduction;
      case ValueKind::product:
        return KernelKind::product;
      case ValueKind::argument:
      case ValueKind::constant:
      case ValueKind::iota:
      case ValueKind::result:
        break;
    }
    return KernelKind::operation;
  }

  /// Whether an operand of `value` is to be changed in place before `group` runs. Reading it there would take a copy.
  constexpr bool reads_what_changes_before(const Value& value, int group) const {
    for (int i = 0; anything_in_place_ && i < value.arity; ++i) {
      if (facts_[value.operands[i].value].overwritten_by > group) return true;
    }
    return false;
  }

  constexpr bool awaits_product(const Value& value) const {
    for (int i = 0; i < value.arity; ++i) {
      const Value& operand = flow_.values[value.operands[i].value];
      if (operand.kind != ValueKind::product || value.operands[i].layout != 0) continue;
      if (operand.readers == 1 && operand.bytes() > cached_bytes && value.is_elementwise()) return true;
    }
    return false;
  }

  /// Whether `group` can compute `value` in passing. If so, it takes on the kind and domain needed.
  constexpr bool absorb(Group& group, int id, const Value& value) const {
    // A kernel computes one product at most. In a long sum of them, each is added as it is made, and none is stored.
    if (group.members >= max_members || (group.awaits_product && awaits_product(value))) return false;
    const Demand& demand = demands_[id];
    if (group.rows != value.rows || (value.rows > 0 && demand.repeats > 0)) return false;
    const KernelKind own = kernel_kind(value.kind);
    const auto become = [&](KernelKind kind, const Domain& domain) {
      if (group.kind != KernelKind::map)
        return group.kind == KernelKind::reduction && kind == group.kind && group.domain == domain;
      group.kind = kind;
      group.domain = domain;
      return true;
    };

    if (demand.repeats > 0) {
      const Domain rows{value.size, demand.repeats, 1};
      const bool in_row_kernel = own == KernelKind::map && group.kind == KernelKind::reduction;
      return (in_row_kernel || facts_[id].row_length == demand.repeats) && group.domain.size() == rows.size() &&
             become(KernelKind::reduction, rows);
    }
    if (own == KernelKind::map) return !belongs_elsewhere(group, id, value);
    return !(group.updates && worth_doing_early(value)) && become(own, flow_.domains[value.entry]);
  }

  /// Whether an element-wise value, which a reduction could compute, would fuse better with what precedes it:
  /// it comes from another reduction's rows, or it is stored anyway and a column kernel could take in nothing more.
  constexpr bool belongs_elsewhere(const Group& group, int id, const Value& value) const {
    if (group.kind != KernelKind::reduction || value.size != group.domain.size()) return false;
    return facts_[id].row_length > 0 || (group.domain.inner > 1 && demands_[id].by_others);
  }

  /// Updates come last. Waiting for one would keep large operands alive, and let them go cold.
  constexpr bool worth_doing_early(const Value& value) const {
    Index held = 0;
    for (int i = 0; i < value.arity; ++i) {
      const Value& operand = flow_.values[value.operands[i].value];
      if (operand.kind != ValueKind::argument) held += operand.bytes();
    }
    return held > value.bytes() && held > cached_bytes;
  }

  /// A collective waits for a later one of its kind, if nothing needs it sooner, and they travel together.
  constexpr int choose_bucket(const Invocation& call) {
    const Index bytes = flow_.values[call.first_result].bytes();
    if (bucket_ > demands_[call.first_result].group) {
      Group& bucket = groups[bucket_];
      const Invocation& other = flow_.invocations[flow_.values[bucket.first].entry];
      const bool has_room = bucket.bytes + bytes <= bucket_bytes && 2 * (bucket.members + 1) <= max_slots;
      if (has_room && call.instance == other.instance) {
        bucket.bytes += bytes;
        return bucket_;
      }
    }
    return bucket_ = groups.push({.kind = KernelKind::collective, .bytes = bytes});
  }

  constexpr void enter(const Invocation& call) {
    const KernelKind kind = call.variant >= 0 ? KernelKind::body : KernelKind::operation;
    const int number = call.instance->traits.is_collective ? choose_bucket(call) : groups.push({kind});
    Group& group = groups[number];
    bool is_read = false;
    bool needed_early = call.in_place == 0 || call.risks.can_fail;
    for (int id = call.first_result; id < call.first_result + call.result_count; ++id) {
      const Value& value = flow_.values[id];
      membership[id] = {number, group.first, true};
      group.updates = group.updates || (value.destination >= 0 && value.destination < arguments_);
      is_read = is_read || demands_[id].group >= 0;
      needed_early = needed_early || facts_[id].needed_early;
    }
    group.first = call.first_result;
    ++group.members;
    group.runs_last = !needed_early && (group.updates || is_read);

    for (int i = 0; i < call.operand_count; ++i) {
      const int operand = flow_.operands[call.first_operand + i];
      if (flow_.values[operand].kind != ValueKind::argument) note_read({operand}, number, false);
      if (i >= call.in_place || group.runs_last) continue;
      facts_[operand].overwritten_by = number;
      anything_in_place_ = true;
    }
  }

  constexpr void enter(int id, const Value& value, int number) {
    Group& group = groups[number];
    const Demand& own = demands_[id];
    membership[id] = {number, group.first, own.by_others || own.group != number || value.destination >= 0};
    group.first = id;
    ++group.members;
    group.updates |= value.destination >= 0 && value.destination < arguments_;
    group.awaits_product = group.awaits_product || awaits_product(value);

    if (value.kind == ValueKind::cast) ++facts_[value.operands[0].value].casts;
    const bool streams = value.is_elementwise() || value.kind == ValueKind::reduce;
    for (int i = 0; i < value.arity; ++i) note_read(value.operands[i], number, streams);
  }

  /// This saves a launch, and reading the value again.
  constexpr void narrow_at_source(Group& group) {
    const int id = group.first;
    const int source = flow_.values[id].operands[0].value;
    const int number = membership[source].group;
    if (number < 0 || !is_fused(groups[number].kind) || groups[number].domain.size() != flow_.values[id].size) return;
    if (groups[number].rows != group.rows) return;
    membership[id] = {number, std::exchange(membership[source].next, id), true};
    ++groups[number].members;
    group = {};
    int reads = 0;
    for (int member = id; member >= 0; member = membership[member].next) {
      const Value& reader = flow_.values[member];
      for (int i = 0; i < reader.arity; ++i) reads += reader.operands[i].value == source ? 1 : 0;
    }
    membership[source].escapes = reads < flow_.values[source].readers;
  }

  constexpr void note_read(const Use& use, int group, bool streams) {
    if (!groups[group].runs_last) facts_[use.value].needed_early = true;
    Demand& demand = demands_[use.value];
    if (group != demand.group && demand.group >= 0) demand.by_others = true;
    if (group < demand.group) return;
    if (group > demand.group) demand = {group, demand.by_others};
    if (!streams) demand.from_memory = true;
    if (use.layout == 0) return;

    const Layout& layout = flow_.layouts[use.layout];
    const Index repeats = layout.row_broadcast();
    const bool whole = repeats * flow_.values[use.value].size == layout.size();
    if (!whole || (demand.repeats > 0 && demand.repeats != repeats)) demand.from_memory = true;
    demand.repeats = repeats;
  }

  const Dataflow& flow_;
  int arguments_;
  List<Demand> demands_;
  List<Facts> facts_;
  int bucket_ = -1;
  bool anything_in_place_ = false;
};

}  // namespace weft::detail
