// A user's own operation: applying it to tensors, and the nodes from which its rules are built.
#pragma once

#include <tuple>
#include <utility>

#include "weft/ops/matmul.hpp"
#include "weft/tensor/runner.hpp"

namespace weft {

/// What the rules of an operation work with. A `Var` is a node of a graph. It has `shape()` and `type()`, which are
/// values and not template arguments, and every element-wise function and operator takes it.
namespace graph {

using Var = detail::Var;
using Vars = detail::Vars;
using TensorType = detail::TensorType;
using TensorTypes = detail::TensorTypes;
using Traits = detail::Traits;
using Stacks = detail::Stacks;
using Splits = detail::Splits;

/// Stops the compiler, which quotes the calling line. Keep the whole message on that line.
[[noreturn]] inline void refuse(const char* message) { detail::refuse(message); }

/// The results of an operation on at least one operand.
template <class Op>
constexpr Vars apply(const Op& op, const Vars& operands) {
  if (operands.size() == 0) refuse("weft: an operation needs an operand");
  return detail::build::operation(*operands[0].graph, op, operands);
}

constexpr Var cast(const Var& x, DType type) { return detail::build::cast(x, type); }

constexpr Var reshape(const Var& x, const Shape& shape) {
  if (shape.size() != x.shape().size()) refuse("weft: graph::reshape must keep the number of elements");
  return detail::build::reshape(x, shape);
}

constexpr Var broadcast(const Var& x, const Shape& shape) {
  if (!detail::broadcasts_to(x.shape(), shape)) refuse("weft: graph::broadcast cannot reach this shape");
  return detail::build::broadcast(x, shape);
}

constexpr Var move_axis(const Var& x, int from, int to) {
  const int rank = x.shape().rank;
  if (from < 0 || from >= rank || to < 0 || to >= rank)
    refuse("weft: graph::move_axis was given an axis that is not there");
  return detail::build::move_axis(x, from, to);
}

constexpr Var slice(const Var& x, int axis, Index begin, Index end) {
  if (axis < 0 || axis >= x.shape().rank || begin < 0 || begin >= end || end > x.shape()[axis])
    refuse("weft: graph::slice was given an axis or a range that is not there");
  return detail::build::slice(x, axis, begin, end);
}

/// Pads with zeros.
constexpr Var pad(const Var& x, int axis, Index before, Index after) {
  if (axis < 0 || axis >= x.shape().rank || before < 0 || after < 0)
    refuse("weft: graph::pad was given an axis that is not there, or a negative count");
  return detail::build::pad(x, axis, before, after);
}

/// The axis stays, with size 1.
constexpr Var reduce(const Var& x, Reduction reduction, int axis) {
  if (axis < 0 || axis >= x.shape().rank) refuse("weft: graph::reduce was given an axis that is not there");
  return detail::build::reduce(x, reduction, 1U << axis);
}

/// [..., M, K] by [..., K, N].
constexpr Var matmul(const Var& a, const Var& b) {
  const Shape left = a.shape();
  const Shape right = b.shape();
  const Shape batch = detail::broadcast_shape(detail::batch_of(left), detail::batch_of(right));
  if (left.rank < 2 || right.rank < 2 || left[left.rank - 1] != right[right.rank - 2] || a.type() != b.type() ||
      a.type() < DType::i32 || !detail::broadcasts_to(detail::batch_of(right), batch))
    refuse("weft: graph::matmul needs matrices of one element type whose sizes meet");
  return detail::build::matmul(a, b);
}

}  // namespace graph

namespace detail {

/// The operation `Op` as a function of tensors of the types `Xs`.
template <auto Op, class... Xs>
struct AppliedOperation {
  static constexpr TensorTypes types() {
    return Op.results(TensorTypes{{dtype_of<typename Xs::value_type>, Xs::shape}...});
  }
  static constexpr int count = types().size();

  template <int I>
  static constexpr TensorType type = types()[I];

  template <int... I>
  static auto tuple_of(std::integer_sequence<int, I...>)
      -> std::tuple<decltype(tensor_of<TypeOf<type<I>.type>>(extents_of<type<I>.shape>()))...>;

  using Results = decltype(tuple_of(std::make_integer_sequence<int, count>{}));

  /// With one result, it is a part of an expression.
  static constexpr Var lower(Graph& graph, const Each<Var, sizeof(Xs)>&... xs) {
    return build::result_of(graph, Op, {xs...});
  }

  static constexpr Vars lower_all(const Vars& operands) { return graph::apply(Op, operands); }
};

/// A function of tensors with several `Results`, which `Rule::lower_all` gives for their nodes.
template <class Rule, class Results, class... Xs>
struct SeveralResults {
  constexpr Results operator()(const Xs&... xs) const {
    const TracedLeaves given = leaves_of(xs...);
    const TransformGraph home(given);
    Results results{};
    assign_each(leaves_of(results), Rule::lower_all(home.vars_of(given)));
    return moved_out(results);
  }

  /// Eagerly, or as a part of a compiled function.
  static constexpr Results of(const Xs&... xs) {
    if (WEFT_TRACING) return with_stack_room([&] { return SeveralResults{}(xs...); });
    return run(xs...);
  }

  static Results run(const Xs&... xs) {
    return Runner<Cpu>().call<Function<Target::cpu, SeveralResults, Alone, Argument<const Xs>...>>(xs...);
  }
};

}  // namespace detail

/// Applies an operation, as in `operation<Shift{.places = 2}>(x)`. Several results come as a tuple of tensors.
template <auto Op, Expression... Xs>
  requires(sizeof...(Xs) > 0)
constexpr auto operation(const Xs&... xs) {
  using Applied = detail::AppliedOperation<Op, typename Xs::Evaluated...>;
  static_assert(Applied::count > 0, "weft: an operation needs a result");
  if constexpr (Applied::count == 1) {
    using Result = std::tuple_element_t<0, typename Applied::Results>;
    return detail::make_expression<Applied, typename Result::value_type, Result::shape>(xs...);
  } else {
    return detail::SeveralResults<Applied, typename Applied::Results, typename Xs::Evaluated...>::of(xs...);
  }
}

}  // namespace weft
