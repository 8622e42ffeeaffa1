// Tracing: runs a user's function in constant evaluation, on tensors that are nodes, to give a program.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/core/name.hpp"
#include "weft/tensor/traced_leaves.hpp"
#include "weft/tree/outline.hpp"

namespace weft::detail {

/// The mesh of a function that is called with no strategy.
struct Alone {
  static constexpr MeshNames names{};
};

/// One argument of a call: its tree, const unless the function may update it, and the mesh axes along which it varies.
template <class T, AxisSet Varying = 0>
struct Argument {
  using Tree = T;
  static constexpr AxisSet varying = Varying;

  /// The value of its leaf number `leaf`, given the storage in `binding`.
  static constexpr Var load(Graph& graph, int binding, int /*leaf*/, DType type, const Shape& shape) {
    return graph.argument(binding, type, shape, Varying);
  }
};

/// Whether `Function` can be instantiated for these `Argument`s.
template <class F, class... Args>
constexpr bool check_call() {
  if constexpr (!check_stateless<F>() || !(check_no_misfit<MisfitIn<typename Args::Tree>>() && ...)) {
    return false;
  } else if constexpr (check_invocable<F, typename Args::Tree...>()) {
    return check_no_misfit<MisfitIn<Evaluated<std::invoke_result_t<const F&, typename Args::Tree&...>>>>();
  } else {
    return false;
  }
}

/// Connects the leaves of a function's arguments and result to the bindings of its program. The arguments are the first
/// nodes of the graph, so each has the number of its binding.
class Boundary {
 public:
  /// What an `Argument` says of its leaves.
  struct Storage {
    int leaves = 0;
    Var (*load)(Graph&, int binding, int leaf, DType, const Shape&) = nullptr;
  };

  constexpr Boundary(Traced& traced, TracedLeaves arguments, const List<Storage>& storage)
      : traced_(traced), leaves_(std::move(arguments)) {
    int binding = 0;
    for (const Storage& tree : storage) {
      for (int leaf = 0; leaf < tree.leaves; ++leaf, ++binding) {
        const TracedLeaf& own = leaves_[binding];
        own.trace->assign(tree.load(traced.graph, binding, leaf, own.type, *own.shape));
      }
    }
  }

  /// Follows the call. An argument leaf that has another node by now was updated.
  constexpr void finish(const TracedLeaves& results) {
    Graph& graph = traced_.graph;
    List<Output>& outputs = traced_.signature.outputs;
    outputs.reserve(results.size() + leaves_.size());
    for (const TracedLeaf& leaf : results) {
      const Var value = leaf.in(graph);
      traced_.results_vary |= value.varying();
      outputs.push({value.id, leaves_.size() + outputs.size()});
    }
    for (int binding = 0; binding < leaves_.size(); ++binding) {
      const Var value = leaves_[binding].in(graph);
      if (value.id != binding) update(binding, value);
    }
  }

 private:
  constexpr void update(int binding, const Var& value) {
    const Node& now = value.node();
    if (now.attributes.frozen && !was_assigned(traced_.graph.var(binding), value)) return;
    if (now.varying != 0 && (now.varying & ~traced_.graph[binding].varying) != 0 && traced_.drifting_binding < 0)
      traced_.drifting_binding = binding;
    traced_.signature.outputs.push({value.id, binding});
  }

  Traced& traced_;
  TracedLeaves leaves_;
};

template <Target Device, class F, class Mesh, class... Args>
struct Function {
  static_assert(check_call<F, Args...>());

  using Returned = std::invoke_result_t<const F&, typename Args::Tree&...>;
  using Result = Evaluated<Returned>;

  static constexpr Target target = Device;
  static constexpr const Outline* outline = &OutlineOfAll<std::remove_const_t<typename Args::Tree>...>::value;
  static constexpr int arguments = (0 + ... + leaf_count<typename Args::Tree>);
  static constexpr int results = leaf_count<Result>;
  static constexpr int scale = 32 + 2 * arguments + results;

  static constexpr Traced trace() {
    Traced traced{Graph(2 * scale, Mesh::names), {.arguments = arguments}, results};
    run(traced, default_tree<typename Args::Tree>()...);
    if (traced.graph.has_layouts) return traced.graph.partition(traced);
    return traced;
  }

  static constexpr void run(Traced& traced, std::remove_const_t<typename Args::Tree>&&... trees) {
    const auto call = [&] {
      Boundary boundary(traced, leaves_of(trees...), {{leaf_count<typename Args::Tree>, Args::load}...});
      if constexpr (std::is_void_v<Returned>) {
        F{}(static_cast<typename Args::Tree&>(trees)...);
        boundary.finish({});
      } else {
        const Returned returned = F{}(static_cast<typename Args::Tree&>(trees)...);
        boundary.finish(leaves_of(returned));
      }
    };
    with_stack_room(call);
  }

  /// A function may have a static `check_arguments`, which sees the run-time trees before each call and may throw.
  template <class... Trees>
  static void check_arguments([[maybe_unused]] const Trees&... trees) {
    if constexpr (requires { F::check_arguments(trees...); }) F::check_arguments(trees...);
  }

  /// The path of one argument leaf, for a diagnostic.
  static constexpr Name path_of(int leaf) {
    const int argument = outline->descend(leaf);
    return Name(outline->children[argument].outline->path_of(leaf).view());
  }
};

template <class Program>
concept Traceable = requires { typename std::bool_constant<Planned<Program>::first_try.wants_replicas>; };

/// Whether `Program` has a plan. If not, the compiler has just said why, and each use of the plan would fail again.
template <class Program>
constexpr bool check_trace() {
  static_cast<void>(sizeof(Planned<Program>));  // Traces it here, since a concept would lengthen the diagnostic.
  constexpr bool traced = Traceable<Program>;
  static_assert(traced, "weft: tracing stopped at the error above. A step can call and read only what is constexpr");
  return traced;
}

/// Clang prints an array of characters as text only if it ends at its first zero, which a `Name` does not.
template <std::size_t Length>
struct LeafPath {
  char characters[Length + 1] = {};

  constexpr explicit LeafPath(std::string_view path) {
    for (std::size_t i = 0; i != Length; ++i) characters[i] = path[i];
  }
};

template <class Program, LeafPath Leaf>
constexpr void refuse_drift() {
  static_assert(never<Program>,
                "weft: replicas would drift apart: this leaf is the same on all of them, but the step gives it a value "
                "that differs between them. Use global_mean in the loss, or all_reduce<Mean> on the gradients");
}

/// The plan of `Program`, once it is known to keep the replicas in step.
template <class Program>
constexpr const auto& checked_plan() {
  if constexpr (plan_of<Program>.drifting_binding >= 0) {
    constexpr Name path = Program::path_of(plan_of<Program>.drifting_binding);
    refuse_drift<Program, LeafPath<path.view().size()>(path.view())>();
  }
  return plan_of<Program>;
}

}  // namespace weft::detail
