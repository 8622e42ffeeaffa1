// The words for a plan's kernels and memory.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "weft/core/error.hpp"
#include "weft/ops/collective.hpp"
#include "weft/plan/view.hpp"

namespace weft::detail {

inline std::string describe_arithmetic(const PlanView& plan, const Kernel& kernel) {
  std::string words;
  for (const Instruction& step : plan.steps_of(kernel)) {
    if (step.code == Code::apply) words += text(" ", step.name);
    if (step.code == Code::cast) words += text(" to_", name_of(step.type));
    if (step.code == Code::reduce) words += text(" ", name_of(static_cast<Reduction>(step.immediate)));
    if (step.code == Code::product) words += text(" ", kernel.label, "(depth ", step.immediate, ")");
    if (step.code == Code::pad) words += " pad";
    if (step.code == Code::take) words += " take";
  }
  return words;
}

/// An operation with the types of its slots.
inline std::string describe_operation(const PlanView& plan, const Kernel& kernel) {
  std::string words = kernel.label;
  for (int slot = 0; slot < kernel.slots; ++slot) {
    const TensorType& type = plan.types[kernel.first_type + slot];
    words += text(slot == kernel.inputs ? " -> " : slot > 0 ? ", " : " ", name_of(type.type), to_string(type.shape));
  }
  return words;
}

inline std::string describe_collective(const Kernel& kernel) {
  const auto op = unpack<CollectiveOp>(kernel.attributes);
  return reduces(op.operation) ? text(name_of(op.operation), " ", name_of(op.reduction)) : text(name_of(op.operation));
}

constexpr std::string_view describe(NodeOrigin cause) {
  switch (cause) {
    case NodeOrigin::written:
      return "written in the step";
    case NodeOrigin::gradient:
      return "a gradient";
    case NodeOrigin::pipeline:
      return "between the stages of a pipeline";
    case NodeOrigin::weight:
      return "a sharded weight is used whole";
    case NodeOrigin::partial_sum:
      return "a reduction over a split axis";
    case NodeOrigin::operand:
      return "an operation needs another layout";
    case NodeOrigin::pin:
      return "with_layout";
    case NodeOrigin::result:
      break;
  }
  return "a result or an argument has another layout";
}

/// The bytes of a collective on one replica: for each segment, the larger of its input and its output.
constexpr Index bytes_of_collective(std::span<const Place> places, int shards) {
  Index bytes = 0;
  for (std::size_t slot = 0; slot < places.size(); slot += 2)
    bytes += std::max(places[slot].among(shards).bytes(), places[slot + 1].among(shards).bytes());
  return bytes;
}

/// What follows the name of a collective: its mesh axes, its bytes and why it is there.
inline std::string describe_traffic(const PlanView& plan, const Kernel& kernel, std::span<const Place> places) {
  if (kernel.kind != KernelKind::collective) return {};
  std::string axes;
  for (int axis = 0; axis < plan.mesh->count; ++axis) {
    if (contains(unpack<CollectiveOp>(kernel.attributes).axes, axis))
      axes += text(axes.empty() ? "" : " and ", plan.mesh->names[axis]);
  }
  std::string causes;
  for (int cause = 0; kernel.causes >> cause != 0; ++cause) {
    if (contains(kernel.causes, cause))
      causes += text(causes.empty() ? "" : "; ", describe(static_cast<NodeOrigin>(cause)));
  }
  return text(" over ", axes, ", ", bytes_of_collective(places, plan.shards), " bytes (",
              causes.empty() ? "no replica may update if another has failed" : causes, ")");
}

inline std::string describe_body(const Kernel& kernel) {
  if (kernel.iterations == 0) return kernel.is_serial ? "one kernel" : "call";
  const std::string how_often = kernel.repeat == Repeat::tested
                                    ? "while its test holds"
                                    : text(kernel.repeat == Repeat::fixed ? "of " : "of up to ", kernel.iterations);
  return text("loop ", how_often, kernel.reversed ? ", backwards" : "", kernel.is_serial ? ", as one kernel" : "");
}

inline std::string describe(const PlanView& plan, const Kernel& kernel) {
  const auto [outer, length, inner] = kernel.domain;
  const std::string arithmetic = describe_arithmetic(plan, kernel);
  switch (kernel.kind) {
    case KernelKind::map:
      return text("map over ", length, ":", arithmetic);
    case KernelKind::reduction:
      return text(outer * inner, inner == 1 ? " rows of " : " columns of ", length, ":", arithmetic);
    case KernelKind::product:
      return text("product ", to_string(Shape{3, {outer, length, inner}}), ":", arithmetic);
    case KernelKind::operation:
      return describe_operation(plan, kernel);
    case KernelKind::collective:
      return describe_collective(kernel);
    case KernelKind::body:
      return describe_body(kernel);
    case KernelKind::copy:
      break;
  }
  return text("copy ", length, " bytes");
}

/// `argN` is the Nth leaf of the arguments, `outN` of the result, `shardN` the buffer of a shard that the program
/// computes, and `@N` a byte offset in the workspace.
inline std::string describe(const PlanView& plan, const Place& place) {
  if (place.binding == workspace_binding) return text("@", place.offset);
  if (const int shard = place.binding - plan.bindings + plan.main.shard_buffers; shard >= 0)
    return text("shard", shard);
  return place.binding < plan.arguments ? text("arg", place.binding) : text("out", place.binding - plan.arguments);
}

/// What a launch reads, an arrow, and what it writes. `[i]` marks a stack of which a loop takes one slice at a time.
inline std::string describe(const PlanView& plan, std::span<const Place> places) {
  std::string lists[2];
  for (const Place& place : places) {
    for (const bool written : {false, true}) {
      if (written ? !place.written : place.written && !place.in_place) continue;
      std::string& list = lists[written ? 1 : 0];
      list += text(list.empty() ? "" : ", ", describe(plan, place), place.stride != 0 ? "[i]" : "");
    }
  }
  return text(lists[0], " -> ", lists[1]);
}

}  // namespace weft::detail
