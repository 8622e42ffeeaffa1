// `jvp`, `vjp`, `jacobian` and `hessian`: derivatives of functions whose results are not one number.
#pragma once

#include <type_traits>
#include <utility>

#include "weft/tensor/grad.hpp"
#include "weft/transforms/forward.hpp"

namespace weft {
namespace detail {

template <class Value, class Given>
constexpr bool check_direction() {
  static_assert(std::is_same_v<Value, Given>,
                "weft: jvp needs a dx of the shapes and types of x, and vjp a dy of those of f(x)");
  return std::is_same_v<Value, Given>;
}

template <class X, class Y>
constexpr bool check_jacobian() {
  constexpr bool are_tensors = is_tensor<X> && is_tensor<Y>;
  static_assert(are_tensors,
                "weft: jacobian and hessian need a function from one tensor to one; use flatten for a tree");
  if constexpr (are_tensors) {
    constexpr bool are_floats = FloatElement<typename X::value_type> && FloatElement<typename Y::value_type>;
    static_assert(are_floats, "weft: jacobian and hessian need floats; use cast<float>(x)");
    static_assert(X::rank + Y::rank <= max_rank, "weft: a tensor has at most 6 axes");
    return are_floats && X::rank + Y::rank <= max_rank;
  }
  return false;
}

/// One call of `f(x, rest...)`, traced so that it can be differentiated by `x` in either direction.
class Linearization {
 public:
  /// `x` is a part of `all`, the leaves of every argument.
  constexpr Linearization(const TracedLeaves& all, const TracedLeaves& x) : home_(all), forward_(home_.vars_of(x)) {
    assign_each(x, forward_.inputs());
  }

  /// Replaces the result `y`, and gives `dy` its tangents.
  constexpr void push(const TracedLeaves& dx, const TracedLeaves& y, const TracedLeaves& dy) const {
    const Vars tangents = home_.vars_of(dx);
    const Duals results = forward_.push(tangents, home_.vars_of(y));
    assign_each(y, results.values);
    for (int i = 0; i < dy.size(); ++i) dy[i].trace->assign(or_zeros(results.tangents[i], results.values[i]));
  }

  constexpr void pull(const TracedLeaves& dy, const TracedLeaves& y, const TracedLeaves& dx) const {
    const Vars results = home_.vars_of(y);
    assign_each(dx, gradients(home_.vars_of(dy), results));
  }

  /// For one tensor and one result. It maps the cheaper direction over the rows of an identity matrix.
  constexpr void jacobian(const TracedLeaves& y, const TracedLeaves& matrix) const {
    const Var result = y[0].in(home_.get());
    const Var x = forward_.inputs()[0].relocated();
    const bool by_columns = x.shape().size() <= result.shape().size() || passes_unbounded_loop(x, result);
    const Var seeded = by_columns ? x : result;
    const Index count = seeded.shape().size();
    const Var identity = build::reshape(build::identity_matrix(*x.graph, seeded.type(), count),
                                        Shape{1, {count}}.then(seeded.shape(), 0, seeded.shape().rank));

    const Batching batching(*x.graph, count);
    const Vars seed{batching.member_of(identity)};
    Vars line;
    if (by_columns) {
      const Duals pushed = forward_.push(seed, {result});
      line.push(or_zeros(pushed.tangents[0], result));
    } else {
      line = gradients(seed, {result});
    }
    const Vars stacks = batching.stacks_of(line);
    const Var lines = by_columns ? build::move_axis(stacks[0], 0, result.shape().rank) : stacks[0];
    matrix[0].trace->assign(build::cast(build::reshape(lines, *matrix[0].shape), matrix[0].type));
  }

 private:
  static constexpr Var or_zeros(const Var& tangent, const Var& like) {
    return tangent.exists() ? tangent : build::zeros_like(like);
  }

  /// Only forward mode can go through one.
  static constexpr bool passes_unbounded_loop(const Var& x, const Var& y) {
    const Graph& graph = *x.graph;
    for (int id = x.id; id <= y.id; ++id) {
      const auto is_unbounded = [](const Traits& traits) { return traits.is_unbounded; };
      if (graph[id].kind == NodeKind::operation && any_operation(graph.instance(graph[id]), is_unbounded)) return true;
    }
    return false;
  }

  constexpr Vars gradients(const Vars& cotangents, const Vars& results) const {
    List<Backward::Seed> seeds;
    AxisSet varies = 0;
    for (int i = 0; i < results.size(); ++i) {
      seeds.push({results[i].relocated(), {cotangents[i].relocated(), {}}});
      varies |= results[i].varying() | cotangents[i].varying();
    }
    const Vars& inputs = forward_.inputs();
    Backward backward(seeds, inputs[0].relocated().id, List<bool>(inputs.size(), true), varies, false);
    Vars found;
    for (const Var& input : inputs) found.push(backward.gradient(input.relocated()));
    return found;
  }

