// Turns each group of values into a launch of a kernel, reusing an equal kernel where there is one.
#pragma once

#include <bit>
#include <cstdint>

#include "weft/ops/collective.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/plan/order.hpp"

namespace weft::detail {

/// What one slot of a launch does with a value. A kernel may write over its input only if it reads each element
/// where it writes it, and no later.
struct Access {
  static constexpr int out_of_step = 1 << 20;

  int value = 0;
  bool written = false;
  int pass = 0;           ///< The pass that writes it, the last that reads it, or `out_of_step`.
  int source = -1;        ///< An operand whose place a result may take,
  bool in_place = false;  ///< or must take, or else start as a copy of.
  Index stride = 0;       ///< As in `Place`.
};

/// A launch that has yet to be given memory.
struct Draft {
  int kernel = 0;
  int first_access = 0;
  int end_access = 0;
  Risks risks = {};
  Index serial_work = 0;  ///< About how many steps one thread would take over it, or 0 if none can.
};

class Emitter {
 public:
  constexpr Emitter(const Dataflow& flow, const Fusion& fusion, Plan& plan)
      : flow_(flow), fusion_(fusion), plan_(plan), registers_(flow.values.size()), layouts_(flow.layouts.size(), -1) {
    accesses.reserve(flow.values.size() + flow.operands.size());
    const List<int> order = launch_order(flow, fusion);
    drafts.reserve(order.size());
    for (const int number : order) {
      first_access_ = accesses.size();
      first_instruction_ = plan_.instructions.size();
      const int kernel = intern(number == rendezvous ? empty_collective() : emit(fusion.groups[number], number));
      drafts.push({kernel, first_access_, accesses.size(),
                   number == rendezvous ? Risks{true} : risks_of(flow, fusion.groups[number]),
                   number == rendezvous ? 0 : serial_work_of(fusion.groups[number], plan_.kernels[kernel])});
    }
  }

  /// The kernel that copies this many bytes.
  constexpr int copy_kernel(Index bytes, Index rows) {
    first_instruction_ = plan_.instructions.size();
    return intern({.kind = KernelKind::copy, .domain = {1, bytes, 1}, .slots = 2, .inputs = 1, .rows = rows});
  }

  List<Draft> drafts;
  List<Access> accesses;

 private:
  constexpr Kernel empty_collective() const {
    return {.kind = KernelKind::collective,
            .operation = Registered<CollectiveOp>::id,
            .attributes = pack(CollectiveOp{.axes = first_axes(flow_.graph.mesh().count)})};
  }

  constexpr Index serial_work_of(const Group& group, const Kernel& kernel) const {
    if (kernel.kind == KernelKind::body) return kernel.is_serial ? 1 : 0;
    if (!is_fused(kernel.kind)) return flow_.invocations[flow_.values[group.first].entry].instance->traits.serial_work;
    if (kernel.type_count > 0 || kernel.rows > 0) return 0;
    Index steps = kernel.instruction_count;
    for (int i = 0; kernel.kind == KernelKind::product && i < kernel.instruction_count; ++i) {
      const Instruction& step = plan_.instructions[kernel.first_instruction + i];
      if (step.code == Code::product) steps += step.immediate / 2;
    }
    return kernel.domain.size() * steps;
  }

  constexpr Kernel emit(const Group& group, int number) {
    Kernel kernel{group.kind, group.domain};
    kernel.rows = group.rows;
    group_ = number;
    for (int id = group.first; id >= 0; id = fusion_.membership[id].next) {
      is_fused(group.kind) ? emit_member(id, kernel) : emit_whole(flow_.invocations[flow_.values[id].entry], kernel);
    }
    if (is_fused(group.kind)) note_passes();
    kernel.slots = accesses.size() - first_access_;
    return kernel;
  }

  static constexpr void name_operation(const Instance& instance, Kernel& kernel) {
    kernel.operation = instance.rules->id;
    kernel.attributes = instance.attributes;
    kernel.label = instance.traits.label.empty() ? instance.rules->name : instance.traits.label.data();
  }

  constexpr void emit_whole(const Invocation& call, Kernel& kernel) {
    const int* const operands = flow_.operands.begin() + call.first_operand;
    for (int i = call.in_place; i < call.operand_count; ++i) accesses.push({operands[i], false, Access::out_of_step});
    for (int i = 0; i < call.result_count; ++i) {
      const bool has_source = i < call.in_place || (i == 0 && call.instance->traits.may_overwrite);
      accesses.push({call.first_result + i, true, 0, has_source ? operands[i] : -1, i < call.in_place});
    }
    kernel.inputs = call.operand_count - call.in_place;
    kernel.can_fail = call.risks.fails_alone;
    kernel.needs_host = call.risks.needs_host;
    if (kernel.kind == KernelKind::body) return emit_body(call, kernel);
    name_operation(*call.instance, kernel);
    if (kernel.kind == KernelKind::collective) kernel.causes |= 1U << static_cast<int>(flow_.graph[call.node].origin);
    if (kernel.kind != KernelKind::operation) return;
    if (call.operand_count + call.result_count > max_slots)
      refuse("weft: an operation has at most 256 operands and results");
    with_stack_room([&] { emit_types(flow_.graph[call.node], kernel); });
  }

