// The words for a plan's kernels and memory.
#pragma once

#include <string>

#include "weft/core/error.hpp"
#include "weft/core/reduction.hpp"
#include "weft/plan/planner.hpp"

namespace weft::detail {

inline std::string describe_arithmetic(const PlanView& plan, const Kernel& kernel) {
  std::string words;
  for (const Instruction& step : plan.steps_of(kernel)) {
    if (step.code == Code::apply) words += text(" ", step.name);
    if (step.code == Code::cast) words += text(" to_", name_of(step.type));
    if (step.code == Code::reduce) words += text(" ", name_of(static_cast<Reduction>(step.immediate)));
    if (step.code == Code::product) words += text(" matmul(depth ", step.immediate, ")");
    if (step.code == Code::pad) words += " pad";
    if (step.code == Code::take) words += " take";
  }
  return words;
}

inline std::string describe_collective(const Kernel& kernel) {
  const auto operation = static_cast<Operation>(kernel.c);
  if (!reduces(operation)) return std::string(name_of(operation));
  return text(name_of(operation), " ", name_of(static_cast<Reduction>(kernel.b)));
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
    case KernelKind::check:
      return text("check ", length, " indices against ", kernel.a);
    case KernelKind::scatter:
      return text("scatter-add at ", kernel.a, " indices");
    case KernelKind::copy:
      return text("copy ", length, " bytes");
    case KernelKind::collective:
      return describe_collective(kernel);
    default:
      return kernel.kind == KernelKind::replica_index ? "replica index" : "replica count";
  }
}

/// `argN` is the Nth leaf of the arguments, `outN` of the result, and `@N` a byte offset in the workspace.
inline std::string describe(const PlanView& plan, const Place& place) {
  if (place.binding == workspace_binding) return text("@", place.offset);
  return place.binding < plan.arguments ? text("arg", place.binding) : text("out", place.binding - plan.arguments);
}

/// What a launch reads, an arrow, and what it writes.
inline std::string describe_places(const PlanView& plan, const Launch& launch) {
  std::string lists[2];
  for (const Place& place : plan.places_of(launch)) {
    std::string& list = lists[place.written ? 1 : 0];
    list += text(list.empty() ? "" : ", ", describe(plan, place));
  }
  return text(lists[0], " -> ", lists[1]);
}

}  // namespace weft::detail