  TransformGraph home_;
  Forward forward_;
};

enum class Direction : bool { forward, reverse };

/// Holds `F` as a base, so that it is empty whenever `F` is.
template <class F, Direction Way>
class Directional : private F {
 public:
  constexpr Directional() = default;
  constexpr explicit Directional(const F& f) : F(f) {}

  template <class X, class Seed, class... Rest>
  constexpr auto operator()(const X& x, const Seed& seed, const Rest&... rest) const {
    require_tracing(*this);
    if constexpr (check_invocable<F, const Evaluated<X>, const Evaluated<Rest>...>()) {
      using Y = Evaluated<std::invoke_result_t<const F&, const Evaluated<X>&, const Evaluated<Rest>&...>>;
      static_assert(leaf_count<Evaluated<X>> > 0 && leaf_count<Y> > 0,
                    "weft: jvp and vjp need a function from tensors to tensors");
      using Result = std::pair<Y, std::conditional_t<Way == Direction::forward, Y, Evaluated<X>>>;
      if constexpr (check_direction<std::conditional_t<Way == Direction::forward, Evaluated<X>, Y>,
                                    Evaluated<Seed>>()) {
        const auto call = [&] { return trace<Result>(as_traced(x), seed, as_traced(rest)...); };
        return with_stack_room(call);
      } else {
        return Result{};
      }
    }
  }

 private:
  template <class Result, class X>
  constexpr Result trace(X x, const auto& seed, const auto&... rest) const {
    const Linearization pass(leaves_of(x, seed, rest...), leaves_of(x));
    Result result{as_traced(static_cast<const F&>(*this)(std::as_const(x), rest...)), {}};
    if constexpr (Way == Direction::forward) {
      pass.push(leaves_of(seed), leaves_of(result.first), leaves_of(result.second));
    } else {
      pass.pull(leaves_of(seed), leaves_of(result.first), leaves_of(result.second));
    }
    return moved_out(result);
  }
};

/// Holds `F` as a base, so that it is empty whenever `F` is.
template <class F>
class Jacobian : private F {
 public:
  constexpr Jacobian() = default;
  constexpr explicit Jacobian(const F& f) : F(f) {}

  template <class X, class... Rest>
  constexpr auto operator()(const X& x, const Rest&... rest) const {
    require_tracing(*this);
    if constexpr (check_invocable<F, const Evaluated<X>, const Evaluated<Rest>...>()) {
      using Y = Evaluated<std::invoke_result_t<const F&, const Evaluated<X>&, const Evaluated<Rest>&...>>;
      if constexpr (check_jacobian<Evaluated<X>, Y>()) {
        using Result = decltype(tensor_of<typename Y::value_type>(extents_of<Y::shape.then(X::shape, 0, X::rank)>()));
        const auto call = [&] { return trace<Result>(as_traced(x), as_traced(rest)...); };
        return with_stack_room(call);
      } else {
        return Tensor<float>{};
      }
    }
  }

 private:
  template <class Result, class X>
  constexpr Result trace(X x, const auto&... rest) const {
    const Linearization pass(leaves_of(x, rest...), leaves_of(x));
    const auto y = static_cast<const F&>(*this)(std::as_const(x), rest...);
    Result matrix;
    pass.jacobian(leaves_of(y), leaves_of(matrix));
    return moved_out(matrix);
  }
};

}  // namespace detail

/// Forward mode: `jvp(f)(x, dx)` is the pair of `f(x)` and its derivative in the direction `dx`. All are trees. Any
/// further arguments are passed on to `f` as constants, here and in the transforms below.
template <class F>
constexpr auto jvp(const F& f) {
  if constexpr (detail::check_lambda<F>()) return detail::Directional<F, detail::Direction::forward>(f);
}

/// Reverse mode: `vjp(f)(x, dy)` is the pair of `f(x)` and the gradient by `x` of its dot product with `dy`.
template <class F>
constexpr auto vjp(const F& f) {
  if constexpr (detail::check_lambda<F>()) return detail::Directional<F, detail::Direction::reverse>(f);
}

/// The derivative of each element of `f(x)` by each element of `x`. It has the axes of the result, and then those of
/// `x`.
template <class F>
constexpr auto jacobian(const F& f) {
  if constexpr (detail::check_lambda<F>()) return detail::Jacobian<F>(f);
}

/// The second derivatives of `f(x)`. They have the axes of the result, and then those of `x` twice.
template <class F>
constexpr auto hessian(const F& f) {
  if constexpr (detail::check_lambda<F>()) return detail::Jacobian<detail::Jacobian<F>>(jacobian(f));
}

}  // namespace weft
