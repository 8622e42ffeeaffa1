// A plan as a Graphviz drawing: a box for each launch, an oval for each argument and result, an edge for each value.
#pragma once

#include <string>

#include "weft/plan/describe.hpp"

namespace weft::detail {

/// The node that launch number `reader` gets `place` from: the last launch to write there, or else the argument.
inline std::string source_node(const PlanView& plan, int reader, const Place& place) {
  for (int writer = reader - 1; writer >= 0; --writer) {
    for (const Place& other : plan.places_of(plan.main_launches()[writer])) {
      if (other.written && other.binding == place.binding && other.offset == place.offset) return text("k", writer);
    }
  }
  return describe(plan, place);
}

inline std::string graphviz_of(const PlanView& plan) {
  std::string dot = "digraph plan {\n";
  int number = 0;
  for (const Launch& launch : plan.main_launches()) {
    dot += text("  k", number, " [shape=box, label=\"", number, ". ");
    for (const char c : describe(plan, plan.kernel_of(launch))) dot.append(c == '"' || c == '\\' ? "\\" : "") += c;
    dot += "\"];\n";
    for (const Place& place : plan.places_of(launch)) {
      const std::string label = text(" [label=\"", name_of(place.type), "[", place.count, "]\"];\n");
      if (!place.written || place.in_place) dot += text("  ", source_node(plan, number, place), " -> k", number, label);
      if (place.written && place.binding != workspace_binding) {
        dot += text("  k", number, " -> ", place.binding < plan.arguments ? "new_" : "", describe(plan, place), label);
      }
    }
    ++number;
  }
  return dot + "}\n";
}

}  // namespace weft::detail
