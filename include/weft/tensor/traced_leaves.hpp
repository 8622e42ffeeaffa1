// The leaves of trees during tracing, with their types erased, so that what transforms do to them is compiled once.
#pragma once

#include "weft/core/stack_room.hpp"
#include "weft/tensor/tensor_tree.hpp"

namespace weft::detail {

struct TracedLeaf {
  Trace* trace = nullptr;
  DType type = DType::f32;
  const Shape* shape = nullptr;

  constexpr Var in(Graph& graph) const { return trace->in(graph, type, *shape); }
};

using TracedLeaves = List<TracedLeaf>;

/// The tensors and expressions in `trees`. The caller must not assign to those of a const tree.
template <class... Trees>
constexpr TracedLeaves leaves_of(const Trees&... trees) {
  TracedLeaves leaves;
  leaves.reserve((0 + ... + count_leaves<Evaluated<Trees>>()));
  [[maybe_unused]] const auto add = [&]<class X>(const X& leaf) {
    if constexpr (Expression<X>)
      leaves.push({const_cast<Trace*>(&Internals::trace(leaf)), dtype_of<typename X::value_type>, &X::shape});
  };
  (for_each_leaf(add, trees), ...);
  return leaves;
}

constexpr void assign_each(const TracedLeaves& leaves, const Vars& values) {
  for (int i = 0; i < leaves.size(); ++i) leaves[i].trace->assign(values[i]);
}

/// A leaf that belongs to the graph of the function being traced, if there is one.
template <class... Trees>
constexpr const Trace* find_traced(const Trees&... trees) {
  const Trace* found = nullptr;
  [[maybe_unused]] const auto check = [&]<class X>(const X& leaf) {
    if constexpr (Expression<X>) {
      if (found == nullptr && Internals::trace(leaf).is_in_function()) found = &Internals::trace(leaf);
    }
  };
  (for_each_leaf(check, trees), ...);
  return found;
}

/// The compiler stops if it has to generate a call of this. It generates no code for a function that is only traced.
[[gnu::error("weft: a transform works only under compile; write compile(grad(f))(x)")]] void
transform_outside_compile();

/// For each transform's call operator. As a template, it is generated only along with that.
template <class Transform>
WEFT_HOST_INLINE constexpr void require_tracing(const Transform& /*transform*/) {
  if (!WEFT_TRACING) transform_outside_compile();
}

/// The graph of the compiled function that a transform's arguments belong to.
template <class... Trees>
constexpr Graph& graph_of(const Trees&... trees) {
  const Trace* const found = find_traced(trees...);
  if (found == nullptr) refuse("weft: this transform needs a tensor that depends on the compiled function's arguments");
  return found->graph();
}

/// The graph in which a transform starts: that of its arguments, or a provisional one if they are all constants.
class TransformGraph {
 public:
  constexpr explicit TransformGraph(const TracedLeaves& arguments) {
    const Graph* joined = nullptr;
    for (const TracedLeaf& leaf : arguments) {
      if (leaf.trace->is_directly_in(joined) || leaf.trace->open_graph() == nullptr) continue;
      if (joined == nullptr) home_ = *leaf.trace;
      // Arguments in different graphs join now, before the transform notes any node's number.
      joined = leaf.in(get()).graph;
    }
    if (joined != nullptr) return;
    home_ = Trace::home_of({});
    home_.graph().open_transforms = 1;
    started_provisional_ = true;
  }
  TransformGraph(const TransformGraph&) = delete;
  TransformGraph& operator=(const TransformGraph&) = delete;
  constexpr ~TransformGraph() {
    if (started_provisional_ && get().is_provisional()) --get().open_transforms;
  }

  /// Where its nodes are at this moment.
  constexpr Graph& get() const { return home_.graph(); }

  /// The node of each leaf there. A leaf that was captured from another graph can move them all.
  constexpr Vars vars_of(const TracedLeaves& leaves) const {
    Graph& graph = get();
    Vars values(leaves.size());
    Var* next = values.begin();
    for (const TracedLeaf& leaf : leaves) *next++ = leaf.trace->in(graph, leaf.type, *leaf.shape);
    for (int i = 0; graph.successor != nullptr && i < values.size(); ++i) values[i] = values[i].relocated();
    return values;
  }

 private:
  Trace home_;
  bool started_provisional_ = false;
};

}  // namespace weft::detail