  constexpr void emit_types(const Node& node, Kernel& kernel) {
    const Graph& graph = flow_.graph;
    const Traits& traits = graph.instance(node).traits;
    kernel.first_type = plan_.types.size();
    for (int i = traits.in_place; i < node.arity; ++i) {
      const Node& operand = graph[graph.inputs_of(node)[i]];
      plan_.types.push({operand.type, graph.shape(operand.shape)});
    }
    plan_.types.append(result_types(graph, node));
    if (traits.scratch_bytes > 0) plan_.types.push({DType::u8, {1, {traits.scratch_bytes}}});
    kernel.type_count = plan_.types.size() - kernel.first_type;
  }

  constexpr void emit_body(const Invocation& call, Kernel& kernel) {
    const Traits& traits = call.instance->traits;
    const Routine& routine = flow_.routines[call.variant];
    kernel.first_launch = routine.first_launch;
    kernel.launch_count = routine.launch_count;
    kernel.iterations = traits.iterations;
    kernel.reversed = traits.reversed;
    kernel.repeat = traits.repeat;
    kernel.is_serial = routine.is_serial;
    kernel.workspace_bytes = routine.workspace_bytes;
    if (traits.iterations == 0) return;

    const auto slice = [&](Access& access) { access.stride = flow_.values[access.value].bytes() / traits.iterations; };
    const bool* const passed = &flow_.liveness.flags[flow_.liveness.variants[call.variant].passed];
    for (int i = 0, next = first_access_; i < traits.sliced; ++i) {
      if (passed[traits.in_place + i]) slice(accesses[next++]);
    }
    const int end = accesses.size() - (routine.workspace_bytes > 0 ? 1 : 0);
    for (int i = first_access_ + kernel.inputs + call.in_place; i < end; ++i) slice(accesses[i]);
  }

  constexpr void emit_member(int id, Kernel& kernel) {
    const Index elements = kernel.domain.size();
    const Value& value = flow_.values[id];
    const Node& node = flow_.graph[value.node];
    Instruction step{Code::cast, value.type, value.size != elements};
    int* const inputs[] = {&step.a, &step.b, &step.c};
    const auto input = [&](int i, const Use& use, Index size) {
      *inputs[i] = read(use, size, size != elements);
      if (at(*inputs[i]).stage > step.stage) step.stage = at(*inputs[i]).stage;
    };

    switch (value.kind) {
      case ValueKind::apply:
        step.code = Code::apply;
        step.immediate = node.attributes.id;
        step.name = node.name;
        [[fallthrough]];
      case ValueKind::cast:
        for (int i = 0; i < value.arity; ++i) input(i, value.operands[i], value.size);
        break;
      case ValueKind::reduce:
        input(0, value.operands[0], elements);
        step.code = Code::reduce;
        step.immediate = static_cast<int>(node.attributes.reduction);
        ++step.stage;
        break;
      case ValueKind::product:
        name_operation(flow_.graph.instance(node), kernel);
        if (kernel.operation != Registered<Matmul>::id) emit_types(node, kernel);
        step.code = Code::product;
        step.immediate = flow_.graph.instance(node).traits.depth;
        for (int i = 0; i < value.arity; ++i)
          *inputs[i] = operand(value.operands[i], flow_.graph.shape(flow_.graph[node.inputs[i]].shape).size());
        break;
      case ValueKind::pad:
        step.code = Code::pad;
        step.slot = slot(value.operands[0].value, false);
        step.layout = keep_layout({0, value.entry}, 0);
        break;
      case ValueKind::take:
        input(0, value.operands[1], value.size);
        step.code = Code::take;
        step.slot = slot(value.operands[0].value, false);
        step.layout = keep_layout(value.operands[0], 0);
        step.immediate = flow_.domains[value.entry].inner;
        break;
      case ValueKind::argument:  // These join no fused kernel.
      case ValueKind::constant:
      case ValueKind::iota:
      case ValueKind::result:
        break;
    }
    if (fusion_.membership[id].escapes) {
      step.store = accesses.push({id, true, step.per_line ? 0 : step.stage}) - first_access_;
    }
    registers_[id] = push(step);
  }

