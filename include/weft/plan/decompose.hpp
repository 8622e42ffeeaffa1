// Replaces each operation that a back end has no kernel for with its decomposition.
#pragma once

#include "weft/ops/operation.hpp"

namespace weft::detail {

constexpr bool lacks_kernel(const Instance& instance, Target target) {
  return contains(instance.traits.lacks_kernel, static_cast<int>(target));
}

constexpr bool needs_decomposing(const Graph& graph, Target target) {
  for (const Instance& instance : graph.instances()) {
    if (lacks_kernel(instance, target)) return true;
  }
  return false;
}

/// Copies `source` into the empty `graph`, and returns the copy of each node. A decomposition may hold further
/// operations without kernels, so this can be needed again.
constexpr List<int> decompose_into(Graph& graph, const Graph& source, Target target) {
  List<int> copies(source.size());
  Vars parts;  // The entry in `copies` of a decomposed tuple says where its results start here.
  const auto is_decomposed = [&](const Node& node) {
    return node.kind == NodeKind::operation && lacks_kernel(source.instance(node), target);
  };
  for (int id = 0; id < source.size(); ++id) {
    const Node& node = source[id];
    if (node.kind == NodeKind::result && is_decomposed(source[node.inputs[0]])) {
      copies[id] = parts[copies[node.inputs[0]] + node.attributes.index].id;
    } else if (is_decomposed(node)) {
      Vars operands;
      for (int i = 0; i < node.arity; ++i) operands.push(graph.var(copies[source.inputs_of(node)[i]]));
      const int first = parts.size();
      parts.append(source.instance(node).rules->lower(source.instance(node).attributes, operands, target));
      copies[id] = node.attributes.tuple ? first : parts[first].id;
    } else {
      copies[id] = graph.add_copy(source, id, copies).id;
    }
  }
  return copies;
}

}  // namespace weft::detail
