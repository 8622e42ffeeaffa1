// `grad` and `value_and_grad`: derivatives of functions of trees, inside compiled functions.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/tensor/elementwise.hpp"
#include "weft/tensor/tensor_tree.hpp"
#include "weft/transforms/backward.hpp"

namespace weft {
namespace detail {

/// What is differentiated: all that the function returns, or the first part of a pair or tuple.
template <class Value>
constexpr const auto& loss_of(const Value& value) {
  if constexpr (is_tuple<Value>) {
    return std::get<0>(value);
  } else {
    return value;
  }
}

/// A function's result as `value_and_grad` takes it: its loss times `factor`, with all of it as an auxiliary output.
template <class Value>
constexpr auto with_scaled_loss(const Value& result, const auto& factor) {
  const Evaluated<Value>& value = result;
  const auto& loss = loss_of(value);
  return std::pair(loss * cast<typename std::remove_cvref_t<decltype(loss)>::value_type>(factor), value);
}

template <class Loss>
constexpr void check_loss() {
  static_assert(is_tensor<Loss>,
                "weft: grad needs a function that returns a loss, or a pair or tuple that starts with one");
  if constexpr (is_tensor<Loss>) {
    static_assert(Loss::rank == 0 && FloatElement<typename Loss::value_type>,
                  "weft: grad needs a float loss of rank 0; take its sum or mean");
  }
}

/// Stands in for a function that has been refused, so that its callers draw no further errors.
struct NoLoss {
  constexpr Tensor<float> operator()(const auto&... /*trees*/) const { return {}; }
};

/// Holds `F` as a base, so that it is empty whenever `F` is.
template <class F, bool WithValue, std::size_t... Positions>
class Gradient : private F {
 public:
  constexpr Gradient() = default;
  constexpr explicit Gradient(const F& f) : F(f) {}

  template <class... Args>
  constexpr auto operator()(Args&&... args) const {
    static_assert(((Positions < sizeof...(Args)) && ...), "weft: grad was asked for an argument that it was not given");
    if constexpr (check_invocable<F, TreeOf<Args>...>()) {
      return differentiate(std::index_sequence_for<Args...>{}, std::tuple<Args&&...>(static_cast<Args&&>(args)...),
                           Evaluated<Args>(args)...);
    } else {
      return Gradient<NoLoss, WithValue, Positions...>{}(args...);
    }
  }

 private:
  static constexpr bool is_chosen(std::size_t position) { return ((position == Positions) || ...); }

  /// Each chosen leaf is wrapped in a node of its own, so that other uses of the same tensor count as constants.
  template <std::size_t... I, class... Args, class... Trees>
  constexpr auto differentiate(std::index_sequence<I...> /*each*/, std::tuple<Args...> given, Trees... trees) const {
    const TransformGraph home(trees...);
    Graph& graph = home.get();
    const auto replace_leaves = [&](const auto& f) {
      const auto replace = [&](auto& leaf) { Internals::trace(leaf) = Trace(f(Internals::var(leaf, graph))); };
      const auto in_tree = [&]<std::size_t Position>(auto& tree) {
        if constexpr (is_chosen(Position)) for_each_leaf(replace, tree);
      };
      (in_tree.template operator()<I>(trees), ...);
    };
    // Constants join the graph first, so that the wrappers are adjacent.
    replace_leaves([](const Var& x) { return x; });
    const int first = graph.size();
    replace_leaves(build::opaque);
    const int last = graph.size();

    using Result = Evaluated<std::invoke_result_t<const F&, TreeOf<Args>&...>>;
    const Result value = static_cast<const F&>(*this)(seen<I, TreeOf<Args>>(std::get<I>(given), trees)...);
    check_loss<std::remove_cvref_t<decltype(loss_of(value))>>();
    int next = first;
    (pass_on_updates<I, TreeOf<Args>>(std::get<I>(given), trees, graph, next), ...);

    {  // nvcc would not destroy it in a scope that holds a large tree.
      const Var loss = Internals::var(loss_of(value), graph);
      next = graph.var(first).relocated().id;
      Backward backward(loss, next, next + last - first);
      replace_leaves([&](const Var& /*x*/) { return backward.gradient(loss.graph->var(next++)); });
    }

    if constexpr (WithValue) {
      return std::pair(value, chosen(trees...));
    } else {
      static_assert(!is_tuple<Result>, "weft: grad would drop the auxiliary outputs; use value_and_grad");
      return chosen(trees...);
    }
  }

  /// The argument as `F` gets it: the caller's own if `F` may update it and it needs no wrappers.
  template <std::size_t Position, class Tree>
  static constexpr Tree& seen(auto& given, auto& copy) {
    if constexpr (std::is_const_v<Tree> || is_chosen(Position)) {
      return copy;
    } else {
      return given;
    }
  }

  /// Gives the caller what `F` has assigned to a wrapped tree, whose first wrapper is node `next`.
  template <std::size_t Position, class Tree>
  static constexpr void pass_on_updates(auto& given, const auto& copy, Graph& graph, int& next) {
    if constexpr (is_chosen(Position) && std::is_const_v<Tree>) {
      next += leaf_count<Tree>;
    } else if constexpr (is_chosen(Position)) {
      const auto pass_on = [&](auto& original, const auto& leaf) {
        if (was_assigned(graph.var(next++), Internals::var(leaf, graph)))
          Internals::trace(original) = Internals::trace(leaf);
      };
      for_each_leaf(pass_on, given, copy);
    }
  }

  static constexpr auto chosen(const auto&... trees) {
    if constexpr (sizeof...(Positions) == 1) {
      return (std::get<Positions>(std::tie(trees...)), ...);
    } else {
      return std::tuple(std::get<Positions>(std::tie(trees...))...);
    }
  }
};

template <bool WithValue, std::size_t... Positions, class F>
constexpr auto gradient_of(const F& f) {
  if constexpr (!check_lambda<F>()) {
    return gradient_of<WithValue, Positions...>(NoLoss{});
  } else if constexpr (sizeof...(Positions) == 0) {
    return Gradient<F, WithValue, 0>(f);
  } else {
    return Gradient<F, WithValue, Positions...>(f);
  }
}

}  // namespace detail

/// The gradient of `f` with respect to its first argument, as a tree of the same type. `grad<1>` picks another
/// argument, and `grad<0, 1>` gives a tuple. Leaves that are not floats get zeros. What `f` assigns to an argument,
/// such as running statistics, reaches the caller.
template <std::size_t... Positions, class F>
constexpr auto grad(const F& f) {
  return detail::gradient_of<false, Positions...>(f);
}

/// Like `grad`, but gives the pair of `f`'s result and the gradient. If `f` returns a pair or tuple, its first part is
/// the loss and the rest are auxiliary outputs.
template <std::size_t... Positions, class F>
constexpr auto value_and_grad(const F& f) {
  return detail::gradient_of<true, Positions...>(f);
}

}  // namespace weft