  /// The instruction that gives `size` elements of an operand.
  constexpr int read(const Use& use, Index size, bool per_line) {
    if (fusion_.membership[use.value].group == group_) return registers_[use.value];
    const Value& value = flow_.values[use.value];
    Instruction leaf{Code::constant, value.type, per_line};
    if (value.kind == ValueKind::constant) {
      leaf.immediate = flow_.attributes_of(value).value;
    } else {
      leaf.code = value.kind == ValueKind::iota ? Code::position : Code::load;
      leaf.layout = keep_layout(use, size);
      if (leaf.code == Code::load) leaf.slot = slot(use.value, use.layout == 0);
    }
    const Instruction* const known = plan_.instructions.begin();
    for (int i = first_instruction_, end = plan_.instructions.size(); i < end; ++i) {
      if (known[i].code == leaf.code && known[i].slot == leaf.slot && known[i] == leaf) return i - first_instruction_;
    }
    return push(leaf);
  }

  constexpr int operand(const Use& use, Index size) {
    Instruction step{Code::operand, flow_.values[use.value].type};
    step.slot = slot(use.value, false);
    step.layout = keep_layout(use, size);
    return push(step);
  }

  constexpr int slot(int value, bool in_step) {
    int i = first_access_;
    while (i < accesses.size() && accesses[i].value != value) ++i;
    if (i == accesses.size()) accesses.push({value});
    if (!in_step) accesses[i].pass = Access::out_of_step;
    return i - first_access_;
  }

  constexpr int keep_layout(const Use& use, Index size) {
    if (use.layout == 0) {
      if (size != whole_size_) whole_layout_ = keep(Layout::contiguous(whole_size_ = size));
      return whole_layout_;
    }
    int& kept = layouts_[use.layout];
    if (kept < 0) kept = keep(flow_.layouts[use.layout]);
    return kept;
  }
  constexpr int keep(const Layout& layout) { return plan_.layouts.intern(layout, layout.hash()); }

  constexpr int push(const Instruction& step) { return plan_.instructions.push(step) - first_instruction_; }
  constexpr Instruction& at(int index) { return plan_.instructions[first_instruction_ + index]; }

  constexpr void note_passes() {
    for (int i = plan_.instructions.size() - first_instruction_ - 1; i >= 0; --i) {
      const Instruction& step = at(i);
      if (step.per_line && step.code != Code::reduce) continue;
      if (step.code == Code::load) {
        int& last = accesses[first_access_ + step.slot].pass;
        if (const int pass = 63 - std::countl_zero(step.passes); pass > last) last = pass;
      }
      const std::uint64_t pass = std::uint64_t{1} << (step.code == Code::reduce ? step.stage - 1 : step.stage);
      if (step.a >= 0) at(step.a).passes |= pass;
      if (step.b >= 0) at(step.b).passes |= pass;
      if (step.c >= 0) at(step.c).passes |= pass;
    }
  }

  /// Adds `kernel` to the plan with the instructions and types that were just added, unless it has an equal one.
  constexpr int intern(Kernel kernel) {
    kernel.first_instruction = first_instruction_;
    kernel.instruction_count = plan_.instructions.size() - first_instruction_;
    const Kernel* const known = plan_.kernels.begin();
    for (int number = plan_.kernels.size() - 1; number >= 0; --number) {
      if (known[number].instruction_count != kernel.instruction_count || !same(known[number], kernel)) continue;
      plan_.instructions.truncate(first_instruction_);
      if (kernel.type_count > 0) plan_.types.truncate(kernel.first_type);
      return number;
    }
    return plan_.kernels.push(kernel);
  }

  constexpr bool same(const Kernel& x, const Kernel& y) const {
    if (x.kind != y.kind || x.slots != y.slots || x.domain != y.domain || x.operation != y.operation) return false;
    if (x.rows != y.rows || x.causes != y.causes) return false;
    if (x.kind == KernelKind::body) {
      return x.first_launch == y.first_launch && x.launch_count == y.launch_count && x.iterations == y.iterations &&
             x.reversed == y.reversed && x.repeat == y.repeat && x.inputs == y.inputs;
    }
    if (x.operation != 0 && (x.inputs != y.inputs || x.attributes != y.attributes)) return false;
    for (int i = 0; i < x.type_count; ++i) {
      if (plan_.types[x.first_type + i] != plan_.types[y.first_type + i]) return false;
    }
    const Instruction* const steps = plan_.instructions.begin();
    for (int i = 0; i < x.instruction_count; ++i) {
      if (steps[x.first_instruction + i] != steps[y.first_instruction + i]) return false;
    }
    return true;
  }

  const Dataflow& flow_;
  const Fusion& fusion_;
  Plan& plan_;
  List<int> registers_;  ///< For each value, the instruction of its kernel that computes it.
  List<int> layouts_;    ///< For each of the dataflow's layouts, its number in the plan.
  Index whole_size_ = 0;
  int whole_layout_ = 0;
  int group_ = 0;
  int first_access_ = 0;
  int first_instruction_ = 0;
};

}  // namespace weft::detail
