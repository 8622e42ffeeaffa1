// `grad` and `value_and_grad`: derivatives of functions of trees, inside compiled functions.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/tensor/elementwise.hpp"
#include "weft/tensor/traced_leaves.hpp"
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

/// `value`, or the tensor with its node if it is an expression. Converting that would compile an eager program too.
template <class Value>
constexpr Evaluated<Value> as_traced(const Value& value) {
  if constexpr (Expression<Value>) {
    Evaluated<Value> tensor;
    Internals::trace(tensor) = Internals::trace(value);
    return tensor;
  } else {
    return value;
  }
}

/// Stands in for a function that has been refused, so that its callers draw no further errors.
struct NoLoss {
  constexpr Tensor<float> operator()(const auto&... /*trees*/) const { return {}; }
};

/// One call of `grad`. Each leaf that it is to differentiate by gets wrapped in a node of its own, so that other uses
/// of the same tensor count as constants.
class Differentiation {
 public:
  constexpr Differentiation(const TracedLeaves& arguments, TracedLeaves wanted)
      : home_(arguments), leaves_(std::move(wanted)) {
    const Vars values = home_.vars_of(leaves_);  // Constants join the graph first, so that the wrappers are adjacent.
    first_ = home_.get().var(home_.get().size());
    for (int i = 0; i < values.size(); ++i) leaves_[i].trace->assign(build::opaque(values[i]));
  }

  /// Gives the caller's `originals` what the function has assigned to the wrapped leaves from `first` on.
  constexpr void pass_on_updates(const TracedLeaves& originals, int first) const {
    for (int i = 0; i < originals.size(); ++i) {
      const TracedLeaf& leaf = leaves_[first + i];
      if (was_assigned(first_.graph->var(first_.id + first + i), leaf.in(home_.get())))
        *originals[i].trace = *leaf.trace;
    }
  }

  constexpr void replace_with_gradients(const TracedLeaves& loss) const {
    const Var value = loss[0].in(home_.get());
    const int first = first_.relocated().id;
    Backward backward(value, first, first + leaves_.size());
    for (int i = 0; i < leaves_.size(); ++i) leaves_[i].trace->assign(backward.gradient({{}, value.graph, first + i}));
  }

 private:
  TransformGraph home_;
  TracedLeaves leaves_;
  Var first_;  ///< Of the wrappers.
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
    require_tracing(*this);
    if constexpr (check_invocable<F, TreeOf<Args>...>()) {
      return on_copies(std::tuple<Args&&...>(static_cast<Args&&>(args)...), Evaluated<Args>(args)...);
    } else {
      return Gradient<NoLoss, WithValue, Positions...>{}(args...);
    }
  }

 private:
  static constexpr bool is_chosen(std::size_t position) { return ((position == Positions) || ...); }

  template <class... Args, class... Trees>
  constexpr auto on_copies(const std::tuple<Args...>& given, Trees&&... trees) const {
    const auto call = [&] { return differentiate(std::index_sequence_for<Args...>{}, given, trees...); };
    return with_stack_room(call);
  }

  template <std::size_t... I, class... Args, class... Trees>
  constexpr auto differentiate(std::index_sequence<I...> /*each*/, const std::tuple<Args...>& given,
                               Trees&... trees) const {
    TracedLeaves all;
    TracedLeaves wanted;
    (note(leaves_of(trees), is_chosen(I), all, wanted), ...);
    Differentiation pass(all, std::move(wanted));
    using Result = Evaluated<std::invoke_result_t<const F&, TreeOf<Args>&...>>;
    const Result value = as_traced(static_cast<const F&>(*this)(seen<I, TreeOf<Args>>(std::get<I>(given), trees)...));
    check_loss<std::remove_cvref_t<decltype(loss_of(value))>>();
    int next = 0;
    (pass_on_updates<I, TreeOf<Args>>(std::get<I>(given), pass, next), ...);
    pass.replace_with_gradients(leaves_of(loss_of(value)));
    return outcome(value, trees...);
  }

  template <class Result>
  static constexpr auto outcome([[maybe_unused]] const Result& value, const auto&... trees) {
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

  static constexpr void note(const TracedLeaves& leaves, bool is_wanted, TracedLeaves& all, TracedLeaves& wanted) {
    all.append(leaves);
    if (is_wanted) wanted.append(leaves);
  }

  /// `next` is the number of the tree's first leaf among the chosen ones.
  template <std::size_t Position, class Tree>
  static constexpr void pass_on_updates([[maybe_unused]] auto& given, [[maybe_unused]] const Differentiation& pass,
                                        int& next) {
    if constexpr (is_chosen(Position) && !std::is_const_v<Tree>) pass.pass_on_updates(leaves_of(given), next);
    next += is_chosen(Position) ? leaf_count<Tree> : 0;
  }

  static constexpr decltype(auto) chosen(const auto&... trees) {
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
