// Applies an optimizer's rule to each parameter, and traces it only once for an array of equal layers.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/optim/parameters.hpp"
#include "weft/tensor/subroutine.hpp"

namespace weft::detail {

/// Whether these gradients come straight from the call of a layer, perhaps through collectives. They are then in
/// memory anyway, and an update that is a call of its own loses no fusion with what computes them.
constexpr bool come_from_a_call(const TracedLeaves& gradients) {
  bool any = false;
  for (const TracedLeaf& leaf : gradients) {
    Graph* const graph = leaf.trace->open_graph();
    if (graph == nullptr) return false;
    Var x = leaf.in(*graph);
    while (x.node().is_view() || x.node().kind == NodeKind::vary || x.node().kind == NodeKind::pin ||
           is<CollectiveOp>(x))
      x = x.input(0);
    if (x.node().kind == NodeKind::constant) continue;
    if (x.node().kind != NodeKind::result || !is<BodyCall>(x.input(0))) return false;
    any = true;
  }
  return any;
}

/// `rule(weight, gradient, state...)` changes only the weight and the state that it is given. If `Flag` is not `None`,
/// there is one for each leaf, and the rule gets that first.
template <class Rule, class Flag>
class LayerwiseUpdate {
 public:
  constexpr LayerwiseUpdate(const Rule& rule, const Flag* flags) : rule_(rule), flags_(flags) {}

  template <class Tree, class... State>
  constexpr void apply(Tree& tree, const Tree& gradients, State&... state) {
    if constexpr (is_array<Tree>) {
      if constexpr (Record<typename Tree::value_type> && is_only_leaves<Tree>()) {
        if (WEFT_TRACING && with_stack_room([&] { return apply_as_calls(tree, gradients, state...); })) return;
      }
      for (std::size_t i = 0; i < tree.size(); ++i) apply(tree[i], gradients[i], state[i]...);
    } else if constexpr (Record<Tree> && !is_frozen<Tree>) {
      to_children(std::make_index_sequence<child_count<Tree>()>{}, tree, gradients, state...);
    } else {
      const auto visit = [&](auto is_parameter, [[maybe_unused]] auto&... leaves) {
        if constexpr (is_parameter && has_flags) rule_(*flags_, leaves...);
        if constexpr (is_parameter && !has_flags) rule_(leaves...);
        if constexpr (has_flags) ++flags_;
      };
      classify_leaves(visit, tree, gradients, state...);
    }
  }

 private:
  static constexpr bool has_flags = !std::is_same_v<Flag, None>;

  template <std::size_t... I, class... Trees>
  constexpr void to_children(std::index_sequence<I...> /*children*/, [[maybe_unused]] Trees&... trees) {
    (to_child<I>(trees...), ...);
  }

  template <std::size_t I, class... Trees>
  constexpr void to_child(Trees&... trees) {
    apply(child<I>(trees)...);
  }

  /// Returns false, and does nothing, where the updates are better fused with what computes the gradients.
  template <class Layers, class... State>
  constexpr bool apply_as_calls(Layers& layers, const Layers& gradients, State&... state) {
    if (layers.size() < 2 || !come_from_a_call(leaves_of(gradients[0]))) return false;
    using Flags = std::array<Flag, has_flags ? leaf_count<typename Layers::value_type> + 1 : 1>;
    const auto update = [&](const Flags& flags, auto&... trees) {
      LayerwiseUpdate(rule_, flags.data()).apply(trees...);
    };
    const TransformGraph home(leaves_of(gradients[0]));
    Subroutine subroutine(home);
    for (std::size_t i = 0; i < layers.size(); ++i) {
      Flags flags{};
      for (std::size_t leaf = 0; leaf + 1 != flags.size(); ++leaf) flags[leaf] = *flags_++;
      subroutine(update, std::as_const(flags), layers[i], gradients[i], state[i]...);
    }
    return true;
  }

  const Rule& rule_;
  const Flag* flags_;
};

template <class Rule, class Flag, class Model, class... State>
constexpr void update_parameters(const Rule& rule, const Flag* flags, Model& model, const Model& gradients,
                                 State&... state) {
  LayerwiseUpdate(rule, flags).apply(model, gradients, state...);
}

inline constexpr const None* no_flags = nullptr;

}  // namespace weft::detail
