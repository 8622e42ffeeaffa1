// Trees of tensors as compiled functions see them: a structure and a number of leaves fixed by the type.
#pragma once

#include <array>
#include <string>
#include <tuple>
#include <utility>

#include "weft/tensor/checks.hpp"
#include "weft/tree/path.hpp"

namespace weft::detail {

template <class T>
constexpr int count_leaves();

template <class T, std::size_t... I>
constexpr int count_in_children(std::index_sequence<I...> /*children*/) {
  return (0 + ... + count_leaves<ChildType<I, T>>());
}

template <class T>
constexpr int count_leaves() {
  if constexpr (is_tensor<T>) {
    return 1;
  } else if constexpr (is_array<T>) {
    return static_cast<int>(std::tuple_size_v<T>) * count_leaves<typename T::value_type>();
  } else if constexpr (Record<T>) {
    return count_in_children<T>(std::make_index_sequence<child_count<T>()>{});
  } else {
    return 0;
  }
}

/// Also refuses what a compiled function could not follow.
template <class T>
inline constexpr int leaf_count = check_no_misfit<MisfitIn<T>>() ? count_leaves<std::remove_cvref_t<T>>() : 0;

/// A tree with a `Tensor` in place of each expression.
template <class T>
struct Evaluation {
  using Type = T;
};
template <Expression X>
struct Evaluation<X> {
  using Type = typename X::Evaluated;
};
template <>
struct Evaluation<void> {
  using Type = None;
};

template <class T>
using Evaluated = typename Evaluation<std::remove_cvref_t<T>>::Type;

template <class... Ts>
struct Evaluation<std::tuple<Ts...>> {
  using Type = std::tuple<Evaluated<Ts>...>;
};
template <class A, class B>
struct Evaluation<std::pair<A, B>> {
  using Type = std::pair<Evaluated<A>, Evaluated<B>>;
};
template <class T, std::size_t N>
struct Evaluation<std::array<T, N>> {
  using Type = std::array<Evaluated<T>, N>;
};

/// How a function sees an argument passed as `A&&`: only a non-const variable can be updated.
template <class A>
using TreeOf = std::conditional_t<std::is_same_v<A, Evaluated<A>&>, Evaluated<A>, const Evaluated<A>>;

/// The argument itself, or its value if it holds expressions.
template <class A>
constexpr decltype(auto) tree_of(std::remove_reference_t<A>& argument) {
  if constexpr (std::is_same_v<std::remove_cvref_t<A>, Evaluated<A>>) {
    return static_cast<TreeOf<A>&>(argument);
  } else {
    return Evaluated<A>(argument);
  }
}

/// A leaf that belongs to the graph of the function being traced, if there is one.
template <class... Trees>
constexpr const Trace* find_traced(const Trees&... trees) {
  const Trace* found = nullptr;
  const auto look = [&]<class X>(const X& leaf) {
    if constexpr (Expression<X>) {
      if (Internals::trace(leaf).is_in_function()) found = &Internals::trace(leaf);
    }
  };
  (for_each_leaf(look, trees), ...);
  return found;
}

constexpr void require_tracing() {
  if (!WEFT_TRACING) refuse("weft: a transform works only under compile; write compile(grad(f))(x)");
}

/// The graph of the compiled function that a transform's arguments belong to.
template <class... Trees>
constexpr Graph& graph_of(const Trees&... trees) {
  require_tracing();
  const Trace* const found = find_traced(trees...);
  if (found == nullptr) refuse("weft: this transform needs a tensor that depends on the compiled function's arguments");
  return found->graph();
}

/// The graph in which a transform starts: that of its arguments, or a provisional one if they are all constants.
class TransformGraph {
 public:
  template <class... Trees>
  constexpr explicit TransformGraph(const Trees&... trees) {
    require_tracing();
    bool found = false;
    const auto look = [&]<class X>(const X& leaf) {
      if constexpr (Expression<X>) {
        if (found && home_.is_in_function()) return;
        if (Internals::trace(leaf).open_graph() == nullptr) return;
        home_ = Internals::trace(leaf);
        found = true;
      }
    };
    (for_each_leaf(look, trees), ...);
    if (!found) {
      home_ = Trace::home_of({});
      home_.graph().open_transforms = 1;
      started_provisional_ = true;
      return;
    }
    // Arguments in different graphs join now, before the transform notes any node's number.
    const auto join = [&]<class X>(const X& leaf) {
      if constexpr (Expression<X>) {
        if (Internals::trace(leaf).open_graph() != nullptr) static_cast<void>(Internals::var(leaf, get()));
      }
    };
    (for_each_leaf(join, trees), ...);
  }
  TransformGraph(const TransformGraph&) = delete;
  TransformGraph& operator=(const TransformGraph&) = delete;
  constexpr ~TransformGraph() {
    if (started_provisional_ && get().is_provisional()) --get().open_transforms;
  }

  /// Where its nodes are at this moment.
  constexpr Graph& get() const { return home_.graph(); }

 private:
  Trace home_;
  bool started_provisional_ = false;
};

/// Calls `f` with leaf number `leaf` of `args`: the number of its argument, counted from 1, and its path.
template <class F, class... Args>
constexpr void locate_leaf(int leaf, const F& f, const Args&... args) {
  int argument = 0;
  const auto visit = [&](std::string_view path, const auto& /*tensor*/) {
    if (leaf-- == 0) f(argument, path);
  };
  ((++argument, for_each_leaf_with_path(visit, args)), ...);
}

template <class... Args>
std::string describe_leaf(int leaf, const Args&... args) {
  std::string name;
  locate_leaf(
      leaf,
      [&](int argument, std::string_view path) {
        name = text(path, path.empty() ? "" : " of ", "argument ", argument);
      },
      args...);
  return name;
}

}  // namespace weft::detail
